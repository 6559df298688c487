"""Contrast limits from a look at the data, and sliders that reach all that is shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.inputs.layers import LAYER_STACK

if TYPE_CHECKING:
    from napari.layers import Image
    from napari.utils.events import Event

IGNORED_SHARE = 0.002  # at each end


def is_valid(block: NDArray, nodata: float | None) -> NDArray:
    """Where a block is finite, not masked and not `nodata`."""
    values = np.ma.getdata(block)
    valid = np.isfinite(values) & ~np.ma.getmask(block)
    return valid if nodata is None else valid & ~np.isclose(values, nodata, rtol=1e-6, atol=0)


def valid_values(block: NDArray, nodata: float | None) -> NDArray:
    return np.ma.getdata(block)[is_valid(block, nodata)]


def contrast_of(values: NDArray) -> tuple[float, float]:
    """Limits that a few outliers do not set."""
    low, high = np.quantile(values, [IGNORED_SHARE, 1 - IGNORED_SHARE]) if values.size else (0.0, 1.0)
    high = high if high > low else values.max()
    return float(low), float(high if high > low else low + max(abs(low), 1))


def cover_data(layer: Image) -> None:
    """Widen the contrast slider to each plane that is shown. A huge stack's range is not known beforehand."""
    layer.events.set_data.connect(_plane_shown)
    _widen(layer)


def cover_data_of_new_layer(event: Event) -> None:
    if LAYER_STACK in event.value.metadata and hasattr(event.value, "contrast_limits_range"):
        cover_data(event.value)


def _plane_shown(event: Event) -> None:
    _widen(event.source)


def _widen(layer: Image) -> None:
    if not (layer.visible and layer.loaded) or layer._slice.empty:
        return
    nodata = getattr(layer.metadata.get(LAYER_STACK), "nodata", None)
    values = np.asanyarray(layer._slice.image.raw)
    if values.dtype.kind == "f" or nodata is not None or np.ma.isMaskedArray(values):
        values = valid_values(values, nodata)  # a copy, which plain integers do not need
    if values.size:
        low, high = layer.contrast_limits_range
        layer.contrast_limits_range = min(low, float(values.min())), max(high, float(values.max()))
