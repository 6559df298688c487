"""The files of one run. Tiles gather in a hidden folder; then the results appear, the report last."""

import shutil
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from napari_qtrpca import io
from napari_qtrpca.engine import run
from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.recovery import Recovery, Update
from napari_qtrpca.engine.stores import TileFiles
from napari_qtrpca.errors import InputError
from napari_qtrpca.runtime.atomic import DRAFT, replacing, writing_to
from napari_qtrpca.settings.report import Report
from napari_qtrpca.stack import Stack, window


def described_as(like: Stack, part: str) -> Stack:
    """The input's metadata as it applies to one result. Only `low_rank` has its no-data and its offsets."""
    if part == "low_rank":
        return like
    envi = {key: value for key, value in like.metadata.get("envi", {}).items() if not key.endswith("offset values")}
    gdal = [item for item in like.metadata.get("gdal", ()) if item[0].get("role") != "offset"]
    return like.but(nodata=None, metadata=like.metadata | {"envi": envi, "gdal": gdal})


@dataclass(frozen=True)
class _Avoiding:
    """An array in which a clean value that equals the no-data value cannot pass for a missing one."""

    source: Any
    nodata: float

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.source.dtype)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        block, precision = window(self.source, region), np.finfo(self.dtype)
        # GDAL takes values within a few roundings of the no-data value as missing too.
        beside = self.nodata * (1 - 16 * float(precision.eps)) or float(precision.tiny)
        return np.where(block == self.nodata, self.dtype.type(beside), block)


def save_part(path: Path, values: Any, like: Stack, part: str, **options: Any) -> Path:
    """Write a result with the metadata of its input, `like`. `options` go to `write`."""
    like = described_as(like, part).but(**{"nodata": None} if path.suffix == ".npy" else {})
    values = values if like.nodata is None else _Avoiding(values, like.nodata)
    return io.write(path, values, like=like, axes=like.axes.replace("R", ""), **options)


class Results:
    """Where a run's results go, checked before any work.

    Attributes
    ----------
    finished : Report or None
        The report, if this very run has already written all its files.
    """

    def __init__(
        self,
        plan: Plan,
        paths: Mapping[str, Path],
        report: Path,
        overwrite: bool,
        format: str | None = None,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.plan, self.paths, self.report, self.format = plan, paths, report, format
        self.work = report.with_name(f".{report.stem}.tiles")
        targets = [report, *(file for path in paths.values() for file in io.files_of(path))]
        io.refuse_inputs(targets, [*plan.source.stack.files, *inputs])
        self.fingerprint, self.finished = run.fingerprint(plan), None
        existing = [path for path in targets if path.exists()]
        if overwrite or not existing:
            return
        earlier = Report.load(report) if report.exists() else None
        if earlier and earlier.fingerprint == self.fingerprint:
            # A file that is missing, cut short or in another format is written again.
            self.finished = earlier if len(existing) == len(targets) and earlier.outputs == self._sizes() else None
            if not self.finished and not {path.name for path in existing} <= {report.name, *earlier.outputs}:
                raise InputError(f"{existing[-1]} is from an earlier run. Choose another folder, or allow overwrite.")
        elif earlier or not (self.work / self.fingerprint / "saving").exists():
            raise InputError(
                f"{existing[0]} is from another input or other settings. Choose another folder, or allow overwrite."
            )

    def _sizes(self) -> dict[str, int]:
        files = (file for path in self.paths.values() for file in io.files_of(path))
        parts = {file.name: filter(Path.is_file, file.rglob("*")) if file.is_dir() else [file] for file in files}
        return {name: sum(part.stat().st_size for part in each) for name, each in parts.items()}

    def _open_store(self) -> TileFiles:
        with writing_to(self.work.parent):
            self.store = TileFiles.open(self.work, self.plan, self.fingerprint, tuple(self.paths))
        return self.store

    def updates(self, **how: Any) -> Generator[Update, None, None]:
        with closing(run.updates(self.plan, self._open_store, **how)) as updates:
            for update in updates:
                if update.recovery.report.finished:
                    with dask.config.set(num_workers=how.get("threads") or dask.config.get("num_workers", None)):
                        self._save(update.recovery)
                yield update

    def _save(self, recovery: Recovery) -> None:
        drafts = self.store.folder
        with writing_to(self.report):
            (drafts / "saving").touch()  # from here on, results without a report are this run's own
            self.report.unlink(missing_ok=True)
            for stale in drafts.glob(f"{DRAFT}*"):
                shutil.rmtree(stale)
        for part, path in self.paths.items():
            save_part(
                path,
                self.store.arrays[part],
                recovery.like,
                part,
                format=self.format,
                overwrite=True,
                drafts=drafts,
            )
        recovery.report = recovery.report.model_copy(update={"fingerprint": self.fingerprint, "outputs": self._sizes()})
        with replacing(self.report, drafts) as draft:
            draft.write_text(recovery.report.to_json(), encoding="utf-8")
        shutil.rmtree(self.work)
