"""Reading TIFF: plain, OME, ImageJ, Geo, Zeiss LSM and Micro-Manager."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile

from napari_qtrpca.errors import InputError
from napari_qtrpca.io.formats import tiff_metadata, tiff_scenes
from napari_qtrpca.io.sources import RawFile, Reopened
from napari_qtrpca.io.variables import Scene, choose_scene, several_of
from napari_qtrpca.stack import Sliceable, Stack, assigned_axes

DECODED_WHOLE = 1 << 27
"""A series of at most this many bytes is decoded once and kept, which is faster than a chunk at a time."""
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


@contextmanager
def _opened(path: Path) -> Iterator[tuple[tifffile.TiffFile, bool]]:
    """The open file, and whether the shapes that its pages claim had to be ignored."""
    with _undamaged(path):
        with _open_file(path, ignore_shapes=False) as file:
            if not _has_appended_pages(file):
                yield file, False
                return
        with _open_file(path, ignore_shapes=True) as file:
            yield file, True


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
    if not (series.is_multifile or needs_decoding) and series.dataoffset is not None:
        return RawFile(path, series.dataoffset, series.shape, series.dtype.newbyteorder(file.byteorder)).checked()
    last = series[tiff_scenes.page_numbers(series, scene)[-1]]
    if last is None or max(np.add(last.dataoffsets, last.databytecounts)) > last.parent.filehandle.size:
        raise InputError(f"{path} is cut short: its last image lies past the end of the file.")
    return Reopened(_open_series, path, ignore_shapes, scene, shape=series.shape, dtype=series.dtype)


def _files(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> tuple[Path, ...]:
    """The files that hold the series' pages, and the index that lists them."""
    # A series that lies wholly in one other file does not count as multi-file.
    elsewhere = series.is_multifile or series.keyframe.parent is not file
    names = {page.parent.filehandle.path for page in series if page is not None} if elsewhere else set()
    index = [tiff_scenes.ndtiff_index(file)] if series.kind == "ndtiff" else []
    return *map(Path, names), *index


def variables(path: Path) -> list[str]:
    with _opened(path) as (file, _):
        return several_of(tiff_scenes.scenes_of(file))


def read(path: Path, variable: str | None = None) -> Stack:
    with _opened(path) as (file, ignore_shapes):
        scenes = tiff_scenes.scenes_of(file)
        scene = next(iter(scenes.values())) if len(scenes) == 1 else choose_scene(path, scenes, variable)
        stack = Stack(
            scene.within(_source(path, file, ignore_shapes, scene)),
            assigned_axes(scene.letters.replace("S", "s")),
            format="tiff",
            files=_files(file, file.series[scene.series]),
        )
        first_page = tiff_scenes.page_numbers(file.series[scene.series], scene)[0]
        return tiff_metadata.described(stack, file, scene.series, first_page)
