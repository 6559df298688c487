"""Zeiss CZI, through the pylibCZIrw package. It lays a scene's tiles side by side, at their places on the stage."""

import functools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from pylibCZIrw import czi

from napari_qtrpca.errors import InputError
from napari_qtrpca.io.sources import Planes, Reopened
from napari_qtrpca.io.variables import Scene, choose_scene, scenes_in, several_of
from napari_qtrpca.stack import Stack

TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
COLOURS = 3


def _is_colour(file: czi.CziReader) -> bool:
    return any(kind.startswith("Bgr") for kind in file.pixel_types.values())


def _boxes(file: czi.CziReader) -> dict[int, czi.Rectangle]:
    """The area of each scene. A file with no scenes has one area, numbered 0."""
    return file.scenes_bounding_rectangle_no_pyramid or {0: file.total_bounding_rectangle_no_pyramid}


def _plane_sizes(path: Path, file: czi.CziReader) -> dict[str, int]:
    """The lengths of T, Z and C, where they are above 1. The colours of a colour camera are C."""
    sizes = {axis: stop - start for axis, (start, stop) in file.total_bounding_box.items() if axis not in "XY"}
    readable = "TZ" if _is_colour(file) else "TZC"
    if others := [axis for axis, size in sizes.items() if size > 1 and axis not in readable]:
        raise InputError(f"{path} also varies along {', '.join(others)}. Export one of those from ZEN.")
    if _is_colour(file):
        sizes["C"] = COLOURS
    return {axis: sizes[axis] for axis in "TZC" if sizes.get(axis, 1) > 1}


def _scenes(path: Path, file: czi.CziReader) -> dict[str, Scene]:
    sizes = _plane_sizes(path, file)
    scenes: dict[str, Scene] = {}
    for number, box in _boxes(file).items():
        scenes |= scenes_in(number, "".join(sizes) + "YX", (*sizes.values(), box.h, box.w), position_letters="")
    return scenes


def _plane(
    file: czi.CziReader,
    scene: int | None,
    box: czi.Rectangle,
    axes: str,
    index: tuple[int, ...],
    rows: slice,
    columns: slice,
) -> NDArray:
    place = {axis: file.total_bounding_box[axis][0] + at for axis, at in zip(axes, index, strict=True)}
    # The file's order is blue, green, red.
    sample = COLOURS - 1 - place.pop("C") if _is_colour(file) else 0
    region = box.x + columns.start, box.y + rows.start, columns.stop - columns.start, rows.stop - rows.start
    return file.read(roi=region, plane=place, scene=scene)[..., sample]


def _open(path: Path, scene: Scene, dtype: np.dtype) -> Planes:
    file = czi.CziReader(str(path))
    number = scene.series if file.scenes_bounding_rectangle_no_pyramid else None
    plane = functools.partial(_plane, file, number, _boxes(file)[scene.series], scene.letters.removesuffix("YX"))
    return Planes(plane, scene.shape, dtype)


def variables(path: Path) -> list[str]:
    with czi.open_czi(str(path)) as file:
        return several_of(_scenes(path, file))


def read(path: Path, variable: str | None = None) -> Stack:
    with czi.open_czi(str(path)) as file:
        scene = choose_scene(path, _scenes(path, file), variable)
        dtype = np.result_type(*(TYPES[kind] for kind in file.pixel_types.values()))
        metadata = ElementTree.fromstring(file.raw_metadata)
    distances = metadata.iterfind(".//Scaling/Items/Distance")
    micrometres = {each.get("Id", ""): float(each.findtext("Value") or 0) * 1e6 for each in distances}
    scale = {axis: step for axis, step in micrometres.items() if step > 0 and axis in scene.letters}
    channels = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    emission = tuple(float(text) for channel in channels if (text := channel.findtext("EmissionWavelength")))
    return Stack(
        Reopened(_open, path, scene, dtype, shape=scene.shape, dtype=dtype),
        scene.letters,
        wavelengths=emission,
        wavelength_unit="nm" if emission else None,
        band_names=tuple(channel.get("Name", "") for channel in channels),
        scale=scale,
        units=dict.fromkeys(scale, "µm"),
    )
