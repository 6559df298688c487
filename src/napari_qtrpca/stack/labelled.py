"""A stack as an xarray, for `Recovery.to_xarray` and for netCDF. `io/conventions.py` is the way back."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray

from napari_qtrpca.errors import InputError
from napari_qtrpca.stack.arrays import Array
from napari_qtrpca.stack.axes import is_spectral_quantity, letter_of
from napari_qtrpca.stack.origin import (
    BAND_COORDINATES,
    DIMENSIONS,
    GEO_TRANSFORM,
    GOOD_BANDS,
    ORIGIN,
    Coordinate,
    Origin,
    along_one_band,
)
from napari_qtrpca.stack.stack import Stack

GRID_MAPPING = "spatial_ref"


def _spectral_name(stack: Stack) -> str:
    name = re.sub(r"\W+", "_", (stack.spectral_name or "").lower()).strip("_") or "wavelength"
    # A decay's "time" must not be read back as a series of frames.
    return name if letter_of(name) == "C" else f"{name}_bin"


def _dimensions(stack: Stack, origin: Origin) -> dict[str, str]:
    """Each axis's name: the one that it came with, or else the usual one."""
    own = zip(origin.axes, origin.dims, origin.shape, strict=True)
    kept = {axis: name for axis, name, size in own if name and axis in stack.axes and size == stack.sizes[axis]}
    usual = DIMENSIONS | ({"C": _spectral_name(stack)} if stack.wavelengths else {})
    usual = {axis: f"{name}_" if name in kept.values() else name for axis, name in usual.items()}
    return {axis: kept.get(axis, usual[axis]) for axis in stack.axes}


def _text_attributes(**attributes: str | None) -> dict[str, str]:
    return {key: text for key, text in attributes.items() if text}


def _along_bands(stack: Stack, dimension: str, known: dict[str, Coordinate]) -> dict[str, Coordinate]:
    """What the stack says of its bands, less what the `known` coordinates say already."""
    along = {name: each for name, each in known.items() if each.dims == (dimension,)}
    fields: dict[str, tuple[Any, dict[str, str]]] = {
        name: (getattr(stack, field), {}) for field, name in BAND_COORDINATES.items()
    }
    if stack.bad_bands:
        fields[GOOD_BANDS] = [np.uint8(band not in stack.bad_bands) for band in range(stack.sizes["C"])], {}
    spectral = next(filter(is_spectral_quantity, along), dimension)
    fields[spectral] = stack.wavelengths, _text_attributes(units=stack.wavelength_unit, long_name=stack.spectral_name)
    return {
        name: Coordinate((dimension,), np.array(values), attrs)
        for name, (values, attrs) in fields.items()
        if values and not any(each.values.tolist() == list(values) for each in along.values())
    }


def _of_only_band(stack: Stack, known: dict[str, Coordinate]) -> dict[str, Coordinate]:
    """What an image with no axis C says of its band, as scalar coordinates."""
    dimension = _spectral_name(stack)
    along = _along_bands(stack, dimension, along_one_band(known, dimension))
    return {name: Coordinate((), each.values.reshape(()), each.attrs) for name, each in along.items()}


def _along(stack: Stack, axis: str, dimension: str, coordinates: dict[str, Coordinate]) -> dict[str, Coordinate]:
    """The places along an axis other than C. Known `coordinates` stay, unless the stack has been given others."""
    found = {}
    known = coordinates.get(dimension)
    spacings = [each.spacing() for name, each in coordinates.items() if known and each.dims == (name,)]
    step, first = stack.scale.get(axis), stack.position.get(axis)
    if (step, first) not in ((None, None), *spacings):
        places = (first or 0.0) + (step or 1.0) * np.arange(stack.sizes[axis])
        found[dimension] = Coordinate((dimension,), places, _text_attributes(units=stack.units.get(axis)))
    labels = stack.labels.get(axis, ())
    if len(labels) == stack.sizes[axis] and not (known and known.values.tolist() == list(labels)):
        found[f"{dimension}_label" if found or known else dimension] = Coordinate((dimension,), np.array(labels), {})
    return found


def _transform_text(transform: Sequence[float]) -> dict[str, str]:
    return {GEO_TRANSFORM: " ".join(str(float(term)) for term in transform)}


def _centres(stack: Stack, transform: Sequence[float], dimensions: dict[str, str]) -> dict[str, Coordinate]:
    """The pixels' centres on the map, unless the raster is rotated."""
    east, width, east_by_row, north, north_by_column, height = transform
    return {
        name: Coordinate((name,), edge + step * (np.arange(stack.sizes[axis]) + 0.5), {"axis": axis})
        for axis, edge, step in (("X", east, width), ("Y", north, height))
        if (name := dimensions.get(axis)) and not (east_by_row or north_by_column)
    }


def _on_own_map(stack: Stack, origin: Origin, dimensions: dict[str, str]) -> dict[str, Coordinate]:
    """The coordinates that a part of an array with its own grid mapping needs anew."""
    sizes = dict(zip(origin.axes, origin.shape, strict=True))
    if all(stack.sizes[axis] == sizes.get(axis) for axis in "YX"):
        return {}
    place = stack.metadata["map"]
    name = origin.attrs["grid_mapping"]
    found = {
        name: origin.coordinates[name]._replace(attrs={**place.grid_mapping.system, **_transform_text(place.transform)})
    }
    for name, centres in _centres(stack, place.transform, dimensions).items():
        own = place.grid_mapping.x if centres.attrs["axis"] == "X" else place.grid_mapping.y
        found[name] = centres._replace(attrs={**own, **centres.attrs})
    return found


def _on_map(stack: Stack, origin: Origin, dimensions: dict[str, str]) -> dict[str, Coordinate]:
    """The pixels' centres, and the coordinate system as GDAL and rioxarray keep it."""
    place = stack.metadata.get("map")
    if not (place and place.transform):
        return {}
    if place.grid_mapping:
        return _on_own_map(stack, origin, dimensions)
    with suppress(InputError):  # without GDAL, the centres are still known
        place = place.with_wkt() or place
    system = _text_attributes(crs_wkt=place.wkt) | _transform_text(place.transform)
    return {GRID_MAPPING: Coordinate((), np.array(0), system), **_centres(stack, place.transform, dimensions)}


def labelled(values: Array, stack: Stack) -> xarray.DataArray:
    """Values of the stack's shape, with its names, coordinates and unit. Nothing is scaled or masked."""
    origin: Origin = stack.metadata.get(ORIGIN) or Origin("", (), "", (), {}, {})
    dimensions = _dimensions(stack, origin)
    sizes = {name: stack.sizes[axis] for axis, name in dimensions.items()}
    coordinates = {
        name: each for name, each in origin.coordinates.items() if each.values.shape == tuple(map(sizes.get, each.dims))
    }
    for axis, name in dimensions.items():
        if axis == "C":
            coordinates |= _along_bands(stack, name, coordinates)
        elif axis not in "YX" or "map" not in stack.metadata:
            coordinates |= _along(stack, axis, name, coordinates)
    if "C" not in dimensions:
        coordinates |= _of_only_band(stack, coordinates)
    on_map = _on_map(stack, origin, dimensions)
    coordinates |= on_map
    grid_mapping = GRID_MAPPING if GRID_MAPPING in on_map else None
    attributes = {**origin.attrs, **_text_attributes(units=stack.value_unit, grid_mapping=grid_mapping)}
    copies = {name: (dims, places.copy(), dict(attrs)) for name, (dims, places, attrs) in coordinates.items()}
    array = xarray.DataArray(values, copies, list(dimensions.values()), attrs=attributes)
    array.name = origin.name or "data"
    return array
