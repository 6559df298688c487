"""Block matching: for each reference patch, the most similar patches nearby in space and time.

The references lie on a grid, and each is compared over the 2 x 2 cells of that grid around it. Neighbours share
cells, so a cell's distance to each candidate is summed once and used four times.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from napari_qtrpca.runtime.compilation import Scalar, inlined, kernel
from napari_qtrpca.runtime.vectors import LANES, TAG_BITS, bits_below, exceeds, load, splat, store, tagged

AT_ONCE = 4  # runs of candidates, which hide the latency of each other's sums
BLOCK = 24  # references a row, whose cells stay in the cache
OUTSIDE = 0x7F7FFFFF  # the key of a candidate that leaves the image
SPARE = 24  # candidates too many, which are quicker to rank than to search out


class Search(NamedTuple):
    """Which patches are compared.

    Attributes
    ----------
    side, span : int
        A patch's size in pixels and in frames.
    border : int
        The least number of pixels around a patch that are compared with it.
    rows, runs, frames : int
        The window reaches `rows` up and down, holds `runs` of 16 columns, and reaches `frames` either way.
    """

    side: int
    span: int
    border: int
    rows: int
    runs: int
    frames: int


class Guide(NamedTuple):
    """Images as (frames, Y, count, X), with `margin` pixels of their edges repeated on every side."""

    padded: NDArray
    margin: int


@kernel
def _pad(images: NDArray, margin: int, padded: NDArray) -> None:
    frames, count, height, width = images.shape
    for frame, y, image in np.ndindex(frames, height + 2 * margin, count):
        source, row = images[frame, image, min(max(y - margin, 0), height - 1)], padded[frame, y, image]
        inner = row[margin:]
        for x in range(width):
            inner[x] = source[x]
        row[:margin], inner[width:] = source[0], source[-1]


def guide_for(images: NDArray, search: Search, stride: int) -> Guide:
    """Of (frames, count, Y, X), with room for `similar` to read past every edge."""
    frames, count, height, width = images.shape
    margin = max(search.rows, search.runs * LANES // 2) + search.border + 2 * stride
    padded = np.empty((frames, height + 2 * margin, count, width + 2 * margin), np.float32)
    _pad(np.ascontiguousarray(images), margin, padded)
    return Guide(padded, margin)


@inlined
def _count_below(keys: NDArray, size: int, limit: int) -> Scalar:
    count = np.int32(0)
    for i in range(np.uint64(size)):
        count = np.int32(count + np.int32(keys[i] < np.int32(limit)))
    return count


@inlined
def _limit_of(keys: NDArray, size: int, count: int, guess: int) -> int:
    """A key that `count` or a few more lie below. The search gallops from a `guess`."""
    low, high, step, limit = 0, OUTSIDE, 1 << 20, guess
    while high - low > 1:
        passed = _count_below(keys, size, limit)
        if count <= passed <= count + SPARE:
            return limit
        if passed < count:
            low, limit = limit, min(limit + step, (limit + high) // 2)
        else:
            high, limit = limit, max(limit - step, (low + limit) // 2)
        step *= 2
    return high


@inlined
def _sort_below(keys: NDArray, size: int, limit: int, near: NDArray, floats: NDArray, ranks: NDArray) -> None:
    """Move the keys below `limit` to the front, in order. The rest is workspace, and `floats` views `near`."""
    kept = 0
    for first in range(0, size, AT_ONCE * LANES):
        bits = 0
        for run in range(AT_ONCE):
            bits |= bits_below(keys, first + run * LANES, limit) << run * LANES
        while bits:
            near[np.uint64(kept)] = keys[np.uint64(first + trailing_zeros(bits))]
            kept += 1
            bits &= bits - 1
    for first in range(0, kept, 2 * LANES):
        a, b, lower, lower_b = load(floats, first), load(floats, first + LANES), splat(0.0), splat(0.0)
        for other in range(np.uint64(kept)):
            lower += exceeds(a, floats[other])
            lower_b += exceeds(b, floats[other])
        store(ranks, first, lower)
        store(ranks, first + LANES, lower_b)
    for n in range(np.uint64(kept)):
        keys[np.uint64(np.int32(ranks[n]))] = near[n]


@inlined
def _cell_distances(flat: NDArray, here: int, entries: NDArray, shifts: NDArray, run: int) -> tuple[Scalar, ...]:
    """From the cell with these `entries` past `here`, to `AT_ONCE` runs of cells at the `shifts` from `run` on."""
    first, second, third, fourth = (
        here + shifts[run],
        here + shifts[run + 1],
        here + shifts[run + 2],
        here + shifts[run + 3],
    )
    a = b = c = d = splat(0.0)
    for n in range(np.uint64(len(entries))):
        at = entries[n]
        value = flat[np.uint64(here + at)]
        e, f = load(flat, first + at) - value, load(flat, second + at) - value
        g, h = load(flat, third + at) - value, load(flat, fourth + at) - value
        a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
    return a, b, c, d


@inlined
def _join(
    cell: Scalar, at: int, sums: NDArray, above: int, pull: float, remoteness: NDArray, distances: NDArray
) -> None:
    """Add a cell's distances to those of the cell on its left, and of the pair `above`. It then stands in for them."""
    pair = cell + load(sums, at)
    store(distances, at, tagged(pair + load(sums, above + at) + pull * load(remoteness, at), at))
    store(sums, at, cell)
    store(sums, above + at, pair)


@inlined
def _bar_outside(keys: NDArray, moves: NDArray, runs: int, y: int, x: int, last_row: int, last_column: int) -> None:
    for run in range(runs):
        start, inside = x + moves[run, 2], 0 <= y + moves[run, 1] <= last_row
        for lane in range(min(-start, LANES) if inside else LANES):
            keys[np.uint64(run * LANES + lane)] = OUTSIDE
        for lane in range(max(last_column + 1 - start, 0), LANES):
            keys[np.uint64(run * LANES + lane)] = OUTSIDE


@kernel
def similar(
    guide: Guide, times: NDArray, first_row: int, stride: int, search: Search, slack: NDArray, found: NDArray
) -> None:
    """Fill `found` (references, count, 3) with the frame, row and column of the nearest patches.

    The references lie `stride` apart from `first_row` and column 0 on, with the last moved into the image, and each
    is the first of its group. A patch at the edge of the window must be closer by its reference's `slack`
    (times, rows, columns) for each entry that is compared, so that in flat areas groups do not line up on the noise.
    """
    frames, height, depth, pitch = guide.padded.shape
    flat, margin, (_, rows, columns), count = guide.padded.reshape(-1), guide.margin, slack.shape, found.shape[1]
    last_row, last_column = height - 2 * margin - search.side, pitch - 2 * margin - search.side
    side = max(search.side + 2 * search.border - stride, stride)
    corner, reach = margin - (side + stride - search.side) // 2, search.runs * LANES // 2
    entries = np.empty(search.span * side * depth * side, np.int64)
    for n, (frame, line, column) in enumerate(np.ndindex(search.span, side * depth, side)):
        entries[n] = (frame * height * depth + line) * pitch + column
    most = (2 * search.frames + 1) * (2 * search.rows + 1) * search.runs + AT_ONCE
    moves, shifts = np.zeros((most, 3), np.int64), np.zeros(most, np.int64)
    sums = np.zeros((BLOCK + 2) * most * LANES, np.float32)
    remoteness, distances = np.zeros(most * LANES, np.float32), np.zeros(most * LANES, np.float32)
    ranks, floats = np.zeros(most * LANES, np.float32), np.zeros(most * LANES, np.float32)
    keys, near, limit = distances.view(np.int32), floats.view(np.int32), OUTSIDE // 2
    for time, t in enumerate(times):
        runs = own = 0
        for frame in range(max(-search.frames, -t), min(search.frames, frames - search.span - t) + 1):
            for down in range(-search.rows, search.rows + 1):
                for across in range(-reach, reach, LANES):
                    own = runs * LANES - across if frame == down == 0 and across <= 0 else own
                    moves[runs, 0], moves[runs, 1], moves[runs, 2] = frame, down, across
                    shifts[runs] = (frame * height + down) * depth * pitch + across
                    for lane in range(LANES):
                        remoteness[runs * LANES + lane] = down * down + (across + lane) ** 2
                    runs += 1
        shifts[runs:] = 0
        for block in range(0, columns, BLOCK):
            for row in range(-1, rows):
                for column in range(block - 1, min(block + BLOCK, columns)):
                    y, x = first_row + row * stride, column * stride
                    here = (t * height + y + stride + corner) * depth * pitch + x + stride + corner
                    above = (column - block + 2) * most * LANES
                    pull = slack[time, max(row, 0), max(column, 0)] * np.float32(
                        4 * side**2 * search.span / search.rows**2
                    )
                    for run in range(0, runs, AT_ONCE):
                        a, b, c, d = _cell_distances(flat, here, entries, shifts, run)
                        _join(a, run * LANES, sums, above, pull, remoteness, distances)
                        _join(b, (run + 1) * LANES, sums, above, pull, remoteness, distances)
                        _join(c, (run + 2) * LANES, sums, above, pull, remoteness, distances)
                        _join(d, (run + 3) * LANES, sums, above, pull, remoteness, distances)
                    if row < 0 or column < block:
                        continue
                    y, x = min(y, last_row), min(x, last_column)
                    if min(y, last_row - y) < search.rows or min(x, last_column - x) < reach:
                        _bar_outside(keys, moves, runs, y, x, last_row, last_column)
                    for at in range(runs * LANES, (runs + AT_ONCE) * LANES):
                        keys[np.uint64(at)] = OUTSIDE
                    keys[own] = 1 << 23 | own

                    limit = _limit_of(keys, runs * LANES, count, min(limit, OUTSIDE - 1))
                    _sort_below(keys, runs * LANES, limit, near, floats, ranks)
                    for n in range(np.uint64(count)):
                        place = np.uint64(keys[n] & ((1 << TAG_BITS) - 1))
                        move, member = place // np.uint64(LANES), np.uint64((time * rows + row) * columns + column)
                        found[member, n, 0], found[member, n, 1] = t + moves[move, 0], y + moves[move, 1]
                        found[member, n, 2] = x + moves[move, 2] + np.int64(place % np.uint64(LANES))
