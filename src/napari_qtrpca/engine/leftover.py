"""Where a tile's residual still has structure."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.residuals import leftover_structure
from napari_qtrpca.engine.source import RESULT_AXES, Region
from napari_qtrpca.runtime.threads import spans
from napari_qtrpca.settings.report import Leftover

CELL = 32
MOST_LEFTOVERS = 8


def leftover_in(misfit: NDArray, core: Region, axes: str) -> list[Leftover]:
    """The squares of a tile's core whose misfit is more alike from pixel to pixel than noise could be."""
    misfit = misfit.reshape(-1, *misfit.shape[-2:]).astype(np.float32, copy=False)
    cells = [spans(size, CELL) for size in misfit.shape[1:]]
    correlation = leftover_structure(misfit, CELL)
    limit = 0.1 + 5 / math.sqrt(misfit.size / correlation.size)
    found = []
    for flat in np.argsort(correlation, axis=None)[::-1][:MOST_LEFTOVERS]:
        place = np.unravel_index(flat, correlation.shape)
        if correlation[place] > limit:
            square = (
                slice(of.start + each[i].start, of.start + each[i].stop)
                for of, each, i in zip(core[3:], cells, place, strict=True)
            )
            ranges = zip(RESULT_AXES, (*core[:3], *square), strict=True)
            region = {axis: (part.start, part.stop) for axis, part in ranges if axis in axes}
            found.append(Leftover(region=region, correlation=round(float(correlation[place]), 3)))
    return found
