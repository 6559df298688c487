"""A folder of one image a band."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError, SeveralArrays
from napari_qtrpca.io import formats, maps
from napari_qtrpca.io.names import is_result, stem_of, visible_in
from napari_qtrpca.io.opening import open_as
from napari_qtrpca.io.sources import Planes
from napari_qtrpca.stack import Stack, window


class NoBands(InputError):
    """The folder's files are not the bands of one stack."""


def _readable_files(folder: Path) -> dict[Path, formats.Format]:
    """The files of a known format in natural order, less the results of runs on them."""
    records = {path: formats.by_ending(path) for path in visible_in(folder) if not path.is_dir()}
    return {path: record for path, record in records.items() if record and not is_result(path)}


def _band_images(folder: Path) -> list[Stack]:
    files = {path: record for path, record in _readable_files(folder).items() if record.band_image}
    if len(files) < 2:
        raise NoBands(f"{folder} is no stack: it is not a Zarr store, and has fewer than two TIFF, PNG or JPEG images.")
    images: list[Stack] = []
    damage = None
    for path, record in files.items():
        try:
            image = open_as(record, path)
        except SeveralArrays as error:
            raise NoBands(f"{path} holds several images, but each band in a folder is one.") from error
        except InputError as error:
            damage = error
            continue
        images.append(image)
        if image.axes != "YX" or image.shape != images[0].shape:
            raise NoBands(f"{path} has the shape {image.shape}, but the bands in a folder are grey images of one size.")
    if damage:
        raise damage if len(images) > 1 else NoBands(str(damage))
    return images


def is_band_folder(folder: Path) -> bool:
    """Whether the folder holds nothing to read but grey images of one size, even if one is damaged."""
    try:
        return len(_band_images(folder)) == len(_readable_files(folder))
    except InputError as error:
        return not isinstance(error, NoBands)


def _plane(images: list[Stack], index: tuple[int, ...], rows: slice, columns: slice) -> NDArray:
    return window(images[index[0]].source, (rows, columns))


def read(folder: Path) -> Stack:
    """The folder's images as a CYX stack, with the first one's geometry. Raises `NoBands` if they are not one."""
    images = _band_images(folder)
    first = images[0]
    dtype = np.result_type(*(image.dtype for image in images))
    return first.but(
        source=Planes(functools.partial(_plane, images), (len(images), *first.shape), dtype),
        axes="CYX",
        name=stem_of(folder),
        wavelengths=None,
        band_names=tuple(image.name for image in images),
        files=tuple(dict.fromkeys(file for image in images for file in image.files)),
        metadata={key: value for key, value in first.metadata.items() if key != "gdal"},
        format=first.format if maps.is_placed(first) else "folder",
    )
