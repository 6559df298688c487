"""The report of a run, from its plan and its tiles' reports."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from napari_qtrpca.engine.leftover import MOST_LEFTOVERS
from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.quality import quality_of
from napari_qtrpca.engine.tile_task import TileReport
from napari_qtrpca.engine.warnings import warnings_of
from napari_qtrpca.options import replaced, rescaled
from napari_qtrpca.settings.report import Report
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers.base import Stop

PLANE_NAMES = {"C": "band", "T": "frame", "Z": "slice"}
PLOTTED = {"rank", "singular_values", "convergence"}
MOST_UNFINISHED_PROGRESS = 0.99
LEAST_PERCENT = 0.01
NOT_OUTLIERS = "blank areas", "clipped values", "a fixed pattern removed"
"""A solver's remarks on entries that it did not take as outliers. Its others say how the outliers came about."""


def describe(plan: Plan) -> str:
    """The bands, levels and noise in words, such as "28 bands along C, photon noise, gain 4.1"."""
    calibration, tubes = plan.calibration, plan.request.tubes
    sizes = plan.request.source.stack.sizes
    counts = [f"{sizes[axis]:,} {PLANE_NAMES[axis]}{'s' * (sizes[axis] > 1)}" for axis in tubes]
    along = f" along {tubes}" if math.prod(sizes[axis] for axis in tubes) > 1 else ""
    words = [" x ".join(counts) + along]
    if sizes["R"] > 1:
        words.append(f"{sizes['R']:,} repeats")
    if calibration.quantizer:
        words.append(f"{calibration.quantizer.levels} levels")
    if calibration.noise:
        words.append(rescaled(calibration.noise, calibration.unit).describe())
    return ", ".join(filter(None, [*words, calibration.method.describe()]))


def estimates(plan: Plan, measured: Mapping[str, float] | None = None) -> Settings:
    """In the data's units, whatever the data decided any part of. `measured` are options that the solution gave."""
    request, calibration = plan.request, plan.calibration
    method, unit = calibration.method, calibration.unit
    left_open = {
        name: value
        for name, value in (measured or {}).items()
        if getattr(method, name) is None and getattr(method, name.replace("radius", "weight"))
    }
    found = {
        "method": rescaled(replaced(method, left_open), unit),
        "axes": request.source.as_given.axes,
        "quantizer": rescaled(calibration.quantizer, unit) or False,
        "noise": rescaled(calibration.noise, unit),
        "tile": (request.preview_of or request).grid.side,
        "variable": request.source.stack.variable,
    }
    return replaced(Settings(), {name: held for name, held in found.items() if held != getattr(request.given, name)})


def opening(plan: Plan, progress: float) -> Report:
    """The report before any tile is solved. `progress` is above 0 for a run that resumes."""
    request, unit = plan.request, plan.calibration.unit
    stack = request.source.as_given
    selection = [
        {name: value * unit if name.endswith("radius") else value for name, value in trial.items()}
        for trial in plan.calibration.selection
    ]
    return Report(
        summary=describe(plan),
        given=request.given,
        estimated=estimates(plan),
        source=stack.name,
        sizes=dict(zip(stack.axes, stack.shape, strict=True)),
        bands=request.tubes,
        references=stack.references,
        masked=request.source.mask is not None,
        tiles=len(request.grid),
        progress=min(progress, MOST_UNFINISHED_PROGRESS),
        selection=selection,
    )


def running(report: Report, tile: TileReport, progress: float) -> Report:
    """The report after news from one tile."""
    progress = min(progress, MOST_UNFINISHED_PROGRESS)
    return report.model_copy(update={"progress": progress, **tile.model_dump(include=PLOTTED)})


def closing(report: Report, plan: Plan, tiles: Collection[TileReport]) -> Report:
    """The report with what all the tiles together give."""
    share = sum(tile.outliers for tile in tiles) / max(sum(tile.valid for tile in tiles), 1)
    leftover = sorted((place for tile in tiles for place in tile.leftover), key=lambda place: -place.correlation)
    richest = max(tiles, key=lambda tile: tile.rank)
    remarks = sorted({remark for tile in tiles for remark in tile.remarks.split(", ") if remark})
    manners = [remark for remark in remarks if remark not in NOT_OUTLIERS]
    words = [describe(plan), _outliers_in_words(share, _faults(tiles), manners)]
    if kept := [remark for remark in remarks if remark in NOT_OUTLIERS]:
        words.append(f"with {' and '.join(kept)}")
    if len(tiles) > 1:
        words.append(f"in {len(tiles):,} tiles")
    warnings = list(warnings_of(plan, tiles, leftover))
    sums = [tile.band_sums for tile in tiles if tile.band_sums]
    return report.model_copy(
        update={
            "summary": ", ".join(words),
            "estimated": estimates(plan, richest.measured if len(tiles) == 1 else None),
            "stop": max((tile.stop for tile in tiles), key=list(Stop).index),
            "progress": 1.0,
            "iterations": max(len(tile.convergence) for tile in tiles),
            "outlier_share": share,
            "faults": _faults(tiles),
            "warnings": [sentence for sentence, _ in warnings],
            "warning_places": [place for _, place in warnings],
            **(quality_of(sums, plan.request.source.stack.sizes["C"])._asdict() if sums else {}),
            "leftover": leftover[:MOST_LEFTOVERS],
            **richest.model_dump(include=PLOTTED),
        }
    )


def _faults(tiles: Collection[TileReport]) -> dict[str, int]:
    return dict(sum((Counter(tile.faults) for tile in tiles), Counter[str]()))


def _outliers_in_words(share: float, faults: Mapping[str, int], manners: list[str]) -> str:
    """Such as "0.3% outliers (spikes, hot pixels)"."""
    if not share:
        return "no outliers removed"
    percent = np.format_float_positional(100 * share, 2, fractional=False, trim="-")
    amount = percent if 100 * share >= LEAST_PERCENT else f"under {LEAST_PERCENT}"
    details = [kind.replace("-", " ") for kind in faults] + manners
    return f"{amount}% outliers" + (f" ({', '.join(details)})" if details else "")
