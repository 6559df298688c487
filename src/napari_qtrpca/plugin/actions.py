"""The section that takes a run out of the viewer: files, settings, scripts and batches."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from qtpy.QtWidgets import QApplication, QFileDialog, QGridLayout, QInputDialog, QWidget

from napari_qtrpca import io
from napari_qtrpca.errors import InputError, SeveralArrays
from napari_qtrpca.plugin import export
from napari_qtrpca.plugin.chooser import Chooser
from napari_qtrpca.plugin.controls import Section, SettingsPanel
from napari_qtrpca.plugin.job import Job
from napari_qtrpca.plugin.reader import FILE_AXES, layer_of
from napari_qtrpca.plugin.runner import Runner
from napari_qtrpca.runtime.atomic import replacing
from napari_qtrpca.settings.report import Report
from napari_qtrpca.settings.request import Settings

SETTINGS_FILES = "Settings and reports (*.json)"
MOST_ERRORS_SHOWN = 3
MOST_LETTERS_SHOWN = 400


class Actions(Section):
    """The buttons, for what `chooser` and `panel` hold. Their jobs go to `runner`."""

    def __init__(self, chooser: Chooser, panel: SettingsPanel, runner: Runner) -> None:
        super().__init__("Files and scripts")
        self.chooser = chooser
        self.panel = panel
        self.runner = runner
        actions: dict[str, tuple[Callable[[], None], str]] = {
            "Open folder…": (self.open_folder, "Open a Zarr store, or a folder of one image a band."),
            "Save results…": (
                self.save_results,
                "Write both parts and the report to a folder. Nothing there is replaced.",
            ),
            "Load settings…": (self.load_settings, "Take what was given from a settings file or a report."),
            "Save settings…": (self.save_settings, "Write a file for qtrpca recover --settings."),
            "Copy as Python": (self.copy_python, "Copy code that repeats this run in the console."),
            "Copy as command": (self.copy_command, "Copy a command that repeats this run on a server."),
            "Pin all estimates": (panel.pin_all, "Fix every empty option at what the last run estimated."),
            "Run on folder…": (self.run_on_folder, "Recover every stack in a folder with these settings."),
        }
        body = QWidget()
        grid = QGridLayout(body)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, (text, (action, hint)) in enumerate(actions.items()):
            grid.addWidget(runner.button(text, action, hint), *divmod(place, 2))
        self.addWidget(body)

    def _folder(self, title: str) -> Path | None:
        return Path(chosen) if (chosen := QFileDialog.getExistingDirectory(self, title)) else None

    def open_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a stack")[0]:
            self._open(Path(path))

    def open_folder(self) -> None:
        if path := self._folder("Open a Zarr store or a folder of bands"):
            self._open(path)

    def _open(self, path: Path) -> None:
        try:
            stack = io.read(path)
        except SeveralArrays as several:
            name, accepted = QInputDialog.getItem(self, path.name, "Which array?", several.names, editable=False)
            if not accepted:
                return
            stack = io.read(path, name)
        data, options, _ = layer_of(stack)
        self.chooser.layer.value = self.chooser.viewer.add_image(data, **options)

    def _settings(self) -> Settings:
        return self.panel.settings(self.chooser.axes.value)

    def _portable_settings(self) -> Settings:
        """The settings as they apply to files. Axes that were left alone are dropped: other files name their own."""
        settings = self._settings()
        if self.chooser.layer.value is None or self.chooser.subject().joined:
            return dataclasses.replace(settings, axes=None)
        stack = self.chooser.subject().stack
        typed = stack.named(settings.axes).axes
        in_file = "".join(typed[stack.axes.index(axis)] for axis in stack.metadata.get(FILE_AXES, "")) or typed
        return dataclasses.replace(settings, axes=None if typed == stack.axes else in_file, variable=stack.variable)

    def load_settings(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load settings", filter=SETTINGS_FILES)[0]:
            report = Report.load(path)
            self.panel.set_settings(report.given)
            self.panel.show_estimates(report.estimated)
            self.chooser.axes.value = report.given.axes or self.chooser.axes.value
            self.runner.status.say(f"Loaded {Path(path).name}.")

    def save_settings(self) -> None:
        text = Report(given=self._portable_settings()).to_json()
        if path := QFileDialog.getSaveFileName(self, "Save settings", "settings.json", SETTINGS_FILES)[0]:
            io.refuse_inputs(
                [Path(path)], [layer.source.path for layer in self.chooser.viewer.layers if layer.source.path]
            )
            with replacing(Path(path)) as draft:
                draft.write_text(text, encoding="utf-8")
            self.runner.status.say(f"Saved {path}.")

    def _copy(self, text: str, note: str = "") -> None:
        QApplication.clipboard().setText(text)
        shown = text.strip() if len(text) <= MOST_LETTERS_SHOWN else f"{text[:MOST_LETTERS_SHOWN]}…"
        self.runner.status.say(f"Copied{note}:\n{shown}")

    def copy_python(self) -> None:
        mask = self.chooser.mask_layer.value
        self._copy(export.as_python(self.chooser.subject(), self._settings(), mask and mask.name))

    def copy_command(self) -> None:
        note = " (save the mask layer and add it with --mask)" if self.chooser.mask_layer.value else ""
        self._copy(export.as_command(self.chooser.subject(), self._portable_settings()), note)

    def save_results(self) -> None:
        run = self.runner.latest
        recovery = run.result if run and run.window is None else None
        if recovery is None:
            raise InputError("There is no finished run to save. Click Run first.")
        if not (folder := self._folder("Save the results in")):
            return

        def work(_: Job) -> str:
            from napari_qtrpca.outputs.saving import save_under_a_free_name

            return f"Saved both parts and {save_under_a_free_name(recovery, folder).report}."

        self.runner.begin(Job(work), "Saving…", str)

    def run_on_folder(self) -> None:
        settings = self._portable_settings()
        files = self.chooser.subject().stack.files if settings.variable else ()
        if files and settings.variable in io.variables_of(files[0]):
            settings = dataclasses.replace(settings, variable=None)  # every position, and not only the one in view
        if not (source := self._folder("Recover every stack in")) or not (out := self._folder("Put the results in")):
            return

        def work(job: Job) -> str:
            from napari_qtrpca.batch import outcomes, tally

            found = list(outcomes(source, out, settings, cancel=job.cancelled, watch=job.advance))
            errors = [outcome.error for outcome in found if outcome.error]
            return "\n".join([f"{tally(found)}, in {out}.", *errors[:MOST_ERRORS_SHOWN]])

        self.runner.begin(Job(work), f"Recovering {source.name}…", str)
