"""Zeiss CZI, through the pylibCZIrw package."""

import functools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from pylibCZIrw import czi

from napari_qtrpca.errors import InputError
from napari_qtrpca.io.sources import Planes, Reopened, choose
from napari_qtrpca.stack import Stack

TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}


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
    colour = file.pixel_types[0].startswith("Bgr")
    sample = 2 - place.pop("C") if colour else 0
    region = box.x + columns.start, box.y + rows.start, columns.stop - columns.start, rows.stop - rows.start
    return file.read(roi=region, plane=place, scene=scene)[..., sample]


def _open(
    path: Path, scene: int | None, box: tuple[int, ...], axes: str, shape: tuple[int, ...], dtype: np.dtype
) -> Planes:
    return Planes(functools.partial(_plane, czi.CziReader(str(path)), scene, czi.Rectangle(*box), axes), shape, dtype)


def read(path: Path, variable: str | None = None) -> Stack:
    with czi.open_czi(str(path)) as file:
        boxes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        sizes = {axis: stop - start for axis, (start, stop) in file.total_bounding_box.items() if axis not in "XY"}
        kinds, metadata = set(file.pixel_types.values()), ElementTree.fromstring(file.raw_metadata)
    colour = any(kind.startswith("Bgr") for kind in kinds)
    if others := [axis for axis, size in sizes.items() if size > 1 and (axis not in "TZC" or (colour and axis == "C"))]:
        raise InputError(f"{path} also varies along {', '.join(others)}. Export one of those from ZEN.")
    sizes = {axis: size for axis in "TZC" if (size := 3 if colour and axis == "C" else sizes.get(axis, 1)) > 1}
    scenes = {str(scene or 0): scene for scene in boxes}
    shapes = {name: (*sizes.values(), boxes[scene].h, boxes[scene].w) for name, scene in scenes.items()}
    name, dtype, axes = (
        choose(path, shapes, variable),
        np.result_type(*(TYPES[kind] for kind in kinds)),
        "".join(sizes),
    )
    arguments = scenes[name], tuple(boxes[scenes[name]]), axes, shapes[name], dtype
    steps = {
        each.get("Id", ""): float(each.findtext("Value") or 0) * 1e6
        for each in metadata.iterfind(".//Scaling/Items/Distance")
    }
    scale = {axis: step for axis, step in steps.items() if step > 0 and axis in axes + "YX"}
    channels = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    emission = tuple(float(text) for channel in channels if (text := channel.findtext("EmissionWavelength")))
    return Stack(
        Reopened(_open, path, *arguments, shape=shapes[name], dtype=dtype),
        axes + "YX",
        wavelengths=emission,
        wavelength_unit="nm" if emission else None,
        band_names=tuple(channel.get("Name", "") for channel in channels),
        scale=scale,
        units=dict.fromkeys(scale, "µm"),
    )
