"""A small part of a stack, to be solved with the whole stack's settings."""

import dataclasses
import math

from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.source import Source
from napari_qtrpca.engine.tiles import run_lengths
from napari_qtrpca.errors import InputError
from napari_qtrpca.options import rescaled
from napari_qtrpca.stack import window

VOXELS = 1 << 21
SMALLEST_SIDE = 32


def _around(middle: int, length: int, size: int) -> slice:
    start = min(max(middle - length // 2, 0), max(size - length, 0))
    return slice(start, min(start + length, size))


def cropped(plan: Plan, wanted: dict[str, slice]) -> tuple[Plan, dict[str, int]]:
    """The plan of at most about `VOXELS` at the middle of `wanted`, and that part's corner by axis."""
    stack, sizes = plan.source.stack, plan.source.stack.sizes
    wanted = {axis: slice(0, size) for axis, size in sizes.items()} | wanted
    height, width = (wanted[axis].stop - wanted[axis].start for axis in "YX")
    if min(height, width) < 1:
        raise InputError("The region to preview lies outside the image.")
    lengths = run_lengths(sizes, plan.tubes + "C", plan.method.deepest) | {"R": sizes["R"]}
    shrink = min(math.sqrt(VOXELS / (math.prod(lengths[axis] for axis in "TZC") * height * width)), 1)
    lengths |= {"Y": max(int(height * shrink), SMALLEST_SIDE), "X": max(int(width * shrink), SMALLEST_SIDE)}
    ranges = {
        axis: _around((wanted[axis].start + wanted[axis].stop) // 2, lengths[axis], sizes[axis]) for axis in stack.axes
    }
    part = stack.but(source=window(stack.source, tuple(ranges.values())), files=())
    mask = plan.source.mask
    if mask is not None:
        mask = window(
            mask,
            tuple(span if size > 1 else slice(0, 1) for span, size in zip(ranges.values(), mask.shape, strict=True)),
        )
    settings = plan.given.updated(plan.estimates({}))
    settings = dataclasses.replace(settings, method=rescaled(plan.method, plan.unit), tile="whole")
    return Plan.checked(Source(part, mask), settings), {axis: span.start for axis, span in ranges.items()}
