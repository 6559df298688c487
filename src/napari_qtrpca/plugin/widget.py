"""The Recover widget."""

from collections.abc import Callable
from typing import Any

import napari
import numpy as np
from magicgui.widgets import CheckBox, LineEdit
from napari.layers import Image, Labels, Shapes
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import (
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_qtrpca import metrics
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import suggested_axes
from napari_qtrpca.plugin.actions import Actions
from napari_qtrpca.plugin.controls import Section, SettingsPanel, tooltip
from napari_qtrpca.plugin.inspector import Inspector
from napari_qtrpca.plugin.job import Job
from napari_qtrpca.plugin.live import LiveRun
from napari_qtrpca.plugin.pickers import LayerPicker
from napari_qtrpca.plugin.reader import LAYER_TRUTH
from napari_qtrpca.plugin.result_layers import OPTIONAL_PARTS
from napari_qtrpca.plugin.status import Status, duration
from napari_qtrpca.plugin.subject import LAYER_PART, Subject, channel_layers, unwrapped
from napari_qtrpca.settings import form
from napari_qtrpca.settings.request import Settings

OPTIONAL_HINTS = (
    "The noise that was removed.",
    "How likely each entry is to be an outlier.",
    "The input less its outliers, with the noise left alone.",
)


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for place, widget in enumerate(widgets):
        row.addWidget(widget, place == 0 or isinstance(widgets[0], QPushButton))
    return row


class RecoverWidget(QScrollArea):
    """Choose a layer and click Run. All else folds away."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = viewer = unwrapped(napari_viewer)
        self.job: Job | None = None
        self.latest: LiveRun | None = None
        self.status, self.panel = Status(), SettingsPanel()
        self.layer = LayerPicker(
            viewer,
            lambda layer: isinstance(layer, Image) and LAYER_PART not in layer.metadata,
            "The stack to recover.",
        )
        self.axes, self.join = (
            LineEdit(tooltip=tooltip(form.AXES.help)),
            CheckBox(tooltip="Take these layers as the channels of one stack."),
        )
        self.sizes = QLabel()
        self.mask_layer = LayerPicker(
            viewer,
            lambda layer: isinstance(layer, Labels | Shapes),
            "Entries under it are left out of the fit.",
            optional=True,
        )
        self.extras = {
            part: CheckBox(text=part, tooltip=hint) for part, hint in zip(OPTIONAL_PARTS, OPTIONAL_HINTS, strict=True)
        }
        self.inspector, self.files = Inspector(viewer, self.panel.quantizer), Actions(self)
        self.preview_button = self.button(
            "Preview", self.preview, "Try the region in view, or the selected Shapes layer's rectangle."
        )
        self.run_button = self.button("Run", self.run, "Recover the whole stack.")
        self.cancel_button = self.button("Cancel", self.cancel, "Stop. What is shown stays, marked as unfinished.")
        self.compare_button = self.button("Show input", self._compare, "Switch between before and after.")
        self.compare_button.setCheckable(True)
        self._lay_out()

        self.layer.changed.connect(self._layer_changed)
        self.join.changed.connect(self._subject_changed)
        self.axes.changed.connect(self._axes_changed)
        for box in self.extras.values():
            box.changed.connect(self._show_extras)
        for control in (self.panel.controls[entry.name] for entry in form.QUANTIZER):
            control.box.changed.connect(self._show_quantizer)
        viewer.layers.events.inserted.connect(self._layers_changed)
        viewer.layers.events.removed.connect(self._layers_changed)
        viewer.layers.selection.events.active.connect(self._follow_selection)
        self._channels: list[Image] = []
        self._layer_changed()

    def _lay_out(self) -> None:
        self.top = QFormLayout()
        self.top.addRow(
            "layer",
            _row(
                self.layer.native,
                self.button("Open…", self.files.open_file, "Open a file with its axes and metadata."),
            ),
        )
        self.top.addRow("axes", _row(self.axes.native, self.sizes))
        self.top.addRow(self.join.native)
        layers = Section("Mask and more layers")
        layers.rows.addRow("mask", self.mask_layer.native)
        for box in self.extras.values():
            layers.rows.addRow(box.native)
        self.setWidget(QWidget())
        column = QVBoxLayout(self.widget())
        column.setContentsMargins(6, 6, 6, 6)
        column.setSpacing(5)
        column.addLayout(self.top)
        column.addLayout(_row(self.preview_button, self.run_button, self.cancel_button))
        for widget in (
            self.status,
            self.compare_button,
            self.inspector,
            *self.panel.sections,
            layers,
            self.files,
        ):
            column.addWidget(widget)
        column.addStretch()
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(325)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def button(self, text: str, action: Callable[[], None], hint: str) -> QPushButton:
        """A button whose errors become a message."""

        def clicked() -> None:
            try:
                action()
            except Exception as error:
                self.status.fail(error)

        button = QPushButton(text)
        button.setToolTip(tooltip(hint))
        button.clicked.connect(lambda: clicked())
        return button

    def say(self, text: str) -> None:
        self.status.say(text)

    def subject(self) -> Subject:
        if self.layer.value is None:
            raise InputError("Open an image first, or try File > Open Sample > QTRPCA.")
        return Subject(tuple(self._channels) if self.join.value and len(self._channels) > 1 else (self.layer.value,))

    def settings(self) -> Settings:
        return form.from_form(self.panel.texts() | {"axes": self.axes.value})

    def _follow_selection(self) -> None:
        if (
            (active := self.viewer.layers.selection.active) is not None
            and active in self.layer.choices
            and not self.job
        ):
            self.layer.value = active

    def _layers_changed(self) -> None:
        layer = self.layer.value
        if self._channels != ([] if layer not in self.viewer.layers else channel_layers(self.viewer.layers, layer)):
            self._layer_changed()

    def _layer_changed(self) -> None:
        layer = self.layer.value
        channels = [] if layer is None or layer not in self.viewer.layers else channel_layers(self.viewer.layers, layer)
        if channels != self._channels:
            self._channels = channels
            with self.join.changed.blocked():
                # napari splits channels into layers that add up on the canvas.
                self.join.value = len(channels) > 1 and all(each.blending == "additive" for each in channels[1:])
            self.join.text = f"join {len(channels)} layers as channels"
        self.top.setRowVisible(self.join.native, len(channels) > 1)
        self._subject_changed()
        self._enable()

    def _subject_changed(self) -> None:
        subject = self.subject() if self._channels else None
        if subject != self.inspector.subject or not subject:
            self.inspector.subject = subject
            self.axes.value = suggested_axes(subject.stack) if subject else ""
            self.panel.show_estimates(Settings())
            self._axes_changed()

    def _axes_changed(self) -> None:
        subject = self.inspector.subject
        try:
            self.inspector.stack = subject.stack.named(self.axes.value) if subject else None
        except InputError:
            self.inspector.stack = None
        self.sizes.setText(" × ".join(map(str, subject.stack.shape)) if subject else "")
        self._show_quantizer()

    def _show_quantizer(self) -> None:
        try:
            given = form.from_form(
                {entry.name: self.panel.controls[entry.name].text for entry in form.QUANTIZER}
            ).quantizer
        except InputError:
            given = False  # half typed
        run = self.latest
        found = (
            run.recovery.report.estimated.quantizer
            if run and run.recovery and run.subject == self.inspector.subject
            else None
        )
        self.inspector.quantizer = (found if given is None else given) or None
        self.inspector.show_histogram()

    def _enable(self) -> None:
        for button in self.run_button, self.preview_button:
            button.setEnabled(not self.job)
        self.cancel_button.setEnabled(bool(self.job))
        self.compare_button.setVisible(bool(self.latest and self.latest.layers.parts))

    def begin(self, job: Job, doing: str, describe: Callable[[Any], str]) -> None:
        """Start the widget's one job. `describe` puts its result into words."""
        if self.job:
            raise InputError("Another job is still running. Wait for it, or cancel it.")

        def ended() -> None:
            self.job = None
            self._enable()
            if job.error:
                self.status.fail(job.error)
            else:
                self.say("Cancelled." if job.cancelled.is_set() else describe(job.result))

        self.job = job
        self.status.follow(job, doing)
        job.ended.connect(ended)
        job.start()
        self._enable()

    def _start(self, window: dict[str, slice] | None) -> None:
        if self.job:
            return
        subject, settings = self.subject(), self.settings()
        if self.compare_button.isChecked():
            self.compare_button.click()
        run = self.latest = self.inspector.run = LiveRun(self.viewer, subject, settings, self.mask_layer.value, window)
        run.ticked.connect(self.inspector.refresh)
        self.begin(run, "Estimating the noise…", lambda _: self._finished(run))

    def run(self) -> None:
        self._start(None)

    def preview(self) -> None:
        subject, active = self.subject(), self.viewer.layers.selection.active
        corners = subject.rectangle(
            active if isinstance(active, Shapes) and active is not self.mask_layer.value else None
        )
        own = subject.layer_axes(subject.stack.named(self.axes.value).axes)
        here = np.rint(subject.first.world_to_data(self.viewer.dims.point)).astype(int)
        ranges = zip(own, here, *corners, strict=True)
        self._start(
            {
                axis: slice(int(low), int(high)) if axis in "YX" else slice(int(at), int(at) + 1)
                for axis, at, low, high in ranges
            }
        )

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _finished(self, run: LiveRun) -> str:
        report = run.result.report
        self.panel.show_estimates(report.settings(replay=True))
        self._show_quantizer()
        self._show_extras()
        self.inspector.refresh()
        lines = [
            f"Found {report.summary}.",
            f"{report.residual.capitalize()[0]}{report.residual[1:]}." if report.residual else "",
        ]
        if run.full_seconds is not None:
            return "\n".join(
                [*lines, f"This is a preview. The whole stack will take about {duration(run.full_seconds)}."]
            )
        lines.append(
            f"{report.stop.capitalize()} in {duration(report.seconds)}."
            + f" The results are in {run.folder}." * bool(run.folder)
        )
        if (
            truth := run.subject.first.metadata.get(LAYER_TRUTH)
        ) is not None and truth.shape == run.result.low_rank.shape:
            scores = Job(lambda _: _scores(run.result, truth))

            def add_scores() -> None:
                if scores.result and self.latest is run and not self.job:
                    self.say("\n".join([*lines, scores.result]))

            scores.ended.connect(add_scores)
            scores.report_to(self.status)
            scores.start()
        return "\n".join(lines)

    def _show_extras(self) -> None:
        if (run := self.latest) and run.result and all(layer in self.viewer.layers for layer in run.subject.layers):
            for part, box in self.extras.items():
                if box.value and part not in run.layers.parts:
                    run.layers.add(part, run.result, run.corner)
                for layer in run.layers.parts.get(part, ()):
                    layer.visible = box.value

    def _compare(self) -> None:
        before = self.compare_button.isChecked()
        self.compare_button.setText("Show result" if before else "Show input")
        if self.latest:
            self.latest.layers.compare(before)

    def event(self, event: QEvent) -> bool:
        # napari closes a dock by taking the widget out of it.
        if event.type() == QEvent.Type.Close or (event.type() == QEvent.Type.ParentChange and self.parent() is None):
            self.cancel()
        return super().event(event)


def _scores(recovery: Any, truth: Any) -> str:
    planes = [recovery.axes.index(axis) for axis in "YX"]
    truth, before, after = (
        np.moveaxis(np.asarray(a), planes, (-2, -1)) for a in (truth, recovery.observed, recovery.low_rank)
    )
    psnr = " → ".join(f"{metrics.psnr(each, truth):.1f}" for each in (before, after))
    return (
        f"Against the truth: PSNR {psnr} dB, SSIM "
        + " → ".join(f"{metrics.ssim(each, truth):.3f}" for each in (before, after))
        + "."
    )
