"""The widgets' boxes for choosing layers."""

from collections.abc import Callable

import napari
from magicgui.widgets import ComboBox
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox

from napari_qtrpca.plugin.controls import tooltip


class LayerPicker(ComboBox):
    """The viewer's layers that pass `accepts`, kept up to date. With `optional`, "none" comes first."""

    def __init__(
        self, viewer: napari.Viewer, accepts: Callable[[Layer], bool], hint: str, optional: bool = False
    ) -> None:
        def choices(_: object) -> list[tuple[str, Layer | None]]:
            layers = [(layer.name, layer) for layer in viewer.layers if accepts(layer)]
            return [("none", None), *layers] if optional else [*layers]

        super().__init__(choices=choices, tooltip=tooltip(hint))
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setMinimumContentsLength(8)
        for event in (
            viewer.layers.events.inserted,
            viewer.layers.events.removed,
            viewer.layers.events.renamed,
        ):
            event.connect(self._layers_changed)
        self._selection = viewer.layers.selection
        if not optional:
            self.follow_selection()

    def follow_selection(self) -> None:
        """Take the selected layer, if it is among the choices."""
        if (active := self._selection.active) is not None and active in self.choices:
            self.value = active

    def _layers_changed(self) -> None:
        before = self.value
        with self.changed.blocked():
            self.reset_choices()
            if before in self.choices:
                self.value = before
        if self.value is not before:
            self.changed.emit(self.value)
