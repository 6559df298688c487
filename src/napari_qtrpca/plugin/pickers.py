"""The widgets' boxes for choosing layers."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QComboBox

from napari_qtrpca.plugin.controls import tooltip


class LayerPicker(ComboBox):
    """The viewer's layers that pass `accepts`, kept up to date. With `optional`, "none" comes first."""

    def __init__(self, viewer: Any, accepts: Callable[[Any], bool], hint: str, optional: bool = False) -> None:
        def choices(_: object) -> list[tuple[str, Any]]:
            return [("none", None)] * optional + [(layer.name, layer) for layer in viewer.layers if accepts(layer)]

        super().__init__(choices=choices, tooltip=tooltip(hint))
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setMinimumContentsLength(8)
        for event in (
            viewer.layers.events.inserted,
            viewer.layers.events.removed,
            viewer.layers.events.renamed,
        ):
            event.connect(self._layers_changed)
        if not optional and viewer.layers.selection.active in self.choices:
            self.value = viewer.layers.selection.active

    def _layers_changed(self) -> None:
        before = self.value
        with self.changed.blocked():
            self.reset_choices()
            if before in self.choices:
                self.value = before
        if self.value is not before:
            self.changed.emit(self.value)
