"""Finding the largest outliers of a result of any size. Nothing here needs Qt."""

from collections.abc import Iterator
from itertools import product
from threading import Event
from typing import NamedTuple

import numpy as np

from napari_qtrpca.stack import Sliceable, window

MOST_LISTED = 100
CANDIDATES = 50 * MOST_LISTED  # one hot pixel or streak holds many of the largest entries
SAME_OUTLIER = 2  # entries no further apart are parts of one
BLOCK_ENTRIES = 1 << 22


class Outlier(NamedTuple):
    at: tuple[int, ...]
    value: float


class Outliers(NamedTuple):
    """The number of entries that are not 0, and the largest in order."""

    entries: int
    largest: list[Outlier]


def _blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    lengths: list[int] = []
    room = BLOCK_ENTRIES
    for size in reversed(shape):
        lengths.insert(0, min(size, max(room, 1)))
        room //= size
    cuts = (
        [slice(start, min(start + length, size)) for start in range(0, size, length)]
        for size, length in zip(shape, lengths, strict=True)
    )
    return product(*cuts)


def find_outliers(sparse: Sliceable, axes: str, cancel: Event) -> Outliers:
    """Each outlier is listed by its largest entry. In an image, so is each pixel."""
    count, places, values = 0, np.empty((0, len(axes)), int), np.empty(0)
    for region in _blocks(sparse.shape):
        if cancel.is_set():
            break
        block = window(sparse, region)
        found = np.flatnonzero(np.abs(block) > 0)
        count += len(found)
        found = found[np.argsort(-np.abs(block.ravel()[found]))[:CANDIDATES]]
        within = np.column_stack(np.unravel_index(found, block.shape))
        places = np.concatenate([places, within + np.array([part.start for part in region])])
        values = np.concatenate([values, block.ravel()[found]])
        kept = np.argsort(-np.abs(values), kind="stable")[:CANDIDATES]
        places, values = places[kept], values[kept]

    compared = [place for place, axis in enumerate(axes) if axis in "YX" or not {"Y", "X"} <= set(axes)]
    largest: list[Outlier] = []
    while len(values) and len(largest) < MOST_LISTED:
        largest.append(Outlier(tuple(places[0].tolist()), float(values[0])))
        apart = np.abs(places - places[0])[:, compared].max(axis=1) > SAME_OUTLIER
        places, values = places[apart], values[apart]
    return Outliers(count, largest)
