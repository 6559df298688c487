"""Reading TIFF: plain, OME, ImageJ, Geo, Zeiss LSM and Micro-Manager."""

import functools
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import masks
from napari_qtrpca.io.formats import tiff_metadata, tiff_scenes, tiff_sets
from napari_qtrpca.io.sources import RawFile, Reopened
from napari_qtrpca.io.variables import Scene, choose_scene, several_of
from napari_qtrpca.stack import Sliceable, Stack, Stamp, assigned_axes

DECODED_WHOLE = 1 << 27
"""A series of at most this many bytes is decoded once and kept, which is faster than a chunk at a time."""
ALPHA = 3  # after red, green and blue
_DAMAGE = re.compile(
    "corrupt|invalid (page |value )?offset|missing|failed to read|cannot read|does not match", re.IGNORECASE
)
_HARMLESS = re.compile("failed to read (display settings|comments)")  # Micro-Manager's, which no pixel depends on


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    """Raise `InputError` where tifffile only logs that pages are missing, and goes on with fewer or with zeros."""
    complaints = []
    thread = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.thread == thread and _DAMAGE.search(message) and not _HARMLESS.search(message):
            complaints.append(message.rpartition("> ")[2])
        return record.thread != thread

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if complaints:
        raise InputError(f"{path} is cut short or damaged: {complaints[0]}.")


def _has_appended_pages(file: tifffile.TiffFile) -> bool:
    """Whether the pages were appended one by one, so that each claims to be a whole array."""
    if not file.is_shaped:
        return False
    shapes = [series.shape for series in file.series if not series.keyframe.is_reduced]
    return len(shapes) > 1 and len(set(shapes)) == 1 and len(file.pages) == len(shapes)


def _open_file(path: Path, ignore_shapes: bool) -> tifffile.TiffFile:
    return tifffile.TiffFile(path, is_shaped=False if ignore_shapes else None)


@dataclass(frozen=True)
class _Contents:
    """What a file, or the data set that it belongs to, holds.

    Attributes
    ----------
    ignore_shapes : bool
        Whether the shapes that the pages claim had to be ignored.
    stamps : dict
        For each scene, the files of a data set that it is read from, as they were when it was listed.
        A file that stands alone has none.
    """

    file: tifffile.TiffFile
    ignore_shapes: bool
    scenes: dict[str, Scene]
    stamps: dict[Scene, tuple[Stamp, ...]]

    def scene(self, path: Path, variable: str | None) -> Scene:
        if len(self.scenes) == 1:
            return next(iter(self.scenes.values()))
        return self.scenes.get(variable or "") or choose_scene(path, self.scenes, variable)


_last_set: dict[Path, _Contents] = {}
"""The last data set of several files that was listed. Listing it for each scene would open all its files again."""


def _root_file(path: Path) -> tuple[tifffile.TiffFile, bool, Path]:
    """The open file that gives the series, whether shapes are ignored, and the file that describes them."""
    with ExitStack() as unless_returned:
        described_by: Path | None = path
        if not tiff_sets.is_companion(path):
            file = unless_returned.enter_context(_open_file(path, ignore_shapes=False))
            described_by = tiff_sets.metadata_file(path, file)
        if described_by and tiff_sets.is_companion(described_by):
            return tiff_sets.open_companion(described_by), False, described_by
        if described_by:
            return _open_file(described_by, ignore_shapes=False), False, described_by
        if _has_appended_pages(file):
            return _open_file(path, ignore_shapes=True), True, path
        unless_returned.pop_all()
        return file, False, path


def _files_of(path: Path, described_by: Path, file: tifffile.TiffFile, scene: Scene) -> list[Path]:
    """Those of a data set's files that describe the scene or hold its pages. The other scenes' are left out."""
    series = file.series[scene.series]
    if described_by == path and not tiff_sets.is_companion(path) and not tiff_sets.is_spread(file, series):
        return []
    pages = tiff_scenes.page_numbers(series, scene)
    return [path, described_by, Path(file.filehandle.path), *tiff_sets.files_of(file, series, pages)]


@contextmanager
def _opened(path: Path) -> Iterator[_Contents]:
    with _undamaged(path):
        file, ignore_shapes, described_by = _root_file(path)
        with file:
            scenes = tiff_scenes.scenes_of(file)
            stamp = functools.cache(Stamp.of)
            stamps = {scene: tuple(map(stamp, _files_of(path, described_by, file, scene))) for scene in scenes.values()}
            contents = _Contents(file, ignore_shapes, scenes, stamps)
            yield contents
    if any(stamps.values()):
        _last_set.clear()
        _last_set[path] = contents


def _open_series(path: Path, ignore_shapes: bool, scene: Scene) -> Sliceable:
    file = _open_file(path, ignore_shapes)
    series = file.series[scene.series]
    if series.nbytes <= DECODED_WHOLE and not scene.has_siblings:
        with file:
            return series.asarray()
    import zarr

    return zarr.open_array(series.aszarr(level=0), mode="r")


def _source(path: Path, file: tifffile.TiffFile, ignore_shapes: bool, scene: Scene) -> Sliceable:
    """The scene's whole series, as a lazy array."""
    series = file.series[scene.series]
    needs_decoding = series.transform is not None or not series.keyframe.is_final
    if not needs_decoding and series.dataoffset is not None:
        return RawFile(path, series.dataoffset, series.shape, series.dtype.newbyteorder(file.byteorder)).checked()
    last = series[tiff_scenes.page_numbers(series, scene)[-1]]
    if last is None or max(np.add(last.dataoffsets, last.databytecounts)) > last.parent.filehandle.size:
        raise InputError(f"{path} is cut short: its last image lies past the end of the file.")
    return Reopened(_open_series, path, ignore_shapes, scene, shape=series.shape, dtype=series.dtype)


def _has_alpha(series: tifffile.TiffPageSeries) -> bool:
    """Whether the last sample is alpha. tifffile also calls any four planes or four floats that it is given RGBA."""
    page = series.keyframe
    alphas = tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA
    is_rgba = page.photometric == tifffile.PHOTOMETRIC.RGB and page.samplesperpixel == 4 and "S" in series.axes
    is_array = series.kind == "shaped" and not (series.axes.endswith("S") and series.dtype.kind == "u")
    return is_rgba and not is_array and any(sample in alphas for sample in page.extrasamples)


def _stack(path: Path, contents: _Contents, scene: Scene) -> Stack:
    series = contents.file.series[scene.series]
    pages = tiff_scenes.page_numbers(series, scene)
    files = tuple(stamp.path for stamp in contents.stamps[scene])
    whole = (
        tiff_sets.source(series, list(pages)) if files else _source(path, contents.file, contents.ignore_shapes, scene)
    )
    stack = Stack(scene.within(whole), assigned_axes(scene.letters.replace("S", "s")), format="tiff", files=files)
    if files and any(series[number] is None for number in pages):
        stack = masks.marked(stack)
    with tiff_sets.reopened(contents.file, series.keyframe.parent):
        stack = tiff_metadata.described(stack, contents.file, scene.series, pages[0])
    # Where GDAL read the file, it has judged the fourth band already.
    samples_are_bands = "C" in stack.axes and "C" not in scene.letters
    if samples_are_bands and _has_alpha(series) and "gdal" not in stack.metadata:
        return masks.with_alpha(stack, ALPHA)
    return stack


def variables(path: Path) -> list[str]:
    with _opened(path) as contents:
        return several_of(contents.scenes)


def members(path: Path) -> list[Path]:
    with _opened(path) as contents:
        return list({stamp.path for stamps in contents.stamps.values() for stamp in stamps})


def read(path: Path, variable: str | None = None) -> Stack:
    if (known := _last_set.get(path)) and variable in known.scenes:
        scene = known.scene(path, variable)
        if all(stamp == Stamp.of(stamp.path) for stamp in known.stamps[scene]):
            return _stack(path, known, scene)
    with _opened(path) as contents:
        return _stack(path, contents, contents.scene(path, variable))
