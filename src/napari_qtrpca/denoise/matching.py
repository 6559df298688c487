"""Block matching: for each reference patch, the most similar patches nearby."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.compilation import Scalar, inlined, kernel
from napari_qtrpca.runtime.vectors import LANES, SIDE, load, store

RADIUS = 12
ACROSS = 2 * LANES
PLACE_BITS = 10  # a candidate's place in the window replaces the last bits of its distance
MOST_BORDER = 3


def padded_guide(images: NDArray) -> NDArray:
    """The images as (rows, count, columns), with room for `similar` to read past every edge."""
    margins = (MOST_BORDER, MOST_BORDER), (0, 0), (MOST_BORDER, MOST_BORDER + ACROSS)
    return np.pad(images.transpose(1, 0, 2), margins, mode="edge").copy()


@inlined
def _count_below(keys: NDArray, size: int, limit: int) -> Scalar:
    count = np.int32(0)
    for i in range(np.uint64(size)):
        count = np.int32(count + np.int32(keys[i] < np.int32(limit)))
    return count


@kernel
def similar(guide: NDArray, rows: NDArray, columns: NDArray, border: int, slack: NDArray, found: NDArray) -> None:
    """Fill `found` (references, count, 2) with the corners of the nearest patches, the reference first.

    Patches are compared together with `border` pixels around them. One at the edge of the window must be
    closer by `slack` (Y, X) a pixel, so that in flat areas the groups do not line up on the noise.
    """
    depth, pitch = guide.shape[1], guide.shape[2]
    last_row, last_column = len(guide) - 2 * MOST_BORDER - SIDE, pitch - 2 * MOST_BORDER - ACROSS - SIDE
    flat, count, shift = guide.reshape(-1), found.shape[1], MOST_BORDER - border
    distances = np.empty((2 * RADIUS + 2) * ACROSS, np.float32)
    keys, near = distances.view(np.int32), np.empty(len(distances) + 1, np.int32)
    steps = np.arange(ACROSS, dtype=np.float32)
    for i, y in enumerate(rows):
        top, bottom = max(y - RADIUS, 0), min(y + RADIUS, last_row) + 1
        size = (bottom - top) * ACROSS
        for j, x in enumerate(columns):
            left = max(min(x - LANES, last_column + 1 - ACROSS), 0)
            pull = slack[y + SIDE // 2, x + SIDE // 2] * np.float32((SIDE + 2 * border) ** 2 / RADIUS**2)
            near_side, far_side = (
                load(steps, 0) + np.float32(left - x),
                load(steps, LANES) + np.float32(left - x),
            )
            near_side, far_side = near_side * near_side * pull, far_side * far_side * pull
            for v in range(top, bottom, 2):
                # Two rows at once hide the latency of the sums.
                upper, lower = pull * (v - y) ** 2, pull * (v + 1 - y) ** 2
                a, b, c, d = near_side + upper, far_side + upper, near_side + lower, far_side + lower
                below = depth * pitch if v + 1 < bottom else 0
                for line in range((SIDE + 2 * border) * depth):
                    here = ((y + shift) * depth + line) * pitch + x + shift
                    there = ((v + shift) * depth + line) * pitch + left + shift
                    for step in range(SIDE + 2 * border):
                        value, at = flat[np.uint64(here + step)], there + step
                        e, f = load(flat, at) - value, load(flat, at + LANES) - value
                        g, h = load(flat, at + below) - value, load(flat, at + below + LANES) - value
                        a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
                at = (v - top) * ACROSS
                store(distances, at, a)
                store(distances, at + LANES, b)
                store(distances, at + ACROSS, c)
                store(distances, at + ACROSS + LANES, d)
            for place in range(np.uint64(size)):
                outside = (np.int32(place) & (ACROSS - 1)) > last_column - left
                key = np.int32(0x7F800000) if outside else keys[place] + (1 << PLACE_BITS)
                keys[place] = key >> PLACE_BITS << PLACE_BITS | np.int32(place)
            reference = (y - top) * ACROSS + x - left
            keys[reference] = reference

            low, high = 0, 0x7FF00000
            while high - low > 1:
                middle = (low + high) // 2
                passed = _count_below(keys, size, middle)
                if passed < count:
                    low = middle
                    continue
                high = middle
                if passed <= count + LANES:
                    break
            kept = 0
            for place in range(np.uint64(size)):
                near[np.uint64(kept)] = keys[place]
                kept += keys[place] < high
            group = found[i * len(columns) + j]
            for n in range(kept):
                rank, place = _count_below(near, kept, near[n]), near[n] & ((1 << PLACE_BITS) - 1)
                if rank < count:
                    group[rank, 0], group[rank, 1] = top + place // ACROSS, left + place % ACROSS
