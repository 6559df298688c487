"""Arrays with what their files mark as not measured."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.stack import Sliceable, Stack, rearranged, window


@dataclass(frozen=True)
class _Masked:
    """An array that is masked where `valid` is 0. That has the axes CYX, and one band or as many as the array."""

    source: Sliceable
    axes: str
    valid: Sliceable

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.source.dtype)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        parts = dict(zip(self.axes, region, strict=True))
        bands = parts["C"] if self.valid.shape[0] > 1 else slice(None)
        gaps = rearranged(window(self.valid, (bands, parts["Y"], parts["X"])) == 0, "CYX", self.axes)
        values = window(self.source, region)
        return np.ma.masked_array(values, np.broadcast_to(gaps, values.shape).copy())


@dataclass(frozen=True)
class _Opaque:
    """An image less its band `alpha`, and masked where that is 0. If one band is left, it has no axis of bands."""

    source: Sliceable
    axis: int
    alpha: int

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = list(self.source.shape)
        left = sizes.pop(self.axis) - 1
        if left > 1:
            sizes.insert(self.axis, left)
        return tuple(sizes)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.source.dtype)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        others = list(region)
        kept = np.delete(np.arange(self.source.shape[self.axis]), self.alpha)
        has_bands = len(kept) > 1
        if has_bands:
            kept = kept[others.pop(self.axis)]

        def bands(first: int, last: int) -> NDArray:
            return window(self.source, (*others[: self.axis], slice(first, last + 1), *others[self.axis :]))

        first, last = (kept.min(), kept.max()) if len(kept) else (0, 0)
        values = bands(first, last).take(kept - first, self.axis)
        transparent = np.ma.getdata(bands(self.alpha, self.alpha)) == 0
        block = np.ma.masked_array(values, np.broadcast_to(transparent, values.shape).copy())
        return block if has_bands else block.squeeze(self.axis)


def has_mask(stack: Stack) -> bool:
    """Whether the stack's file has a mask or an alpha channel, or lacks tiles or planes."""
    return bool(stack.metadata.get("masked"))


def marked(stack: Stack, has_gaps: bool = True) -> Stack:
    """The stack with a note of whether any of its entries may be masked, so that a header can declare them."""
    return stack.but(metadata=stack.metadata | {"masked": has_gaps})


def with_mask(stack: Stack, valid: Sliceable) -> Stack:
    """The stack with gaps where `valid` is 0. That has the axes CYX, and one band or as many as the stack."""
    return marked(stack).but(source=_Masked(stack.source, stack.axes, valid))


def with_alpha(stack: Stack, band: int) -> Stack:
    """The stack less its alpha channel `band`, and with gaps where that is fully transparent."""
    return marked(stack).but(
        source=_Opaque(stack.source, stack.axes.index("C"), band),
        axes=stack.axes if stack.sizes["C"] > 2 else stack.axes.replace("C", ""),
    )


def nodata_to_declare(stack: Stack) -> float | None:
    """The no-data value for a file's header. Masked entries are written as NaN, which GDAL skips only if told to."""
    return math.nan if stack.nodata is None and has_mask(stack) and stack.dtype.kind == "f" else stack.nodata
