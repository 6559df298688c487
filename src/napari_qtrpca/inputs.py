"""Whatever a user passes as data, as a `Stack`."""

from os import PathLike
from typing import Any

import numpy as np

from napari_qtrpca import io
from napari_qtrpca.errors import InputError
from napari_qtrpca.stack import Stack, axes_from_names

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


def _of_layer(layer: Any) -> Stack:
    data = layer.data[0] if layer.multiscale else layer.data
    known = layer.metadata.get(LAYER_STACK)
    if isinstance(known, Stack) and known.shape == tuple(data.shape):
        # The file can be read faster than the layer, but only stands for it while the layer shows it.
        return (
            known.but(name=layer.name)
            if data is known.data
            else known.but(source=data, name=layer.name, files=())
        )
    stack = (
        _of_xarray(data) if hasattr(data, "dims") else _of_array(data, [*layer.axis_labels, *"C" * layer.rgb])
    )
    if "?" in stack.axes and layer.rgb and layer.ndim <= 3:
        stack = stack.but(axes="TYXC"[3 - layer.ndim :])
    return stack.but(name=layer.name)


def as_stack(data: Any, variable: str | None = None) -> Stack:
    """A path, a napari image layer, an xarray or any other array as a stack, whose axes may be unnamed."""
    if isinstance(data, Stack):
        return data
    if isinstance(data, str | PathLike):
        return io.read(data, variable)
    if hasattr(data, "multiscale") and hasattr(data, "rgb"):
        return _of_layer(data)
    return _of_xarray(data) if hasattr(data, "dims") and hasattr(data, "coords") else _of_array(data)
