"""Work on a thread, whose newest news reaches the GUI thread on a timer."""

import threading
import time
from collections.abc import Callable
from typing import ClassVar, Generic, NamedTuple, TypeVar

from qtpy.QtCore import QCoreApplication, QEventLoop, QObject, QTimer, Signal

TICK_MS = 30
PROGRESS_SECONDS = 0.5  # any repaint makes Qt compose the whole window, during which it holds the GIL
DRAWING_SHARE = 0.05  # of the time, at most, goes to showing news


T = TypeVar("T")


class Progress(NamedTuple):
    """The share of a job that is done, and what it has found so far."""

    share: float = 0.0
    text: str = ""


class Job(QObject, Generic[T]):
    """Runs ``work(job)``, which may call `job.advance` and should watch `job.cancelled`.

    Attributes
    ----------
    done : bool
        Whether it has ended: with a `result`, with an `error`, or cancelled.
    """

    ticked = Signal()
    ended = Signal()
    _running: ClassVar[set["Job"]] = set()

    def __init__(self, work: Callable[["Job"], T]) -> None:
        super().__init__()
        self.cancelled = threading.Event()
        self.done = False
        self.result: T | None = None
        self.error: Exception | None = None
        self._share = 0.0
        self._news_due = 0.0
        self._progress_due = 0.0
        self._outcome: tuple[T | None, Exception | None] = None, None
        self._thread = threading.Thread(target=self._work, args=(work,), name="qtrpca-job", daemon=True)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tick)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)

    def start(self) -> None:
        self._running.add(self)
        self._thread.start()
        self._timer.start(TICK_MS)

    def cancel(self) -> None:
        """End the job now. Its thread winds down by itself, and whatever it still finds is dropped."""
        if not self.done:
            self.cancelled.set()
            self._end()

    def advance(self, share: float) -> None:
        """Tell, from any thread, the share of the work that is done."""
        self._share = share

    def progress(self) -> Progress:
        return Progress(self._share)

    def report_to(self, widget: QObject) -> None:
        """End without a word if the widget that listens is destroyed first."""
        widget.destroyed.connect(self._abandon)

    def _abandon(self) -> None:
        self.blockSignals(True)
        self.cancel()

    def wait(self) -> T | None:
        """Keep the window alive until the job ends, and return its result or raise its error."""
        loop = QEventLoop()
        self.ended.connect(loop.quit)
        if not self.done:
            loop.exec()
        if self.error:
            raise self.error
        return self.result

    def show_news(self) -> None:
        """Called on the GUI thread now and then, and once more at the end."""

    def _work(self, work: Callable[["Job"], T]) -> None:
        try:
            self._outcome = work(self), None
        except Exception as error:
            self._outcome = None, error

    def _tick(self) -> None:
        if not self._thread.is_alive():
            self.result, self.error = self._outcome
            self._end()
        elif (start := time.perf_counter()) >= self._news_due:
            self._guarded(self.show_news)
            drawing = time.perf_counter() - start
            self._news_due = start + min(drawing / DRAWING_SHARE, 0.3 + 4 * drawing)
            if self.error:
                self.cancel()
            elif start >= self._progress_due:
                self._progress_due = start + PROGRESS_SECONDS
                self.ticked.emit()

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self.error = self.error or error

    def _end(self) -> None:
        self._timer.stop()
        self.done = True
        self._guarded(self.show_news)
        self._running.discard(self)
        self.ended.emit()
