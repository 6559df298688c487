"""A progress bar, a message, and the last run's warnings, which outlast other messages."""

import logging
import math
import sys
import time

from qtpy.QtCore import QSizeF, Qt
from qtpy.QtWidgets import QProgressBar, QSizePolicy, QTextEdit, QVBoxLayout, QWidget

from napari_qtrpca.errors import InputError
from napari_qtrpca.plugin.job import Job
from napari_qtrpca.plugin.warning_list import WarningList

logger = logging.getLogger(__name__)


def duration(seconds: float) -> str:
    """A time as people say it.

    Examples
    --------
    >>> duration(0.42), duration(200), duration(9000)
    ('0.4 s', '3 min', '2.5 h')
    """
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _compiling() -> bool:
    compilations = getattr(sys.modules.get("napari_qtrpca.runtime.compilation"), "compilations", None)
    return bool(compilations and compilations.active)


class Message(QTextEdit):
    """Plain text that is always as tall as it needs. Unlike a label, it also breaks a word that is too long."""

    def __init__(self) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.set_colour("")
        self.document().setDocumentMargin(2)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def set_colour(self, colour: str) -> None:
        """With no colour, the theme's."""
        tint = colour and f"color: {colour};"
        self.setStyleSheet(f"QTextEdit {{ background: transparent; border: none; padding: 0; {tint} }}")

    def text(self) -> str:
        return self.toPlainText()

    def setText(self, text: str) -> None:
        if text != self.text():
            self.setPlainText(text)

    def _fit(self, size: QSizeF) -> None:
        self.setFixedHeight(math.ceil(size.height()) + 2 * self.frameWidth())


class Status(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.bar = QProgressBar()
        self.message = Message()
        self.warnings = WarningList()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.bar)
        column.addWidget(self.warnings)
        column.addWidget(self.message)
        self.say("Run splits a layer into a clean image and its outliers. Nothing needs setting.")

    def say(self, text: str, colour: str = "") -> None:
        self.bar.hide()
        self.message.set_colour(colour)
        self.message.setText(text)

    def add(self, *lines: str) -> None:
        """Put lines below the message, unless it has them."""
        said = self.message.text()
        self.message.setText("\n".join([said, *(line for line in lines if line not in said)]))

    def fail(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            logger.error("A job failed", exc_info=error)
        self.say(str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}", "#e5534b")

    def follow(self, job: Job, doing: str) -> None:
        """Show a job's progress, and `doing` until it has something to tell."""
        started = time.perf_counter()

        def update() -> None:
            share, text = job.progress()
            text = text or doing
            elapsed = time.perf_counter() - started
            if share and elapsed > 5:
                text += f"\nAbout {duration(elapsed * (1 - share) / share)} to go."
            self.message.setText("Compiling for this computer. This happens once…" if _compiling() else text)
            self.bar.setRange(0, 0 if _compiling() or (elapsed > 2 and not share) else 100)
            self.bar.setValue(int(100 * share))

        self.say(doing)
        self.bar.show()
        update()
        job.ticked.connect(update)
        job.report_to(self)
