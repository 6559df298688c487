"""One run at a time on a set of files. The operating system holds the lock, so a dead run's lapses."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from napari_qtrpca.errors import InUse
from napari_qtrpca.outputs.files import RunFiles
from napari_qtrpca.runtime.atomic import writing_to

PATIENCE_SECONDS = 0.3  # long enough for a run that is just ending to let go, or one just starting to sign


@contextmanager
def locked(files: RunFiles) -> Iterator[None]:
    """Hold the files, or raise `InUse` with the process that does. Nothing of the lock is left afterwards."""
    # A generator that holds the lock may be closed from another thread.
    lock = FileLock(files.lock, thread_local=False)
    # Windows lets no other process read a locked file, so the holder signs beside it.
    signature = files.lock.with_suffix(".holder")
    with writing_to(files.report.parent):
        files.lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=PATIENCE_SECONDS)
        except Timeout:
            raise InUse(
                f"{files.report} and its results are being written by {_holder(signature)}. "
                "Wait for that run, or choose another folder."
            ) from None
    try:
        with writing_to(files.report.parent):
            since = datetime.now().astimezone().isoformat(" ", "seconds")
            signature.write_text(f"process {os.getpid()} on {socket.gethostname()}, since {since}", encoding="utf-8")
        yield
    finally:
        _remove(signature)
        # POSIX is safe only if the file goes while it is held. Windows refuses that, and refuses too if the
        # next run has the file open by now.
        removed = _remove(files.lock)
        lock.release()
        if not removed and os.name == "nt":
            _remove(files.lock)


def _holder(signature: Path) -> str:
    with suppress(OSError):
        return signature.read_text(encoding="utf-8") or "another run"
    return "another run"


def _remove(path: Path) -> bool:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    return True
