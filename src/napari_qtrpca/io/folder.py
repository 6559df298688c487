"""A folder of one image a band."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import reading
from napari_qtrpca.io.sources import Planes
from napari_qtrpca.stack import Stack, window


class NoBands(InputError):
    """The folder's files are not the bands of one stack."""


def _band_paths(folder: Path) -> list[Path]:
    """The folder's stacks, less the results of runs on them."""
    return [path for path in reading.stacks_in(folder, deep=False) if not reading.is_result(path)]


def _band_images(folder: Path) -> list[Stack]:
    paths = [path for path in _band_paths(folder) if reading.READERS[path.suffix.lower()] in ("tiff", "pictures")]
    if len(paths) < 2:
        raise NoBands(f"{folder} is no stack: it is not a Zarr store, and has fewer than two TIFF, PNG or JPEG images.")
    images: list[Stack] = []
    damage = None
    for path in paths:
        try:
            images.append(image := reading.read(path))
        except InputError as error:
            damage = error
            continue
        if image.axes != "YX" or image.shape != images[0].shape:
            raise NoBands(f"{path} has the shape {image.shape}, but the bands in a folder are grey images of one size.")
    if damage:
        raise damage if len(images) > 1 else NoBands(str(damage))
    return images


def is_band_folder(folder: Path) -> bool:
    """Whether the folder holds nothing to read but grey images of one size, even if one is damaged."""
    try:
        return len(_band_images(folder)) == len(_band_paths(folder))
    except InputError as error:
        return not isinstance(error, NoBands)


def _plane(images: list[Stack], index: tuple[int, ...], rows: slice, columns: slice) -> NDArray:
    return window(images[index[0]].source, (rows, columns))


def read(path: Path, variable: str | None = None) -> Stack:
    images = _band_images(path)
    source = Planes(
        functools.partial(_plane, images),
        (len(images), *images[0].shape),
        np.result_type(*(image.dtype for image in images)),
    )
    names, files = tuple(image.name for image in images), tuple(image.files[0] for image in images)
    metadata = {key: value for key, value in images[0].metadata.items() if key != "gdal"}
    return images[0].but(
        source=source,
        axes="CYX",
        band_names=names,
        files=files,
        metadata=metadata,
        format="geotiff" if "map" in metadata else "folder",
    )
