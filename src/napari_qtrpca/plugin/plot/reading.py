"""Reading on a thread, where only the newest request matters."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event

from qtpy.QtCore import QObject, QTimer, Signal

POLL_MS = 15


class Reading(QObject):
    """One read at a time, skipping the requests that were overtaken meanwhile. Signals come on the GUI thread."""

    found = Signal(object)
    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(2, "qtrpca-plot")  # the second works while a dropped read winds down
        self._cancel = Event()
        self._running: Future[object] | None = None
        self._waiting: Callable[[Event], object] | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self._timer.isActive()

    def ask(self, work: Callable[[Event], object]) -> None:
        """Run ``work(cancel)`` next. What is being read is still delivered, so that a moving cursor gets answers."""
        self._waiting = work
        if not self.busy:
            self._timer.start(POLL_MS)
            self._poll()

    def drop(self) -> None:
        """Deliver nothing of what has been asked for."""
        self._cancel.set()
        self._waiting = self._running = None
        self._timer.stop()

    def _poll(self) -> None:
        ended = self._running
        if ended and not ended.done():
            return
        work, self._waiting, self._cancel = self._waiting, None, Event()
        self._running = self._pool.submit(work, self._cancel) if work else None
        if not work:
            self._timer.stop()
        if ended:
            if error := ended.exception():
                self.failed.emit(error)
            else:
                self.found.emit(ended.result())
