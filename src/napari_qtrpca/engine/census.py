"""Counting the distinct values of a whole stack, as long as they are few."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.request import Request
from napari_qtrpca.engine.source import Block, Region
from napari_qtrpca.engine.tiles import shape_of
from napari_qtrpca.runtime.threads import parallel_map, spans

MOST_CODES = 32
BLOCK_ENTRIES = 1 << 22
GLANCE_ENTRIES = 2000


@dataclass(frozen=True)
class Census:
    """Every distinct valid value, as float64 in increasing order, and how many entries hold each."""

    codes: NDArray
    tally: NDArray


def census_of_block(block: Block) -> Census | None:
    """The census of values in memory, or `None` if more than `MOST_CODES` are distinct."""
    return _as_census(_counted(block))


def census_of_stack(request: Request, *also: Block) -> Census | None:
    """The census of all that `request` will solve, and of the blocks `also`.

    The stack is streamed on the threads of `parallel_map`. Reading ends, and the result is `None`, as soon as more
    than `MOST_CODES` values are distinct.
    """
    total: Counter[float] = Counter()
    lock = threading.Lock()

    def add(block: Block) -> None:
        counts = _counted(block)
        with lock:
            total.update(counts)

    def add_region(region: Region) -> None:
        if len(total) <= MOST_CODES:
            add(request.source.read(region))

    for block in also:
        add(block)
    parallel_map(add_region, _regions(request))
    return _as_census(total)


def _regions(request: Request) -> Iterator[Region]:
    """The tiles' cores, which the run will read in the same way, cut along Y to about `BLOCK_ENTRIES`."""
    repeats = request.source.stack.sizes["R"]
    for index in request.grid:
        *planes, rows, columns = request.grid.core(index)
        row_entries = repeats * math.prod(shape_of((*planes, columns)))
        for part in spans(rows.stop - rows.start, BLOCK_ENTRIES // row_entries):
            yield (*planes, slice(rows.start + part.start, rows.start + part.stop), columns)


def _counted(block: Block) -> Counter[float]:
    """How often each value occurs. The count is abandoned once more than `MOST_CODES` values have been seen."""
    counts: Counter[float] = Counter()
    values = block.valid_values
    while values.size and len(counts) <= MOST_CODES:
        # Comparing with the few values that a glance finds is much faster than sorting.
        seen = np.zeros(values.shape, bool)
        for code in np.unique(values[:: values.size // GLANCE_ENTRIES | 1])[: MOST_CODES + 1]:
            equal = values == code
            counts[float(code)] += int(np.count_nonzero(equal))
            seen |= equal
        values = values[~seen]
    return counts


def _as_census(counts: Counter[float]) -> Census | None:
    if len(counts) > MOST_CODES:
        return None
    codes = sorted(counts)
    return Census(np.array(codes, float), np.array([counts[code] for code in codes], np.int64))
