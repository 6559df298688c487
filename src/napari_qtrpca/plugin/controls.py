"""The folding sections of settings, made from the options' own declarations."""

from collections.abc import Callable, Iterable

from magicgui.widgets import ComboBox, LineEdit
from qtpy.QtWidgets import QFormLayout, QHBoxLayout, QLabel, QToolButton, QWidget
from superqt import QCollapsible

from napari_qtrpca.observation import NOISES
from napari_qtrpca.settings import form
from napari_qtrpca.settings.form import AUTO, Entry
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers import METHODS

QUANTIZER_ESTIMATES = "boundaries", "value_range", "codes"


def tooltip(text: str) -> str:
    """Rich text wraps, where a plain tooltip runs across the screen."""
    return f"<p>{text}</p>"


def _brief(text: str) -> str:
    """Numbers to four digits, for a narrow box."""
    try:
        return ", ".join(f"{float(part):.4g}" for part in text.split(","))
    except ValueError:
        return text


class Section(QCollapsible):
    """Labelled rows that fold away."""

    def __init__(self, title: str) -> None:
        super().__init__(title, expandedIcon="▾", collapsedIcon="▸")
        self.setDuration(0)
        body = QWidget()
        self.rows = QFormLayout(body)
        for layout in self.rows, self.layout(), self.content().layout():
            layout.setContentsMargins(0, 0, 0, 0)
        self.rows.setVerticalSpacing(4)
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.addWidget(body)


class Control:
    """One option's box. Left on "auto", it shows the last estimate, which its button pins."""

    def __init__(self, entry: Entry, rows: QFormLayout, on_pin: Callable[[str], None] | None = None) -> None:
        self.entry = entry
        self.estimate = ""
        self.box = ComboBox(choices=entry.choices, value=entry.default) if entry.choices else LineEdit()
        self.pin = QToolButton()
        self.pin.setText("pin")
        self.pin.setToolTip("Fix this option at its estimate.")
        self.pin.clicked.connect(lambda: on_pin and on_pin(entry.name))
        self.label = QLabel(entry.name.replace("_", " "))
        self.field = QWidget()
        layout = QHBoxLayout(self.field)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.box.native, 1)
        layout.addWidget(self.pin)
        for widget in self.label, self.box.native:
            widget.setToolTip(tooltip(entry.help))
        self.rows = rows
        rows.addRow(self.label, self.field)
        self.box.changed.connect(self._refresh)
        self._refresh()

    @property
    def text(self) -> str:
        """What the user set, or nothing."""
        text = str(self.box.value).strip()
        return "" if text == self.entry.default else text

    @text.setter
    def text(self, text: str) -> None:
        self.box.value = text or (self.entry.default if self.entry.choices else "")

    def show_estimate(self, text: str) -> None:
        self.estimate = text if self.entry.default == AUTO else ""
        self._refresh()

    def set_visible(self, visible: bool) -> None:
        self.rows.setRowVisible(self.field, visible)
        self.pin.setVisible(bool(self.estimate) and not self.text)

    def _refresh(self) -> None:
        shown = f"{AUTO}: {_brief(self.estimate)}" if self.estimate else self.entry.default
        if not self.entry.choices:
            self.box.native.setPlaceholderText(shown)
        elif self.entry.default == AUTO:
            self.box.native.setItemText(0, shown)
        self.pin.setVisible(bool(self.estimate) and not self.text)


class SettingsPanel:
    """The quantizer, noise and solver sections. `controls` holds the boxes that apply now, by option."""

    def __init__(self) -> None:
        self.quantizer = Section("Quantizer")
        self.noise = Section("Noise")
        self.solver = Section("Solver")
        self.sections = self.quantizer, self.noise, self.solver
        self._fixed = self._made(form.QUANTIZER, self.quantizer) | self._made([form.NOISE], self.noise)
        self._fixed |= self._made([form.METHOD, form.TILE], self.solver)
        self._by_kind: dict[str, dict[str, Control]] = {}
        self._estimates: dict[str, str] = {}
        for name in "method", "noise":
            self._fixed[name].box.changed.connect(self._show_kinds)
        self._show_kinds()

    def _made(self, entries: Iterable[Entry], section: Section) -> dict[str, Control]:
        return {entry.name: Control(entry, section.rows, self.pin) for entry in entries}

    def _kinds(self) -> list[str]:
        """The method, and the noise that is chosen or else was found."""
        noise = self._fixed["noise"].text or self._estimates.get("noise")
        return [self._fixed["method"].box.value, *filter(None, [noise])]

    def _show_kinds(self) -> None:
        for kind in self._kinds():
            if kind not in self._by_kind:
                self._by_kind[kind] = self._made(
                    form.entries_of((METHODS | NOISES)[kind]), self.noise if kind in NOISES else self.solver
                )
        for kind, controls in self._by_kind.items():
            for name, control in controls.items():
                control.show_estimate(self._estimates.get(name, "") if kind in self._estimates.values() else "")
                control.set_visible(kind in self._kinds())

    @property
    def controls(self) -> dict[str, Control]:
        return self._fixed | {name: control for kind in self._kinds() for name, control in self._by_kind[kind].items()}

    def texts(self) -> dict[str, str]:
        texts = {name: control.text for name, control in self.controls.items() if control.text}
        if (noise := self._kinds()[-1]) in NOISES and set(texts) & set(self._by_kind[noise]):
            texts["noise"] = noise
        return texts

    def settings(self, axes: str) -> Settings:
        """What the boxes say, with the typed `axes`."""
        return form.from_form(self.texts() | {"axes": axes})

    def set_settings(self, settings: Settings) -> None:
        texts = form.to_form(settings)
        for controls in self._fixed, *self._by_kind.values():
            for control in controls.values():
                control.text = ""
        for name in "method", "noise":
            self._fixed[name].text = texts.get(name, "")
        for name, control in self.controls.items():
            control.text = texts.get(name, "")

    def show_estimates(self, settings: Settings) -> None:
        if self._kinds()[-1] in NOISES:
            self._fixed["noise"].text = self.texts().get("noise", "")  # typed numbers keep their kind of noise
        self._estimates = form.to_form(settings)
        for name, control in self._fixed.items():
            control.show_estimate(self._estimates.get(name, ""))
        self._show_kinds()

    def pin(self, name: str) -> None:
        """Fix an option at its estimate. A quantizer's fields mean nothing apart, so they are pinned together."""
        together = QUANTIZER_ESTIMATES if name in QUANTIZER_ESTIMATES else (name,)
        for control in (self.controls[each] for each in together):
            control.text = control.text or control.estimate
        if name in QUANTIZER_ESTIMATES:
            self._fixed["levels"].text = ""
        self._fixed["noise"].text = self.texts().get("noise", "")
