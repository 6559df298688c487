"""Block matching: for each reference patch, the most similar patches nearby in space and time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.compilation import Scalar, inlined, kernel
from napari_qtrpca.runtime.vectors import LANES, load, store

PLACE_BITS = 12  # a candidate's place in the window replaces the last bits of its distance
MOST_BORDER = 3
AT_ONCE = 4  # runs of candidates, which hide the latency of each other's sums
FARTHEST = 0x7F800000


class Search(NamedTuple):
    """Which patches are compared.

    Attributes
    ----------
    side, span : int
        A patch's size in pixels and in frames.
    border : int
        The pixels around a patch that are compared with it.
    rows, runs, frames : int
        The window reaches `rows` up and down, holds `runs` of 16 columns, and reaches `frames` either way.
    """

    side: int
    span: int
    border: int
    rows: int
    runs: int
    frames: int


def padded_guide(images: NDArray) -> NDArray:
    """(frames, count, Y, X) as (frames, Y, count, X), with room for `similar` to read past every edge."""
    margins = (0, 0), (MOST_BORDER, MOST_BORDER), (0, 0), (MOST_BORDER, MOST_BORDER + 2 * LANES)
    return np.ascontiguousarray(np.pad(images.transpose(0, 2, 1, 3), margins, mode="edge"))


@inlined
def _count_below(keys: NDArray, size: int, limit: int) -> Scalar:
    count = np.int32(0)
    for i in range(np.uint64(size)):
        count = np.int32(count + np.int32(keys[i] < np.int32(limit)))
    return count


@inlined
def _least(keys: NDArray, size: int, count: int, near: NDArray) -> int:
    """Copy the `count` least keys, and at most a few more, to `near`. Returns how many."""
    low, high = 0, FARTHEST + (1 << PLACE_BITS)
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
    return kept


@kernel
def similar(guide: NDArray, references: NDArray, search: Search, slack: NDArray, found: NDArray) -> None:
    """Fill `found` (references, count, 3) with the frame, row and column of the nearest patches, the reference first.

    A patch at the edge of the window must be closer by its reference's `slack` for each entry that is compared, so
    that in flat areas the groups do not line up on the noise.
    """
    frames, height, depth, pitch = guide.shape
    last_frame = frames - search.span
    last_row, last_column = height - 2 * MOST_BORDER - search.side, pitch - 2 * MOST_BORDER - 2 * LANES - search.side
    flat, count = guide.reshape(-1), found.shape[1]
    compared, shift = search.side + 2 * search.border, MOST_BORDER - search.border
    most = (2 * search.frames + 1) * (2 * search.rows + 1) * search.runs + AT_ONCE
    places, starts = np.zeros((most, 3), np.int32), np.zeros(most, np.int64)
    distances = np.zeros(most * LANES, np.float32)
    keys, near = distances.view(np.int32), np.empty(len(distances) + 1, np.int32)
    steps = np.arange(LANES).astype(np.float32)
    for number in range(len(references)):
        t, y, x = references[number, 0], references[number, 1], references[number, 2]
        left = max(min(x - search.runs * LANES // 2, last_column + 1 - search.runs * LANES), 0)
        pull = slack[number] * np.float32(compared**2 * search.span / search.rows**2)
        runs = own = 0
        for frame in range(max(t - search.frames, 0), min(t + search.frames, last_frame) + 1):
            for row in range(max(y - search.rows, 0), min(y + search.rows, last_row) + 1):
                for column in range(left, min(left + search.runs * LANES, last_column + 1), LANES):
                    if frame == t and row == y and column <= x < column + LANES:
                        own = runs * LANES + x - column
                    places[runs, 0], places[runs, 1], places[runs, 2] = frame, row, column
                    starts[runs] = (frame * height + row + shift) * depth * pitch + column + shift
                    across = load(steps, 0) + np.float32(column - x)
                    store(distances, runs * LANES, (across * across + np.float32((row - y) ** 2)) * pull)
                    runs += 1
        here = (t * height + y + shift) * depth * pitch + x + shift
        for run in range(0, runs, AT_ONCE):
            at, first, second, third, fourth = (
                run * LANES,
                starts[run],
                starts[run + 1],
                starts[run + 2],
                starts[run + 3],
            )
            a, b = load(distances, at), load(distances, at + LANES)
            c, d = load(distances, at + 2 * LANES), load(distances, at + 3 * LANES)
            for frame in range(search.span):
                for line in range(frame * height * depth, (frame * height + compared) * depth):
                    for step in range(line * pitch, line * pitch + compared):
                        value = flat[np.uint64(here + step)]
                        e, f = load(flat, first + step) - value, load(flat, second + step) - value
                        g, h = load(flat, third + step) - value, load(flat, fourth + step) - value
                        a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
            store(distances, at, a)
            store(distances, at + LANES, b)
            store(distances, at + 2 * LANES, c)
            store(distances, at + 3 * LANES, d)
        for place in range(np.uint64(runs * LANES)):
            key = min(keys[place] & np.int32(0x7FFFFFFF), np.int32(FARTHEST - (2 << PLACE_BITS)))
            keys[place] = ((key >> PLACE_BITS) + 1) << PLACE_BITS | np.int32(place)
        for run in range(runs if left + search.runs * LANES > last_column + 1 else 0):
            for lane in range(last_column + 1 - places[run, 2], LANES):
                keys[run * LANES + lane] = FARTHEST | (run * LANES + lane)
        keys[own] = own

        kept = _least(keys, runs * LANES, count, near)
        for n in range(kept):
            rank = _count_below(near, kept, near[n])
            if rank < count:
                chosen = near[n] & ((1 << PLACE_BITS) - 1)
                run, lane = chosen // LANES, chosen % LANES
                found[number, rank, 0], found[number, rank, 1] = places[run, 0], places[run, 1]
                found[number, rank, 2] = places[run, 2] + lane
