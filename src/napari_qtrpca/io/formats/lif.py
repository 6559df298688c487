"""Leica LIF, through the liffile package."""

from pathlib import Path

import liffile
from numpy.typing import NDArray

from napari_qtrpca.io.sources import Reopened
from napari_qtrpca.io.variables import Scene, choose_scene, scenes_in, several_of
from napari_qtrpca.stack import Stack, assigned_axes

SPECTRAL = "λΛ"  # emission and excitation
POSITION_LETTERS = "MA"
"""liffile's tiles or stage positions, and its angles of view. N, Q and L are slices and loops of one field."""
_LETTERS = {**dict.fromkeys(SPECTRAL, "E"), "S": "s"}


def _open(path: Path, number: int) -> NDArray:
    with liffile.LifFile(path) as file:
        return file.images[number].asarray(out="memmap")


def _scenes(file: liffile.LifFile) -> dict[str, Scene]:
    scenes: dict[str, Scene] = {}
    for number, image in enumerate(file.images):
        if image.is_flim:
            continue
        letters = "".join(_LETTERS.get(dimension, dimension[0]) for dimension in image.dims)
        scenes |= scenes_in(number, letters, image.shape, POSITION_LETTERS, name=image.path)
    return scenes


def _scale(image: liffile.LifImageABC) -> dict[str, float]:
    """The steps in micrometres and seconds. The file's coordinates are in metres and seconds."""
    scale = {}
    for axis in "TZYX":
        coordinates = image.coords.get(axis)
        if coordinates is not None and len(coordinates) > 1 and coordinates[1] != coordinates[0]:
            first, second = coordinates[:2] * (1 if axis == "T" else 1e6)
            scale[axis] = abs(float(second - first))
    return scale


def _nanometres(image: liffile.LifImageABC) -> tuple[float, ...] | None:
    """The wavelengths of a scan, unless several detectors take the axis C."""
    scans = [image.coords[dimension] for dimension in SPECTRAL if dimension in image.coords]
    return tuple((scans[0] * 1e9).round(4).tolist()) if scans and "C" not in image.dims else None


def variables(path: Path) -> list[str]:
    with liffile.LifFile(path) as file:
        return several_of(_scenes(file))


def read(path: Path, variable: str | None = None) -> Stack:
    with liffile.LifFile(path) as file:
        scene = choose_scene(path, _scenes(file), variable)
        image = file.images[scene.series]
        scale = _scale(image)
        wavelengths = _nanometres(image)
        return Stack(
            scene.within(Reopened(_open, path, scene.series, shape=image.shape, dtype=image.dtype)),
            assigned_axes(scene.letters),
            scale=scale,
            units={axis: "s" if axis == "T" else "µm" for axis in scale},
            wavelengths=wavelengths,
            wavelength_unit="nm" if wavelengths else None,
        )
