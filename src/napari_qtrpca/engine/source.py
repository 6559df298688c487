"""The one place where the input's axes, type, gaps and level codes are normalised."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.observation import Quantizer
from napari_qtrpca.runtime.threads import blockwise
from napari_qtrpca.stack import AXES, Stack, rearranged, window

Region = tuple[slice, ...]
"""Ranges along T, Z, C, Y and X."""
RESULT_AXES = AXES[1:]
MOST = {"R": 10_000, "C": 20_000}
MOST_VOXELS = 1 << 42


@dataclass(frozen=True)
class Source:
    """Reads any region of a stack as (R, T, Z, C, Y, X). `mask` has the stack's axes, some of length 1."""

    stack: Stack
    mask: Any = None

    @classmethod
    def checked(cls, stack: Stack, mask: Any) -> Self:
        if stack.dtype.kind not in "buif":
            raise InputError(f"The data must be real numbers, not {stack.dtype}.")
        if not all(size > 0 for size in stack.shape):
            raise InputError(f"The data is empty, or its size is unknown: its shape is {stack.shape}.")
        for axis, most in MOST.items():
            if stack.sizes[axis] > most:
                raise InputError(f"Axis {axis} has {stack.sizes[axis]} entries; the limit is {most}. Check axes=.")
        if math.prod(stack.shape) > MOST_VOXELS:
            raise InputError(f"The shape {stack.shape} is past the limit of 2^42 entries.")
        if stack.axes == "R":
            raise InputError("The data needs an axis besides R.")
        return cls(stack, None if mask is None else _aligned(mask, stack))

    @property
    def result_axes(self) -> str:
        return self.stack.axes.replace("R", "")

    @property
    def result_shape(self) -> tuple[int, ...]:
        return tuple(self.stack.sizes[axis] for axis in self.result_axes)

    @property
    def result_dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self.stack.dtype.kind == "f" and self.stack.dtype.itemsize >= 8 else np.float32)

    def read(self, region: Region) -> tuple[NDArray, NDArray | None]:
        """The raw values, and where they are valid, or `None` if all are."""
        stack, ranges = self.stack, dict(zip(AXES, (slice(0, self.stack.sizes["R"]), *region), strict=True))
        block = window(stack.source, tuple(ranges[axis] for axis in stack.axes))
        values, gaps = np.ma.getdata(block), [np.ma.getmask(block)]
        if values.dtype.kind == "f":
            gaps.append(~np.isfinite(values))
        if stack.nodata is not None:
            # A header's decimal number means the nearest value of the data's own type.
            with np.errstate(over="ignore"):
                gaps.append(values == (values.dtype.type(stack.nodata) if values.dtype.kind == "f" else stack.nodata))
        if self.mask is not None:
            spans = (
                ranges[axis] if size > 1 else slice(0, 1)
                for axis, size in zip(stack.axes, self.mask.shape, strict=True)
            )
            gaps.append(window(self.mask, tuple(spans)) != 0)
        if stack.bad_bands and "C" in stack.axes:
            gaps.append(rearranged(np.isin(np.r_[ranges["C"]], stack.bad_bands), "C", stack.axes))
        valid = None
        for gap in filter(np.any, gaps):
            valid = np.broadcast_to(~gap, values.shape) if valid is None else valid & ~gap
        return rearranged(values, stack.axes, AXES), None if valid is None else rearranged(valid, stack.axes, AXES)


def _aligned(mask: Any, stack: Stack) -> Any:
    """The mask with one axis for each of the stack's."""
    mask = mask if hasattr(mask, "dask") else np.asarray(mask)
    if mask.dtype.kind not in "buif":
        raise InputError(f"The mask must be true or false at each entry, not {mask.dtype}.")
    for axes in stack.axes.replace("R", ""), stack.axes:
        shape = [stack.sizes[axis] for axis in axes]
        if mask.ndim <= len(axes) and all(
            have in (1, want) for have, want in zip(mask.shape[::-1], shape[::-1], strict=False)
        ):
            return (
                rearranged(mask, axes[len(axes) - mask.ndim :], stack.axes)
                if mask.ndim
                else mask.reshape([1] * len(stack.axes))
            )
    raise InputError(f"A mask of shape {mask.shape} does not broadcast to the data's shape {stack.shape}.")


def as_levels(values: NDArray, valid: NDArray | None, quantizer: Quantizer, strict: bool) -> NDArray:
    """Each value's level number. If `strict`, a value that is no level's code is an error."""
    codes = np.arange(quantizer.levels, dtype=float) if quantizer.codes is None else np.array(quantizer.codes)
    values = np.ascontiguousarray(values if valid is None else np.where(valid, values, codes[0]))
    dtype = np.uint8 if quantizer.levels <= 256 else np.uint16
    if quantizer.codes is None and values.dtype.kind in "bui" and values.min() >= 0 and values.max() < len(codes):
        return values.astype(dtype, copy=False)
    order = np.argsort(codes)
    ordered, levels = codes[order], np.empty(values.shape, dtype)
    between, slack = (ordered[1:] + ordered[:-1]) / 2, 0.01 * np.diff(ordered).min()

    def convert(block: NDArray, out: NDArray) -> None:
        nearest = (
            np.searchsorted(between, block)
            if len(codes) > 32
            else sum((block > edge).view(np.uint8) for edge in between)
        )
        out[:] = order[nearest]
        if strict and (wrong := np.abs(block - ordered[nearest]) > slack).any():
            expected = f"0 to {len(codes) - 1}" if quantizer.codes is None else "its codes"
            raise InputError(
                f"The data holds {block[wrong][0]:g}, but the quantizer's levels are {expected}. "
                "Give the values that stand for the levels with codes=."
            )

    blockwise(convert, (values, levels))
    return levels
