"""Between places in a run's result and the viewer's sliders and camera."""

from itertools import product

import napari
import numpy as np
from napari.layers import Image
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.plugin.live import LiveRun
from napari_qtrpca.settings.report import Place

FILLED = 0.9  # of the canvas
FEWEST_PIXELS = 16  # across the view, so that one band of a table is seen among its neighbours


def _layer_at(run: LiveRun, place: Place) -> Image:
    """The clean layer, which already knows a preview's corner. Of joined layers, that of the place's channel."""
    layers = run.layers.parts["low_rank"]
    layer = layers[place.get("C", (0, 1))[0] if run.subject.joined else 0]
    if layer not in run.viewer.layers:
        raise InputError("The result has been deleted. Run again.")
    return layer


def _look_at(viewer: napari.Viewer, corners: NDArray) -> None:
    """Fit world coordinates (corners, 2) into the canvas."""
    # napari 0.9 moved both.
    camera = getattr(viewer, "scene", viewer).camera
    canvas = viewer.canvas.size if hasattr(viewer, "canvas") else viewer._canvas_size
    low, high = corners.min(axis=0), corners.max(axis=0)
    camera.center = 0, *((low + high) / 2)
    camera.zoom = FILLED * float(np.min(np.array(canvas) / (high - low)))


def go_to(run: LiveRun, place: Place) -> None:
    """Show a place of a finished run. A slider that is within its range already stays where it is."""
    assert run.result
    viewer, layer = run.viewer, _layer_at(run, place)
    axes = run.subject.layer_axes(run.result.axes)[: layer.ndim]
    first, last = np.array([place.get(axis, (0, size)) for axis, size in zip(axes, layer.data.shape, strict=False)]).T
    last = last - 1
    viewer.dims.ndisplay = 2
    world_axes = np.arange(viewer.dims.ndim)[-layer.ndim :]
    if not set(viewer.dims.displayed) <= set(world_axes):
        viewer.dims.order = tuple(range(viewer.dims.ndim))
    displayed = [list(world_axes).index(axis) for axis in viewer.dims.displayed]

    now = np.rint(layer.world_to_data(viewer.dims.point))
    point = np.where((first <= now) & (now <= last), now, (first + last) // 2)
    for axis, coordinate in zip(world_axes, layer.data_to_world(point), strict=True):
        if axis not in viewer.dims.displayed:
            viewer.dims.set_point(int(axis), float(coordinate))

    middle, reach = (first + last)[displayed] / 2, np.maximum(last - first + 1, FEWEST_PIXELS)[displayed] / 2
    corners = np.tile(point, (4, 1))
    corners[:, displayed] = middle + reach * list(product((-1, 1), repeat=2))
    _look_at(viewer, np.array([layer.data_to_world(corner) for corner in corners])[:, displayed])
    viewer.layers.selection.active = layer
    run.layers.uncover(layer)


def go_to_outlier(run: LiveRun, at: dict[str, int]) -> None:
    """Show one entry of a finished run's outliers, with the cursor on it for the plot."""
    assert run.result
    place = {axis: (index, index + 1) for axis, index in at.items()}
    go_to(run, place)
    clean = _layer_at(run, place)
    for layer in run.layers.parts["sparse"]:
        layer.visible = clean.visible
    axes = run.subject.layer_axes(run.result.axes)
    dims = run.viewer.dims
    run.viewer.cursor.position = (*dims.point[: dims.ndim - clean.ndim], *clean.data_to_world([at[a] for a in axes]))


def plane_in_view(run: LiveRun) -> dict[str, int]:
    """The sliders' indices along T, Z and C in the whole stack, as far as they lie within a finished run's result."""
    assert run.result
    layer, dims = run.layers.parts["low_rank"][0], run.viewer.dims
    if layer not in run.viewer.layers:
        return {}
    indices = np.rint(layer.world_to_data(dims.point)).astype(int)
    own = zip(run.subject.layer_axes(run.result.axes), indices, layer.data.shape, strict=False)
    return {
        axis: int(index) + run.result.request.corner.get(axis, 0)
        for world_axis, (axis, index, size) in enumerate(own, start=dims.ndim - layer.ndim)
        if axis in "TZC" and world_axis not in dims.displayed and 0 <= index < size
    }
