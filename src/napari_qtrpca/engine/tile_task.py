"""Solving one tile: the task that threads and cluster workers run."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pydantic
from numpy.typing import NDArray

from napari_qtrpca.auto.residuals import leftover_structure
from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.source import RESULT_AXES, Region
from napari_qtrpca.engine.tiles import Index, inside, shape_of
from napari_qtrpca.estimate import robust_start
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import spans
from napari_qtrpca.settings.report import Leftover
from napari_qtrpca.solvers.base import Parts, Step, Stop, run_steps

CELL = 32
MILESTONE = 0.3  # of a tile's progress between previews, at most
MOST_LEFTOVERS = 8
MOST_SINGULAR_VALUES = 200
PREVIEW_SHARE = 0.04  # of the time goes to splitting unfinished estimates


class Split(NamedTuple):
    """A tile's results as (T, Z, C, Y, X), in the data's units: `low_rank` with its margin, the others without."""

    low_rank: NDArray
    sparse: NDArray
    outlier_probability: NDArray


class TileReport(pydantic.BaseModel):
    """How one tile is going, or went."""

    stop: Stop = Stop.RUNNING
    progress: float = 0
    convergence: list[float] = []
    singular_values: list[float] = []
    rank: int = 0
    valid: int = 0
    outliers: int = 0
    remarks: str = ""
    measured: dict[str, float] = {}
    leftover: list[Leftover] = []


Watcher = Callable[[Index, TileReport, Split | None], None]


def _as_split(plan: Plan, index: Index, observed: Observed, parts: Parts) -> Split:
    extent, dtype = plan.grid.extent(index), plan.source.result_dtype
    core, shape = inside(plan.grid.core(index), extent), shape_of(extent)
    low_rank, sparse = (
        np.multiply(part, plan.unit, dtype=np.result_type(part, dtype)).astype(dtype, copy=False).reshape(shape)
        for part in (parts.low_rank, parts.sparse)
    )
    chance = parts.sparse != 0 if parts.outlier_probability is None else parts.outlier_probability
    chance = chance.astype(dtype, copy=False).reshape(shape)
    if observed.known is not None:
        known = observed.known.reshape(shape)
        sparse, chance = sparse * known, chance * known
        low_rank[~(known.any(axis=(0, 1, 2), keepdims=True) & known.any(axis=(3, 4), keepdims=True))] = np.nan
    return Split(low_rank, sparse[core], chance[core])


def _leftover(misfit: NDArray, core: Region, axes: str) -> list[Leftover]:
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


def _progress(step: Step, convergence: list[float], tolerance: float) -> float:
    """The solver's own measure, or else how far the residual has fallen toward the tolerance."""
    if step.progress is not None:
        return step.progress
    first = max(*convergence, 2 * tolerance)
    return min(math.log(first / max(step.residual, tolerance)) / math.log(first / tolerance), 0.95)


def solve_tile(plan: Plan, index: Index, watch: Watcher | None = None, live: bool = False) -> tuple[TileReport, Split]:
    """Read and solve one tile. `watch` hears of each step and, if `live`, is shown some of the splits."""
    extent, core, report = plan.grid.extent(index), plan.grid.core(index), TileReport()
    observed = plan.observe(extent)
    if observed.known is not None and not observed.known.any():
        nothing = np.zeros(observed.shape, np.float32)
        return TileReport(stop=Stop.CONVERGED, progress=1), _as_split(plan, index, observed, Parts(nothing, nothing))

    due, milestone = 0.0, 0.0
    for step, report.stop in run_steps(
        plan.method, plan.method.steps(observed, robust_start(observed) if plan.method.needs_start else None)
    ):
        report.convergence.append(float(f"{step.residual:.3g}"))
        report.progress = max(report.progress, _progress(step, report.convergence, plan.method.tolerance))
        report.rank, report.singular_values = (
            step.rank,
            [float(f"{v:.4g}") for v in step.singular_values[:MOST_SINGULAR_VALUES]],
        )
        if watch and report.stop == Stop.RUNNING:
            start, preview = time.perf_counter(), None
            if live and (start >= due or report.progress >= milestone):
                preview, milestone = (
                    _as_split(plan, index, observed, step.parts()),
                    report.progress + MILESTONE,
                )
            watch(index, report.model_copy(), preview)
            due = start + max((time.perf_counter() - start) / PREVIEW_SHARE, 0.2) if preview else due

    parts, within = step.parts(), inside(core, extent)
    del step  # it holds the solver's buffers
    split = _as_split(plan, index, observed, parts)
    known = None if observed.known is None else observed.known.reshape(shape_of(extent))[within]
    report.progress, report.remarks, report.measured = 1, parts.remarks, parts.measured
    report.valid = split.sparse.size if known is None else int(np.count_nonzero(known))
    report.outliers = int(np.count_nonzero(split.outlier_probability > 0.5))
    if parts.misfit is not None:
        misfit = parts.misfit.reshape(shape_of(extent))[within]
        report.leftover = _leftover(misfit if known is None else misfit * known, core, plan.source.result_axes)
    return report, split
