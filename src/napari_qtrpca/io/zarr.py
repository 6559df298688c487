"""Zarr 2 and 3, and OME-Zarr 0.4 and 0.5."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_qtrpca.io import portable
from napari_qtrpca.io.sources import Reopened, choose
from napari_qtrpca.stack import Stack, axes_from_names

CHUNK_SIDE = 1024
_KINDS = {"T": "time", "C": "channel"}
_UNITS = {
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
    "s": "second",
    "ms": "millisecond",
    "min": "minute",
    "h": "hour",
}


def _open(path: Path, name: str) -> zarr.Array:
    return zarr.open_array(path / name, mode="r")


def _ome(node: zarr.Group | zarr.Array) -> dict[str, Any]:
    """Version 0.5 keeps under "ome" what 0.4 keeps at the top."""
    attributes: dict[str, Any] = dict(node.attrs)
    return attributes.get("ome", attributes)


def _images(node: Any) -> Iterator[tuple[zarr.Group | zarr.Array, zarr.Array]]:
    """Each image and its finest array. The other levels of a pyramid, and its labels, are no images."""
    if isinstance(node, zarr.Array):
        yield node, node
    elif "multiscales" in _ome(node):
        yield node, node[_ome(node)["multiscales"][0]["datasets"][0]["path"]]
    else:
        for _, member in sorted([*node.groups(), *node.arrays()], key=lambda pair: pair[0]):
            yield from _images(member)


def _with_ome(stack: Stack, fields: dict[str, Any]) -> Stack:
    pyramid = fields["multiscales"][0]
    listed = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
    axes = axes_from_names(axis["type"] if axis.get("type") in _KINDS.values() else axis["name"] for axis in listed)
    if not axes:
        return stack
    scale, position = np.ones(len(axes)), np.zeros(len(axes))
    for step in (
        *pyramid["datasets"][0].get("coordinateTransformations", ()),
        *pyramid.get("coordinateTransformations", ()),
    ):
        scale, position = (
            scale * step.get("scale", 1),
            position * step.get("scale", 1) + step.get("translation", 0),
        )
    symbols = {name: symbol for symbol, name in _UNITS.items()}
    units = {
        letter: symbols.get(axis["unit"], axis["unit"])
        for letter, axis in zip(axes, listed, strict=True)
        if axis.get("unit")
    }
    return stack.but(
        axes=axes,
        scale={axis: float(step) for axis, step in zip(axes, scale, strict=True) if step != 1 or axis in units},
        position={axis: float(at) for axis, at in zip(axes, position, strict=True) if at},
        units=units,
        band_names=tuple(
            channel["label"] for channel in fields.get("omero", {}).get("channels", ()) if "label" in channel
        ),
    )


def _no_data(array: zarr.Array) -> float | None:
    """xarray's marker: an attribute in Zarr 3, where a float is in base64, and the fill value in Zarr 2."""
    marker: Any = array.attrs.get("_FillValue", array.fill_value if "_ARRAY_DIMENSIONS" in array.attrs else None)
    if isinstance(marker, str):
        return float(np.frombuffer(base64.b64decode(marker), "<f8")[0])
    return None if marker is None else float(marker)


def read(path: Path, variable: str | None = None) -> Stack:
    images = {node.path: (node, array) for node, array in _images(zarr.open(path, mode="r"))}
    node, array = images[
        "" if "" in images else choose(path, {name: array.shape for name, (_, array) in images.items()}, variable)
    ]
    names: Any = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    source = Reopened(_open, path, array.path, shape=array.shape, dtype=array.dtype)
    stack = Stack(source, (names and axes_from_names(names)) or "?" * array.ndim, nodata=_no_data(array))
    return portable.unpacked(stack if node is array else _with_ome(stack, _ome(node)), dict(node.attrs))


def allocate(path: Path, stack: Stack) -> zarr.Array:
    names = [axis.lower() for axis in stack.axes]
    axes = [{"name": axis.lower(), "type": _KINDS.get(axis, "space")} for axis in stack.axes]
    for axis, fields in zip(stack.axes, axes, strict=True):
        if axis != "C" and (unit := _UNITS.get(portable.unit_symbol(stack.units.get(axis)) or "")):
            fields["unit"] = unit
    steps = [
        {"type": "scale", "scale": [stack.scale.get(axis, 1.0) for axis in stack.axes]},
        {"type": "translation", "translation": [stack.position.get(axis, 0.0) for axis in stack.axes]},
    ]
    pyramid = {
        "name": stack.name,
        "axes": axes,
        "datasets": [{"path": "0", "coordinateTransformations": steps}],
    }
    group = zarr.create_group(
        path,
        zarr_format=3,
        attributes={"ome": {"version": "0.5", "multiscales": [pyramid]}, **portable.packed(stack)},
    )
    # A chunk must lie in one of the blocks that are written, or two workers would share it.
    *_, rows, columns = stack.source.chunksize
    chunks = (1,) * (len(names) - 2) + (rows, min(columns, CHUNK_SIDE))
    return group.create_array("0", shape=stack.shape, dtype=stack.dtype, chunks=chunks, dimension_names=names)
