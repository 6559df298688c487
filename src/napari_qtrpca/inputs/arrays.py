"""Arrays and xarrays as stacks."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Protocol, TypeGuard, cast

import numpy as np

from napari_qtrpca.errors import InputError
from napari_qtrpca.stack import Sliceable, Stack, axes_from_names


class Labelled(Protocol):
    """What is used of an `xarray.DataArray`."""

    dims: tuple[Hashable, ...]
    coords: Mapping[Hashable, "Labelled"]
    name: Hashable
    attrs: Mapping[str, str]
    data: Sliceable


def is_labelled(data: object) -> TypeGuard[Labelled]:
    return hasattr(data, "dims") and hasattr(data, "coords")


def stack_of_array(array: object, names: Iterable[object] = ()) -> Stack:
    """Any array, or nested lists. Its axes are named if each of `names` is a known one."""
    if not (hasattr(array, "shape") and hasattr(array, "dtype")):
        try:
            array = np.asarray(array)
        except ValueError as error:
            raise InputError(f"The data is not an array: {error}") from None
    source = cast(Sliceable, array)
    return Stack(source, axes_from_names(names) or "?" * len(source.shape) or "?")


def stack_of_xarray(array: Labelled) -> Stack:
    """An xarray, with the coordinate along its bands as the wavelengths."""
    stack = stack_of_array(array.data, array.dims).but(name=str(array.name or "stack"))
    if "C" not in stack.axes or (dimension := array.dims[stack.axes.index("C")]) not in array.coords:
        return stack
    bands = array.coords[dimension]
    if bands.data.dtype.kind != "f":
        return stack
    return stack.but(wavelengths=tuple(np.asarray(bands.data).tolist()), wavelength_unit=bands.attrs.get("units"))
