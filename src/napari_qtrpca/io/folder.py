"""A folder of one image a band."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import reading
from napari_qtrpca.io.sources import Planes
from napari_qtrpca.stack import Stack, window


def _band_images(folder: Path) -> list[Stack]:
    paths = [
        path
        for path in reading.stacks_in(folder, deep=False)
        if reading.READERS.get(path.suffix.lower()) in ("tiff", "pictures")
    ]
    if len(paths) < 2:
        raise InputError(
            f"{folder} is no stack: it is not a Zarr store, and has fewer than two TIFF, PNG or JPEG images."
        )
    images: list[Stack] = []
    for path in paths:
        images.append(image := reading.read(path))
        if image.axes != "YX" or image.shape != images[0].shape:
            raise InputError(
                f"{path} has the shape {image.shape}, but each band in a folder "
                f"must be one grey image like {paths[0].name}."
            )
    return images


def is_band_folder(folder: Path) -> bool:
    """Whether the folder holds nothing to read but grey images of one size."""
    try:
        return len(_band_images(folder)) == len(reading.stacks_in(folder, deep=False))
    except InputError:
        return False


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
