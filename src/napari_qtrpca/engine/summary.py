"""The report of a run, from its plan and its tiles' reports."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.tile_task import MOST_LEFTOVERS, TileReport
from napari_qtrpca.options import rescaled
from napari_qtrpca.solvers.base import Stop

_PLURALS = {"C": "band", "T": "frame", "Z": "slice"}


def describe(plan: Plan) -> str:
    """The bands, levels and noise in words, such as "28 bands along C, photon noise, gain 4.1"."""
    sizes = plan.source.stack.sizes
    counts = [f"{sizes[axis]} {_PLURALS[axis]}{'s' * (sizes[axis] > 1)}" for axis in plan.tubes]
    along = f" along {plan.tubes}" if math.prod(sizes[axis] for axis in plan.tubes) > 1 else ""
    words = [" x ".join(counts) + along]
    words += [f"{sizes['R']} repeats"] * (sizes["R"] > 1)
    words += [f"{plan.quantizer.levels} levels"] if plan.quantizer else []
    words += [rescaled(plan.noise, plan.unit).describe()] if plan.noise else []
    return ", ".join(words)


def opening(plan: Plan) -> dict[str, Any]:
    """The report's fields that are known before any tile is solved."""
    stack = plan.source.stack
    selection = [
        {k: v * plan.unit if k.endswith("radius") else v for k, v in trial.items()} for trial in plan.selection
    ]
    return {
        "summary": describe(plan),
        "given": plan.given,
        "estimated": plan.estimates({}),
        "source": stack.name,
        "sizes": dict(zip(stack.axes, stack.shape, strict=True)),
        "bands": plan.tubes,
        "tiles": len(plan.grid),
        "selection": selection,
    }


def closing(plan: Plan, tiles: Collection[TileReport]) -> dict[str, Any]:
    """The report's fields that all the tiles together give."""
    share = sum(tile.outliers for tile in tiles) / max(sum(tile.valid for tile in tiles), 1)
    remarks = sorted({remark for tile in tiles for remark in tile.remarks.split(", ") if remark})
    leftover = sorted((place for tile in tiles for place in tile.leftover), key=lambda place: -place.correlation)
    residual = "no structure is left in the residual"
    if leftover:
        where = ", ".join(f"{axis} {start}:{stop}" for axis, (start, stop) in leftover[0].region.items())
        residual = f"structure is left in the residual, most of all at {where}"
    words = [
        describe(plan),
        f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}% outliers"
        + (f" ({', '.join(remarks)})" if remarks else ""),
    ]
    richest = max(tiles, key=lambda tile: tile.rank)
    return {
        "summary": ", ".join(words + [f"in {len(tiles)} tiles"] * (len(tiles) > 1)),
        "estimated": plan.estimates(richest.measured if len(tiles) == 1 else {}),
        "stop": max((tile.stop for tile in tiles), key=list(Stop).index),
        "progress": 1.0,
        "iterations": max(len(tile.convergence) for tile in tiles),
        "outlier_share": share,
        "residual": residual,
        "leftover": leftover[:MOST_LEFTOVERS],
        **richest.model_dump(include={"rank", "singular_values", "convergence"}),
    }
