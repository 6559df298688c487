"""Putting a view on the canvas. Layers are reused, as adding after removing can crash software OpenGL."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from napari.layers import Image

from napari_qtrpca.plugin.subject import LAYER_PART
from napari_qtrpca.stack import Sliceable

if TYPE_CHECKING:
    from napari.components import ViewerModel


def place_image(
    viewer: ViewerModel, name: str, part: str, data: Sliceable, options: dict[str, Any], *, rgb: bool = False
) -> Image:
    """Show data in the layer that last had this name and part: above all images, and below what is drawn on them."""
    layers, selection = viewer.layers, list(viewer.layers.selection)
    layer = next((each for each in layers if each.name == name and each.metadata.get(LAYER_PART) == part), None)
    if layer is None or len(layer.data.shape) != len(data.shape):
        layer = viewer.add_image(data, name=name, rgb=rgb, multiscale=False, metadata={LAYER_PART: part}, **options)
    else:
        for key, value in ({"data": data, "visible": True} | options).items():
            setattr(layer, key, value)
    images = [place for place, each in enumerate(layers) if isinstance(each, Image) and each is not layer]
    layers.move(layers.index(layer), max(images, default=-1) + 1)
    layers.selection = selection  # Preview goes by the selected layer
    return layer
