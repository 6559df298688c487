"""The layers that show the dyes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image
from napari.utils import Colormap
from numpy.typing import NDArray

from napari_qtrpca.inputs.layers import LAYER_STACK
from napari_qtrpca.plugin.contrast import contrast_of
from napari_qtrpca.plugin.placing import place_image
from napari_qtrpca.plugin.reader import glimpse
from napari_qtrpca.plugin.subject import DYE, MISFIT, Subject

if TYPE_CHECKING:
    from napari.components import ViewerModel

    from napari_qtrpca.unmixing.result import Unmixed

FAINTEST = 0.1  # of the brightest dye's light; an absent dye's noise is not stretched to full brightness
RANGE = 4  # times the contrast limit, for a map that is too large to be searched


def _on_layer_axes(plane: NDArray, result: Unmixed, subject: Subject, axes: str, bands: int) -> tuple[NDArray, str]:
    """A map, and the stack's axes with R for each that its layer lacks.

    napari lines layers up by their last axes, so a map repeats along the bands where another axis stands before them.
    """
    own = subject.layer_axes(axes).replace("R", "")
    if "C" not in own[1:]:
        return plane, axes.replace("C", "R")
    place = result.axes.index("C")
    return np.broadcast_to(np.expand_dims(plane, place), (*plane.shape[:place], bands, *plane.shape[place:])), axes


def _reach(plane: NDArray) -> float:
    """The upper contrast limit, from all over the map."""
    step = int(np.ceil((plane.size / (1 << 19)) ** (1 / max(plane.squeeze().ndim, 1))))
    values = glimpse(plane[(slice(None, None, step),) * plane.ndim])
    return contrast_of(values)[1] if values.any() else 0.0


def show_dyes(viewer: ViewerModel, subject: Subject, axes: str, result: Unmixed) -> list[Image]:
    """Add or update the dyes' layers and the misfit's, which starts hidden. `axes` are those of the subject's stack."""
    bands, place = result.spectra.shape[1], result.axes.index("C")
    maps = list(np.moveaxis(result.amounts, place, 0))
    light = np.abs(np.nansum(result.spectra, axis=1)) + np.finfo(float).tiny
    reaches = np.array([_reach(plane) for plane in maps])
    reaches = np.maximum(reaches, FAINTEST * np.max(reaches * light) / light)
    looks: list[dict[str, Any]] = [
        {"colormap": Colormap(["#000000", colour], name=colour), "blending": "additive", "visible": True}
        for colour in result.colours
    ]
    looks.append({"colormap": "magma", "blending": "translucent_no_depth", "visible": False})
    layers = []
    for number, (name, plane, reach, look) in enumerate(
        zip([*result.names, MISFIT], [*maps, result.misfit], [*reaches, _reach(result.misfit)], looks, strict=True)
    ):
        data, kept = _on_layer_axes(plane, result, subject, axes, bands)
        own_axes = result.axes if data.ndim == len(result.axes) else result.axes.replace("C", "")
        stack = result.stack.but(source=data, axes=own_axes).without_bands()
        part = DYE if number < len(maps) else MISFIT
        options = subject.geometry(kept, {}) | look | {"contrast_limits": (0, float(reach) or 1)}
        layer = place_image(viewer, f"{name} in {result.stack.name}", part, data, options)
        layer.contrast_limits_range = 0, RANGE * options["contrast_limits"][1]
        layer.contrast_limits = options["contrast_limits"]
        layer.metadata[LAYER_STACK] = stack
        layers.append(layer)

    # The dyes add up on the canvas, so any image below them would wash their colours out.
    for other in subject.images_in_its_place(viewer.layers):
        other.visible = other in layers
    viewer.layers.selection.active = layers[0]
    return layers
