"""Non-local denoising of component images: match patches, filter the groups, and average them back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.denoise import groups, matching
from napari_qtrpca.runtime.threads import parallel_map, spans
from napari_qtrpca.runtime.vectors import LANES, SIDE

SMALLEST_SIDE = 12
STRIP_ROWS = 40
GUIDES = 3
SLACK = 0.15


class Filter(NamedTuple):
    """One pass over the groups: its rule from `groups`, that rule's strength, and its cost."""

    rule: int
    strength: float
    group_size: int = 32
    stride: int = 3
    border: int = 1


def _packed(images: NDArray, pitch: int) -> NDArray:
    packed = np.zeros((images.shape[1], len(images), pitch), np.float32)
    packed[..., : images.shape[2]] = images.transpose(1, 0, 2)
    return packed


def filter_patches(noisy: NDArray, pilot: NDArray, variance: NDArray, how: Filter) -> NDArray:
    """Denoise images (components, Y, X) of at least `SMALLEST_SIDE` pixels a side.

    `pilot` is an earlier estimate of them, and `variance` (Y, X) that of the noise in each.
    """
    _, height, width = noisy.shape
    # An odd number of cache lines a row keeps a patch's rows out of each other's cache sets.
    pitch = (width + LANES - 1) // (2 * LANES) * 2 * LANES + LANES
    rows, columns = (np.unique(np.r_[0 : size - SIDE : how.stride, size - SIDE]) for size in (height, width))
    guide, spread = matching.padded_guide(pilot[:GUIDES]), _packed(variance[None], pitch)[:, 0]
    blocks = [(part, _packed(noisy[part], pitch), _packed(pilot[part], pitch)) for part in spans(len(noisy), LANES)]

    slack = variance * np.float32(SLACK)

    def filter_strip(part: slice) -> tuple[slice, list[tuple[NDArray, NDArray]]]:
        found = np.empty((len(rows[part]) * len(columns), how.group_size, 2), np.int32)
        matching.similar(guide, rows[part], columns, how.border, slack, found)
        reach = slice(max(rows[part][0] - matching.RADIUS, 0), rows[part][-1] + matching.RADIUS + SIDE)
        found[..., 0] -= reach.start
        sums = [(np.zeros_like(values[reach]), np.zeros_like(spread[reach])) for _, values, _ in blocks]
        for (_, values, guess), out in zip(blocks, sums, strict=True):
            arrays = values[reach], guess[reach], spread[reach], found
            groups.filter_groups(*arrays, how.rule, np.float32(how.strength), groups.COSINES, *out)
        return reach, sums

    # An even number of strips keeps pairs of threads equally busy.
    strips = spans(len(rows), -(-len(rows) // (2 * -(-height // (2 * STRIP_ROWS)))))
    summed, weights = (
        np.zeros((height, len(noisy), pitch), np.float32),
        np.zeros((len(blocks), height, pitch), np.float32),
    )
    for reach, sums in parallel_map(filter_strip, strips):
        for (part, *_), weight, (more, more_weight) in zip(blocks, weights, sums, strict=True):
            summed[reach, part] += more
            weight[reach] += more_weight
    result = np.empty_like(noisy)
    for (part, *_), weight in zip(blocks, weights, strict=True):
        np.divide(summed[:, part, :width].transpose(1, 0, 2), weight[:, :width], out=result[part])
    return result
