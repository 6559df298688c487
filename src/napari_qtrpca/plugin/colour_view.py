"""The button that shows the chosen stack in colour, before and after, and its boxes."""

from __future__ import annotations

from collections.abc import Mapping

from napari.experimental import link_layers
from napari.layers import Image
from napari.utils.events import Event
from qtpy.QtWidgets import QCheckBox, QComboBox, QFormLayout, QWidget

from napari_qtrpca.errors import InputError
from napari_qtrpca.plugin.bands import Caption, band_label
from napari_qtrpca.plugin.chooser import Chooser
from napari_qtrpca.plugin.colour import Palette, Picture, is_visible_light, spread_bands
from napari_qtrpca.plugin.controls import tooltip
from napari_qtrpca.plugin.placing import place_image
from napari_qtrpca.plugin.runner import Runner
from napari_qtrpca.plugin.subject import Subject
from napari_qtrpca.stack import Stack

COLOUR = "colour"


class ColourView(QWidget):
    """The boxes, which show while `button` is down. The owner places that button.

    Attributes
    ----------
    before, after : Image or None
        The input and the clean image in colour, while they are wanted.
    """

    def __init__(self, chooser: Chooser, runner: Runner, caption: Caption) -> None:
        super().__init__()
        self.chooser = chooser
        self.viewer = chooser.viewer
        self.runner = runner
        self.caption = caption
        self.before: Image | None = None
        self.after: Image | None = None
        self._listed: Stack | None = None
        self._input_only = False
        self.button = runner.button("Colour", self.refresh, "Show all bands at once, in true or false colour.")
        self.button.setCheckable(True)
        self.true_colour = QCheckBox("true colour")
        self.true_colour.setToolTip(tooltip("As the eye would see it. It needs wavelengths of visible light."))
        self.bands = {name: QComboBox() for name in ("red", "green", "blue")}
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.addRow(self.true_colour)
        refresh = runner.guarded(self.refresh)
        for name, box in self.bands.items():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(lambda _: refresh())
            self._rows.addRow(name, box)
        self.true_colour.clicked.connect(lambda: refresh())
        chooser.stack_changed.connect(self._stack_changed)
        self.viewer.layers.events.connect(self._layers_changed)
        self._stack_changed()

    def _layers_changed(self, event: Event) -> None:
        """Release the button once its layers have been hidden, as by Unmix, or deleted."""
        if event.type not in ("visible", "removed") or self.before is None:
            return
        if not any(layer.visible for layer in self.viewer.layers if layer in (self.before, self.after)):
            self.switch_off()

    def _stack_changed(self) -> None:
        stack = self.chooser.stack
        is_spectral_image = stack and stack.sizes["C"] >= 3 and {"Y", "X"} <= set(stack.axes)
        self.button.setEnabled(bool(is_spectral_image and self.chooser.chosen and not self.chooser.chosen.first.rgb))
        self.switch_off()

    def switch_off(self) -> None:
        self.button.setChecked(False)
        self.refresh()

    def compare(self, before: bool) -> None:
        self._input_only = before
        if self.after is not None:
            self.after.visible = not before

    def refresh(self) -> None:
        """Bring the layers in line with the button, the boxes and the latest run."""
        shown, self.before, self.after = (self.before, self.after), None, None
        for layer in shown:
            if layer is not None:
                layer.visible = False
        self.caption.fix(None)
        try:
            if self.button.isChecked():
                self._show()
        finally:
            self.button.setChecked(self.before is not None)
            self.setVisible(self.before is not None)

    def _list_bands(self, stack: Stack) -> None:
        if stack is self._listed:
            return
        self._listed = stack
        labels = [f"{band:,}: {band_label(stack, band)}".removesuffix(": ") for band in range(stack.sizes["C"])]
        for box, band in zip(self.bands.values(), spread_bands(stack), strict=True):
            box.clear()
            box.addItems(labels)
            box.setCurrentIndex(band)
        self.true_colour.setEnabled(is_visible_light(stack))
        self.true_colour.setChecked(is_visible_light(stack))

    def _palette(self, stack: Stack) -> Palette:
        self._list_bands(stack)
        for box in self.bands.values():
            self._rows.setRowVisible(box, not self.true_colour.isChecked())
        if self.true_colour.isChecked():
            return Palette.true_colour(stack)
        return Palette.false_colour(stack, [box.currentIndex() for box in self.bands.values()])

    def _show(self) -> None:
        subject, stack, run = self.chooser.subject(), self.chooser.stack, self.runner.latest
        if not (stack and subject.layer_axes(stack.axes).endswith("YX")):
            raise InputError("Colour needs a layer whose last axes are Y and X. Open… puts them there.")
        palette = self._palette(stack)
        recovery = run.result if run and run.subject == subject else None
        if not (run and recovery and recovery.like.axes == stack.axes):
            self.before = self._place(subject.name, subject, Picture(stack, palette.scaled_to(stack)), {})
        else:
            corner, stem = recovery.request.corner, subject.name + " preview" * (run.window is not None)
            clean = stack.but(source=recovery.low_rank, axes=recovery.axes, nodata=None)
            holds_codes = bool(recovery.report.given.quantizer)  # in other units than the result's
            # Outliers would set the input's white, but a preview is too small a part to go by.
            palette = palette.scaled_to(clean if run.window is None or holds_codes else stack)
            if holds_codes:
                self.before = self._place(stem, subject, Picture(clean.but(source=recovery.observed), palette), corner)
            else:
                self.before = self._place(subject.name, subject, Picture(stack, palette), {})
            self.after = self._place(f"{stem} low rank", subject, Picture(clean, palette), corner)
            link_layers([self.before, self.after], ("contrast_limits", "gamma"))
            self.compare(self._input_only)
        self.caption.fix("true colour" if palette.is_true else "false colour")

    def _place(self, stem: str, subject: Subject, picture: Picture, corner: Mapping[str, int]) -> Image:
        import dask.array as da

        assert self.chooser.stack
        data = picture.lazy()
        own = subject.layer_axes(self.chooser.stack.axes).replace("R", "")
        if (place := own.find("C")) > 0:
            # napari matches axes from the last, so C must keep its place for those before it to keep theirs.
            shape = (*data.shape[:place], picture.stack.sizes["C"], *data.shape[place:])
            data = da.broadcast_to(da.expand_dims(data, place), shape)
        options = subject.geometry(self.chooser.stack.axes, corner, without="R" if place > 0 else "RC")
        return place_image(self.viewer, f"{stem} {COLOUR}", COLOUR, data, options, rgb=True)
