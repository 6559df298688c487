"""A run from disk to disk. Tiles gather in a hidden folder; then the results appear, the report last."""

import math
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import dask
import numpy as np

from napari_qtrpca.engine import run
from napari_qtrpca.engine.execution import Execution
from napari_qtrpca.engine.parts import PARTS, parts_behind
from napari_qtrpca.engine.recovery import Recovery, Snapshot, Update
from napari_qtrpca.engine.request import Request
from napari_qtrpca.engine.store import Arrays
from napari_qtrpca.engine.tile_files import TileFiles
from napari_qtrpca.errors import InputError
from napari_qtrpca.outputs import ledger
from napari_qtrpca.outputs.files import Existing, RunFiles
from napari_qtrpca.outputs.identity import fingerprint, run_key
from napari_qtrpca.outputs.lock import locked
from napari_qtrpca.outputs.saving import checked_rounding, save, write_report
from napari_qtrpca.runtime.atomic import DRAFT, writing_to
from napari_qtrpca.settings.report import Report

MOSTLY_ZERO_SIZE = 0.2  # of a part's size, for its entries that are not zero and their places
SAVING = "saving"
"""The file among a run's tiles which says what results without a report are that run's own."""
_DASK_SETTINGS = threading.Lock()  # they are global, and runs side by side would restore each other's


def updates(request: Request, files: RunFiles, execution: Execution) -> run.Updates:
    """Run, resume or skip. The files are locked from before the first update until before the finished one.

    A finished `Recovery` has mapped arrays if the format is NumPy's. In any other format it has only its report.
    """
    disk = _RunOnDisk(request, files, execution)
    # Skipping writes nothing, so that finished results may lie in a read-only folder.
    untouched = not (files.lock.exists() or files.tiles.exists())
    report = disk.finished_report() if untouched else None
    if report is None:
        with ExitStack() as holding:
            holding.enter_context(locked(files))
            if (report := disk.finished_report()) is None:
                disk.refuse_other_results()

                def save_and_unlock(final: Snapshot, checksums: list[int]) -> Snapshot:
                    with holding:
                        return disk.save(final, checksums)

                yield from run.updates(request, disk.open_store(), execution, save_and_unlock)
                return
            disk.remove_tiles()  # of a run that was killed just after its report
    yield Update.everywhere(Recovery.of(request, Snapshot(disk.mapped(), report)))


class _RunOnDisk:
    """One run and its files. All but `finished_report` need the lock."""

    def __init__(self, request: Request, files: RunFiles, execution: Execution) -> None:
        self.request = request
        self.files = files
        self.execution = execution
        with execution.on_threads(cancellable=False), request.source.unchanged():
            self.key = run_key(request)
        self.folder = files.tiles.resolve() / self.key

    @cached_property
    def fingerprint(self) -> str:
        """Of the input as it is now. An array is read in full for it."""

        def checksums() -> Iterator[int]:
            with self.execution.on_threads(cancellable=False):
                found = run.checksums(self.request, self.request.grid)
            yield from found

        return fingerprint(self.request, self.key, checksums())

    def finished_report(self) -> Report | None:
        """The report, if this very run has already written all its files and they may be kept."""
        if self.files.existing is Existing.OVERWRITE or not all(map(Path.exists, self.files.targets)):
            return None
        # A file that is cut short, or is just being replaced, does not pass.
        with suppress(OSError, InputError):
            earlier = Report.load(self.files.report)
            if ledger.holds_all(earlier, self.files) and earlier.fingerprint == self.fingerprint:
                return earlier
        return None

    def refuse_other_results(self) -> None:
        """Raise `InputError` if saving would replace a file that this run did not write."""
        if self.files.existing is Existing.KEEP:
            earlier = self._earlier_report()
            ledger.refuse_replacing(
                earlier if earlier and earlier.fingerprint == self.fingerprint else None, self.files
            )

    def _earlier_report(self) -> Report | None:
        """The report that is in this run's place, or else what stands for it since saving was cut short."""
        with suppress(InputError):
            return Report.load(self.files.report if self.files.report.exists() else self.folder / SAVING)
        return None

    def open_store(self) -> TileFiles:
        """Keep this run's tiles, clear any other's away, and check that the rest will fit on the disk."""
        source = self.request.source
        parts = parts_behind(self.files.parts)
        store = TileFiles(self.folder, self.request.grid, source.result_axes, source.result_dtype, parts)
        with writing_to(self.files.report.parent):
            for other in self.files.tiles.glob("*"):
                if not other.is_dir():
                    other.unlink()  # a file browser's
                elif other.name != self.key:
                    shutil.rmtree(other)
            self.folder.mkdir(parents=True, exist_ok=True)
            # A tile that is solved again must not keep a part from before, whose input nothing vouches for.
            for name in PARTS.keys() - parts:
                for unwanted in self.folder.glob(f"*.{name}*.npy"):
                    unwanted.unlink()
            self._check_space(store)
        return store

    def _check_space(self, store: TileFiles) -> None:
        waiting = 1 - len(store.finished()) / len(store.grid)
        tile_copies = store.grid.coverage * sum(
            MOSTLY_ZERO_SIZE if PARTS[name].mostly_zero else 1 for name in store.parts
        )
        copy = math.prod(self.request.source.result_shape) * store.dtype.itemsize
        needed = copy * (len(self.files.parts) + waiting * tile_copies)
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f"The results need {needed / 1e9:.1f} GB in {self.files.report.parent}, "
                f"which has {free / 1e9:.1f} GB free."
            )

    def save(self, final: Snapshot, checksums: list[int]) -> Snapshot:
        """Turn the tiles into the results, and remove them. If one cannot be rounded, nothing is changed."""
        recovery = Recovery.of(self.request, final)
        own = fingerprint(self.request, self.key, checksums)
        earlier = self._earlier_report()
        if earlier is None or earlier.fingerprint != own:
            earlier = Report(fingerprint=own)
        scheduler = {"scheduler": "threads"} if self.execution.local else {}
        with _DASK_SETTINGS, dask.config.set(scheduler, num_workers=self.execution.threads):
            intended = ledger.intended(earlier, self.files, checked_rounding(recovery, self.files))
            with writing_to(self.files.report):
                for stale in self.folder.glob(f"{DRAFT}*"):
                    shutil.rmtree(stale, ignore_errors=True)
                write_report(intended, self.folder / SAVING)
                self.files.report.unlink(missing_ok=True)
            report = save(recovery, self.files, intended, drafts=self.folder)
        self.remove_tiles()
        return Snapshot(self.mapped(), report)

    def remove_tiles(self) -> None:
        """Another run's tiles stay, so that it can resume."""
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):
            self.files.tiles.rmdir()

    def mapped(self) -> Arrays:
        if self.files.format != "npy":
            return {}
        return {name: np.load(path, mmap_mode="r") for name, path in self.files.parts.items()}
