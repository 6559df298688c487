"""Reading TIFF: plain, OME, ImageJ, Geo and Zeiss LSM."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import geotiff, portable
from napari_qtrpca.io.sources import RawFile, Reopened, choose
from napari_qtrpca.stack import Stack, assigned_axes

DECODED_WHOLE = 1 << 27
_DAMAGE = re.compile(
    "corrupt|invalid (page |value )?offset|missing|failed to read|cannot read|does not match", re.IGNORECASE
)


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    """tifffile only logs that pages are missing, and goes on with fewer or with zeros."""
    complaints, thread = [], threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and _DAMAGE.search(record.getMessage()):
            complaints.append(record.getMessage().rpartition("> ")[2])
        return record.thread != thread

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if complaints:
        raise InputError(f"{path} is cut short or damaged: {complaints[0]}.")


def _open(path: Path, shaped: bool, number: int) -> Any:
    file = tifffile.TiffFile(path, is_shaped=None if shaped else False)
    series = file.series[number]
    if series.nbytes <= DECODED_WHOLE:
        with file:
            return series.asarray()
    import zarr

    return zarr.open(series.aszarr(level=0), mode="r")


def _source(path: Path, file: tifffile.TiffFile, number: int, shaped: bool) -> Any:
    series = file.series[number]
    if (
        series.dataoffset is not None
        and not series.is_multifile
        and series.transform is None
        and series.keyframe.is_final
    ):
        return RawFile(path, series.dataoffset, series.shape, series.dtype.newbyteorder(file.byteorder)).checked()
    last = series[-1]
    if last is None or max(np.add(last.dataoffsets, last.databytecounts)) > last.parent.filehandle.size:
        raise InputError(f"{path} is cut short: its last image lies past the end of the file.")
    return Reopened(_open, path, shaped, number, shape=series.shape, dtype=series.dtype)


def _with_ome(stack: Stack, xml: str, number: int) -> Stack:
    image = ElementTree.fromstring(xml).findall("{*}Image")[number]
    [pixels] = image.findall("{*}Pixels")
    channels, plane = (
        pixels.findall("{*}Channel"),
        next(iter(pixels.findall("{*}Plane")), ElementTree.Element("Plane")),
    )
    scale, units, position = {}, {}, {}
    for axis, key in {
        "X": "PhysicalSizeX",
        "Y": "PhysicalSizeY",
        "Z": "PhysicalSizeZ",
        "T": "TimeIncrement",
    }.items():
        if float(pixels.get(key, 0)) > 0:
            scale[axis], units[axis] = (
                float(pixels.attrib[key]),
                pixels.get(f"{key}Unit", "s" if axis == "T" else "µm"),
            )
            if f"Position{axis}" in plane.attrib and portable.converted(1, units[axis], "m"):
                unit = plane.get(f"Position{axis}Unit", units[axis])
                position[axis] = (
                    portable.converted(
                        float(plane.attrib[f"Position{axis}"]), unit, portable.unit_symbol(units[axis]) or ""
                    )
                    or 0.0
                )
    emission = [
        float(channel.attrib["EmissionWavelength"]) for channel in channels if "EmissionWavelength" in channel.attrib
    ]
    stack = stack.but(
        format="ome-tiff",
        scale=scale,
        units=units,
        position=position,
        band_names=tuple(channel.attrib["Name"] for channel in channels if "Name" in channel.attrib),
        wavelengths=tuple(emission),
        wavelength_unit=channels[0].get("EmissionWavelengthUnit", "nm") if emission else None,
    )
    return portable.unpacked(stack, image.findtext("{*}Description"))


def _with_imagej(stack: Stack, fields: dict[str, Any], page: tifffile.TiffPage) -> Stack:
    unit, (across, down) = portable.unit_symbol(fields.get("unit")), page.resolution
    steps = {
        "X": unit and across and 1 / across,
        "Y": unit and down and 1 / down,
        "Z": fields.get("spacing"),
        "T": fields.get("finterval"),
    }
    scale = {axis: float(step) for axis, step in steps.items() if step and axis in stack.axes}
    names = {
        axis: portable.unit_symbol(fields.get(f"{axis.lower()}unit")) or ("s" if axis == "T" else unit)
        for axis in scale
    }
    labels = fields.get("Labels", ())
    stack = stack.but(
        format="imagej",
        scale=scale,
        units={axis: name for axis, name in names.items() if name},
        position={
            axis: -fields[key] * step for axis, step in scale.items() if (key := f"{axis.lower()}origin") in fields
        },
        band_names=tuple(labels[: stack.sizes["C"]]) if isinstance(labels, list) else None,
    )
    return portable.unpacked(stack, fields.get("Info"))


def _with_lsm(stack: Stack, fields: dict[str, Any]) -> Stack:
    steps = {axis: fields.get(f"VoxelSize{axis}", 0) * 1e6 for axis in "ZYX"} | {"T": fields.get("TimeIntervall", 0)}
    scale = {axis: step for axis, step in steps.items() if step > 0 and axis in stack.axes}
    edges = np.reshape(fields.get("ChannelWavelength", ()), (-1, 2))
    return stack.but(
        format="lsm",
        scale=scale,
        units={axis: "s" if axis == "T" else "µm" for axis in scale},
        wavelengths=tuple((edges.mean(axis=1) * 1e9).round(4).tolist()) if edges.all() else None,
        wavelength_unit="nm" if edges.size and edges.all() else None,
        band_names=tuple(fields.get("ChannelColors", {}).get("ColorNames", ())),
    )


def read(path: Path, variable: str | None = None, shaped: bool = True) -> Stack:
    with _undamaged(path), tifffile.TiffFile(path, is_shaped=None if shaped else False) as file:
        shapes = {
            str(number): series.shape for number, series in enumerate(file.series) if not series.keyframe.is_reduced
        }
        if (
            shaped
            and file.is_shaped
            and len(shapes) > 1
            and len(set(shapes.values())) == 1
            and len(file.pages) == len(shapes)
        ):
            # Pages that were appended one by one each claim to be a whole array.
            return read(path, variable, shaped=False)
        number = int(next(iter(shapes)) if len(shapes) == 1 else choose(path, shapes, variable))
        series = file.series[number]
        parts = {Path(page.parent.filehandle.path) for page in series if page} if series.is_multifile else set()
        stack = Stack(
            _source(path, file, number, shaped),
            assigned_axes(series.axes.replace("S", "s")),
            files=tuple({path, *parts}),
        )
        if series.kind == "ome":
            return _with_ome(stack, file.ome_metadata or "", number)
        if file.is_lsm:
            return _with_lsm(stack, file.lsm_metadata or {})
        if file.is_imagej:
            return _with_imagej(stack, file.imagej_metadata or {}, series.keyframe)
        held = file.shaped_metadata[number] if series.kind == "shaped" and file.shaped_metadata else None
        return portable.unpacked(geotiff.described(stack, series.keyframe), held)
