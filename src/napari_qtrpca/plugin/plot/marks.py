"""Rings on the image, where the pins are."""

from collections.abc import Sequence

import napari
import numpy as np
from napari.layers import Points

from napari_qtrpca.plugin.plot.spot import Spot
from napari_qtrpca.plugin.plot.traces import Region
from napari_qtrpca.plugin.subject import LAYER_PART

PINS = "pins"
RING_PIXELS = 14  # on the screen, whatever the zoom


class PinMarks:
    """One Points layer, which is added with the first pin and shows in every plane."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer = viewer

    @property
    def layer(self) -> Points | None:
        return next((each for each in self.viewer.layers if each.metadata.get(LAYER_PART) == PINS), None)

    def hide(self) -> None:
        if (layer := self.layer) is not None:
            layer.data, layer.visible = np.empty((0, 2)), False

    def show(self, spot: Spot, pins: Sequence[Region]) -> None:
        """A trace that runs along a row or a column of the image has no one place, and gets no ring."""
        plane, image, layers = spot.layer_axes[-2:], spot.subject.first, self.viewer.layers
        pins = [pin for pin in pins if set(plane) <= set(pin.box)]
        if not pins:
            self.hide()
            return
        leading = [0] * (image.ndim - 2)
        places = [image.data_to_world([*leading, *(pin.box[axis].start for axis in plane)])[-2:] for pin in pins]
        if (layer := self.layer) is None:
            selection = list(layers.selection)
            layer = self.viewer.add_points(name=PINS, ndim=2, units=image.units[-2:], metadata={LAYER_PART: PINS})
            layers.selection = selection
        # A ring counts towards the sliders' extent and step, so it takes the image's.
        layer.scale, layer.units = image.scale[-2:], image.units[-2:]
        layer.data = np.array(places) / layer.scale
        layer.size, layer.canvas_size_limits = 1, (RING_PIXELS, RING_PIXELS)
        layer.border_width, layer.border_color, layer.face_color = 0.3, [pin.colour for pin in pins], "transparent"
        layer.selected_data, layer.editable, layer.visible = set(), False, True
        layers.move(layers.index(layer), len(layers))
