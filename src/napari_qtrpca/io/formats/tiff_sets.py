"""Data sets of many TIFF files: OME-TIFF with or without a companion file, Micro-Manager and NDTiff."""

import functools
import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io.failures import reading
from napari_qtrpca.io.formats import tiff_scenes
from napari_qtrpca.io.sources import Planes, RawFile

COMPANION_ENDING = ".ome"
_reopening = threading.Lock()


def _beside(path: Path, name: str) -> Path:
    other = path.parent / name
    if not other.is_file():
        raise InputError(f"{path} is part of a data set whose file {name} is missing.")
    return other


def metadata_file(path: Path, file: tifffile.TiffFile) -> Path | None:
    """The other file that describes an OME-TIFF which holds only pixels. Micro-Manager's describe themselves."""
    xml = file.pages.first.description if file.is_ome and not file.is_mmstack else ""
    if "BinaryOnly" not in xml:
        return None
    from napari_qtrpca.io.formats import ome_xml

    pointer = ome_xml.parsed(xml).binary_only
    return _beside(path, pointer.metadata_file) if pointer else None


def is_companion(path: Path) -> bool:
    return path.suffix.lower() == COMPANION_ENDING


def open_companion(path: Path) -> tifffile.TiffFile:
    """The first TIFF file that a companion names, as if it held the companion's XML."""
    from napari_qtrpca.io.formats import ome_xml

    xml = ElementTree.tostring(ElementTree.parse(path).getroot(), "unicode")
    blocks = (block for image in ome_xml.parsed(xml).images for block in image.pixels.tiff_data_blocks)
    name = next((block.uuid.file_name for block in blocks if block.uuid and block.uuid.file_name), None)
    if name is None:
        raise InputError(f"{path} names no TIFF file.")
    return tifffile.TiffFile(_beside(path, name), omexml=xml)


@contextmanager
def reopened(*files: tifffile.TiffFile) -> Iterator[None]:
    """Open those of a set's files that were closed after listing, because tifffile reads tags on first use."""
    with _reopening, ExitStack() as closing:
        for handle in (file.filehandle for file in files):
            if handle.closed:
                handle.open()
                closing.callback(handle.close)
        yield


def is_spread(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> bool:
    """Whether the series needs any file but `file`."""
    # A series that lies wholly in one other file does not count as multi-file.
    return series.is_multifile or series.keyframe.parent is not file or series.kind == "ndtiff"


def files_of(file: tifffile.TiffFile, series: tifffile.TiffPageSeries, numbers: Iterable[int]) -> list[Path]:
    """The files that hold the pages `numbers` of a series, and the index that lists them."""
    names = {page.parent.filehandle.path for number in numbers if (page := series[number]) is not None}
    index = [tiff_scenes.ndtiff_index(file)] if series.kind == "ndtiff" else []
    return [*map(Path, names), *index]


@dataclass(frozen=True)
class _EncodedPage:
    path: Path
    number: int

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        with reading(self.path):
            return tifffile.imread(self.path, key=self.number, selection=region, is_ome=False)


Page = RawFile | _EncodedPage | None


def _located(page: tifffile.TiffPage | tifffile.TiffFrame, series: tifffile.TiffPageSeries) -> Page:
    path = Path(page.parent.filehandle.path)
    ends = np.add(page.dataoffsets, page.databytecounts)
    if ends.max() > page.parent.filehandle.size:
        raise InputError(f"{path} is cut short: an image lies past the end of the file.")
    keyframe = page.keyframe or series.keyframe
    if keyframe.is_final and np.array_equal(ends[:-1], page.dataoffsets[1:]):
        return RawFile(path, page.dataoffsets[0], keyframe.shape, series.dtype.newbyteorder(page.parent.byteorder))
    return _EncodedPage(path, page.index)


def _part(pages: dict[int, Page], grid: tuple[int, ...], index: tuple[int, ...], *region: slice) -> NDArray:
    page = pages[int(np.ravel_multi_index(index, grid)) if grid else 0]
    return np.ma.masked if page is None else page[region]


def source(series: tifffile.TiffPageSeries, numbers: list[int]) -> Planes:
    """A series of which the pages `numbers` can be read, each from its own file. One never taken is masked."""
    grid = next(series.shape[:n] for n in range(series.ndim) if math.prod(series.shape[n:]) == series.keyframe.size)
    found = {number: series[number] for number in numbers}
    pages = {number: None if page is None else _located(page, series) for number, page in found.items()}
    return Planes(functools.partial(_part, pages, grid), series.shape, series.dtype, series.ndim - len(grid))
