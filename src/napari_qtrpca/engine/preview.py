"""A small part of a stack, to be solved with the whole stack's settings."""

import math
from collections.abc import Mapping

from napari_qtrpca.engine.request import Request
from napari_qtrpca.engine.tiles import Grid, run_lengths
from napari_qtrpca.errors import InputError

VOXELS = 1 << 21
SMALLEST_SIDE = 32


def _centred_on(wanted: slice, length: int, size: int) -> slice:
    middle = (wanted.start + wanted.stop) // 2
    start = min(max(middle - length // 2, 0), max(size - length, 0))
    return slice(start, min(start + length, size))


def preview_request(whole: Request, window: Mapping[str, slice]) -> Request:
    """The request for at most about `VOXELS` at the middle of `window`, which holds ranges by axis."""
    stack = whole.source.stack
    wanted = {axis: window.get(axis, slice(0, size)) for axis, size in stack.sizes.items()}
    height, width = (wanted[axis].stop - wanted[axis].start for axis in "YX")
    if min(height, width) < 1:
        raise InputError("The region to preview lies outside the image.")
    lengths = run_lengths(stack.sizes, whole.tubes + "C", whole.method.deepest)
    shrink = min(math.sqrt(VOXELS / (math.prod(lengths.values()) * height * width)), 1)
    lengths["R"] = stack.sizes["R"]
    lengths["Y"] = max(int(height * shrink), SMALLEST_SIDE)
    lengths["X"] = max(int(width * shrink), SMALLEST_SIDE)
    ranges = {axis: _centred_on(wanted[axis], lengths[axis], stack.sizes[axis]) for axis in stack.axes}
    source = whole.source.cropped(ranges)
    grid = Grid.of(source.stack.sizes, whole.method, "whole")
    corner = {axis.replace("X", whole.source.series): part.start for axis, part in ranges.items()}
    return Request(source, whole.given, whole.method, grid, preview_of=whole, corner=corner)
