"""From the values that were read to what a solver is given: level numbers, or values of about 1."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.source import Block
from napari_qtrpca.errors import InputError
from napari_qtrpca.observation import Noise, Quantizer
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import blockwise
from napari_qtrpca.stack import AXES, rearranged

CODE_SLACK = 0.01  # of the smallest step between codes; it allows for codes that were typed with few digits
FEW_CODES = 32  # up to here, comparing with each code is faster than a binary search


def as_observed(
    block: Block,
    indices: Mapping[str, NDArray],
    sizes: Mapping[str, int],
    order: str,
    unit: float,
    quantizer: Quantizer | None,
    noise: Noise | None,
    limits: tuple[float, float] = (-math.inf, math.inf),
) -> Observed:
    """A block as a solver takes it.

    Parameters
    ----------
    block : Block
        (R, T, Z, C, Y, X), with no extreme value among its valid ones.
    indices, sizes : dict
        For each of T, Z and C, the place of each of the block's planes in the stack, and the stack's length.
    order : str
        Those of T, Z and C that stay. The others must have the length 1.
    unit : float
        Unquantized values are divided by it.
    quantizer, noise, limits
        In units of `unit`.

    Returns
    -------
    Observed
        With the axes (R, *order, Y, X).
    """

    def arranged(array: NDArray) -> NDArray:
        return np.ascontiguousarray(rearranged(array, AXES, f"R{order}YX"))

    data = arranged(as_levels(block, quantizer) if quantizer else _divided(block, unit))
    valid = None if block.valid is None else arranged(block.valid)
    drifting = "T" if sizes["T"] > 1 else "Z"
    places = dict(zip("TZC", np.meshgrid(*(indices[axis] for axis in "TZC"), indexing="ij"), strict=True))
    channel = np.ascontiguousarray(rearranged(places["C"], "TZC", order))
    time = rearranged(places[drifting], "TZC", order) / max(sizes[drifting] - 1, 1)
    return Observed(data, valid, quantizer, noise, channel, limits, tubes=order, time=time)


def _divided(block: Block, unit: float) -> NDArray:
    """The values over `unit`, in the narrowest float that holds them, and 0 in gaps."""
    dtype = block.values.dtype
    wide = dtype.itemsize > (4 if dtype.kind == "f" else 2)
    data = np.zeros(block.values.shape, np.float64 if wide else np.float32)
    where = True if block.valid is None else block.valid
    return np.divide(block.values, np.float64(unit), out=data, where=where, casting="unsafe")


def as_levels(block: Block, quantizer: Quantizer) -> NDArray:
    """Each value's level number. A value that is no level's code is an error."""
    codes = np.arange(quantizer.levels, dtype=float) if quantizer.codes is None else np.array(quantizer.codes)
    values = np.ascontiguousarray(
        block.values if block.valid is None else np.where(block.valid, block.values, codes[0])
    )
    dtype = np.uint8 if quantizer.levels <= 256 else np.uint16
    if quantizer.codes is None and values.dtype.kind in "bui" and values.min() >= 0 and values.max() < len(codes):
        return values.astype(dtype, copy=False)
    order = np.argsort(codes)
    ordered = codes[order]
    between = (ordered[1:] + ordered[:-1]) / 2
    slack = CODE_SLACK * np.diff(ordered).min()
    levels = np.empty(values.shape, dtype)

    def convert(part: NDArray, out: NDArray) -> None:
        nearest = (
            np.searchsorted(between, part)
            if len(codes) > FEW_CODES
            else sum((part > edge).view(np.uint8) for edge in between)
        )
        out[:] = order[nearest]
        if (wrong := np.abs(part - ordered[nearest]) > slack).any():
            expected = f"0 to {len(codes) - 1}" if quantizer.codes is None else "its codes"
            raise InputError(
                f"The data holds {part[wrong][0]:g}, but the quantizer's levels are {expected}. "
                "Give the values that stand for the levels with codes=."
            )

    blockwise(convert, (values, levels))
    return levels
