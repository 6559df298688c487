"""Whatever a user passes as data, as a `Stack`."""

from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np

from napari_qtrpca import io
from napari_qtrpca.errors import InputError
from napari_qtrpca.io.portable import unit_symbol
from napari_qtrpca.stack import AXES, Stack, axes_from_names

LAYER_STACK = "qtrpca_stack"
"""The key of a layer's metadata under which the plugin keeps the `Stack` that the layer shows."""


def _of_array(array: Any, names: Any = None) -> Stack:
    if not (hasattr(array, "shape") and hasattr(array, "dtype")):
        try:
            array = np.asarray(array)
        except ValueError as error:
            raise InputError(f"The data is not an array: {error}") from None
    return Stack(array, (names and axes_from_names(names)) or "?" * len(array.shape) or "?")


def _of_xarray(array: Any) -> Stack:
    stack = _of_array(array.data, array.dims).but(name=str(array.name or "stack"))
    if (
        "C" in stack.axes
        and (bands := array.dims[stack.axes.index("C")]) in array.coords
        and array[bands].dtype.kind == "f"
    ):
        return stack.but(
            wavelengths=tuple(array[bands].values.tolist()), wavelength_unit=array[bands].attrs.get("units")
        )
    return stack


def _behind_layer(attributes: Mapping[str, Any], path: str | None) -> Stack | None:
    """What the plugin's reader kept with a layer or, for a TIFF that napari opened itself, would have kept."""
    if isinstance(known := attributes.get("metadata", {}).get(LAYER_STACK), Stack):
        return known
    if path and path.lower().endswith((".tif", ".tiff")):
        with suppress(InputError):
            return io.read(path)
    return None


def stack_of_layer(data: Any, attributes: Mapping[str, Any], path: str | None = None) -> Stack:
    """An image layer as a stack, from the data and attributes that napari gives to a writer."""
    data, name = data[0] if attributes.get("multiscale") else data, attributes.get("name", "layer")
    known = _behind_layer(attributes, path)
    if known and known.shape == tuple(data.shape):
        # The file is read faster than the layer, but stands for it only while the layer shows it.
        shown = data is vars(known).get("data")
        known = known.but(name=name) if shown else known.but(source=data, name=name, files=())
        if "?" in known.axes or "map" in known.metadata:
            return known
        # What the user has set on the layer wins over the file.
        placed = placed_like_layer(known, attributes, known.axes)
        return known.but(**{key: getattr(known, key) | getattr(placed, key) for key in ("scale", "position", "units")})
    rgb = bool(attributes.get("rgb"))
    stack = (
        _of_xarray(data) if hasattr(data, "dims") else _of_array(data, [*attributes.get("axis_labels", ()), *"C" * rgb])
    )
    if "?" in stack.axes and rgb and len(data.shape) <= 4:
        stack = stack.but(axes="TYXC"[-len(data.shape) :])
    return placed_like_layer(
        stack.but(name=name, nodata=known.nodata if known else None), attributes, suggested_axes(stack)
    )


def placed_like_layer(stack: Stack, attributes: Mapping[str, Any], axes: str) -> Stack:
    """The stack with a layer's scale, translation and units, whose dimensions are the first of `axes`."""

    def by_axis(key: str, plain: object) -> dict[str, Any]:
        return {axis: value for axis, value in zip(axes, attributes.get(key, ()), strict=False) if value != plain}

    units = {axis: symbol for axis, unit in by_axis("units", None).items() if (symbol := unit_symbol(str(unit)))}
    scale = dict.fromkeys(units, 1.0) | {axis: float(step) for axis, step in by_axis("scale", 1).items()}
    return stack.but(
        scale=scale, position={axis: float(at) for axis, at in by_axis("translate", 0).items()}, units=units
    )


def suggested_axes(stack: Stack) -> str:
    """The stack's own axes or else the likeliest, for a place where the user can see and change them."""
    try:
        return stack.named().axes
    except InputError:
        return {1: "C", 3: "YXC", 4: "TCYX"}.get(len(stack.shape), AXES[-len(stack.shape) :])


def layer_attributes(layer: Any) -> dict[str, Any]:
    return {
        key: getattr(layer, key)
        for key in ("name", "multiscale", "rgb", "metadata", "axis_labels", "scale", "translate", "units")
    }


def as_stack(data: Any, variable: str | None = None) -> Stack:
    """A path, a napari image layer, an xarray or any other array as a stack, whose axes may be unnamed."""
    if isinstance(data, Stack):
        return data
    if isinstance(data, str | PathLike):
        return io.read(data, variable)
    if hasattr(data, "multiscale") and hasattr(data, "rgb"):
        return stack_of_layer(data.data, layer_attributes(data), data.source.path)
    return _of_xarray(data) if hasattr(data, "dims") and hasattr(data, "coords") else _of_array(data)
