"""A labelled array as a stack, by netCDF's CF conventions. `stack/labelled.py` is the way back.

netCDF, Zarr, HDF5, xarray and HyperSpy all come through here, so it needs none of their libraries.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import grid_mappings
from napari_qtrpca.io.units import unit_symbol
from napari_qtrpca.stack import Sliceable, Stack, axes_from_names, window
from napari_qtrpca.stack.axes import is_spectral_quantity, letter_of
from napari_qtrpca.stack.origin import BAND_COORDINATES, GOOD_BANDS, ORIGIN, Coordinate, Origin, along_one_band

Attributes = Mapping[str, Any]
PACKING = {"gains": "scale_factor", "offsets": "add_offset"}
GAP_MARKERS = "_FillValue", "missing_value"
MOST_COORDINATE_DIMENSIONS = 2
"""Coordinates are read at once, so those that are as large as a cube are left out."""


class Labelled(Protocol):
    """What is used of an `xarray.DataArray`."""

    dims: tuple[Hashable, ...]
    coords: Mapping[Hashable, "Labelled"]
    name: Hashable
    attrs: Attributes
    data: Sliceable


@dataclass(frozen=True)
class _Marked:
    """An array read as `dtype`, and masked wherever it equals one of `markers`."""

    source: Sliceable
    dtype: np.dtype
    markers: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        block = window(self.source, region).astype(self.dtype, copy=False)
        return np.ma.masked_array(block, np.isin(block, self.markers)) if self.markers else block


def _text(attributes: Attributes, key: str) -> str | None:
    value = attributes.get(key)
    return value if isinstance(value, str) and value.strip() else None


def _numbers(attributes: Attributes, key: str) -> NDArray:
    value = attributes.get(key)
    try:
        return np.ravel(np.asarray(() if value is None else value, float))
    except (TypeError, ValueError):
        raise InputError(f"The attribute {key} must be a number, not {value!r}.") from None


def _with_gaps(stack: Stack, attributes: Attributes) -> Stack:
    """The first marker of a gap is the no-data value, and any others are masked."""
    dtype = stack.dtype
    markers = np.concatenate([_numbers(attributes, key) for key in GAP_MARKERS])
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            markers = markers.astype(dtype)
    elif dtype.kind == "i" and str(attributes.get("_Unsigned")).lower() == "true":  # netCDF-3 has no such types
        dtype = np.dtype(f"u{dtype.itemsize}")
        markers = markers % 2.0 ** (8 * dtype.itemsize)
    # NaN is a gap anyway.
    nodata, *others = dict.fromkeys(markers[~np.isnan(markers)].tolist() or markers[:1].tolist() or [None])
    source = _Marked(stack.source, dtype, tuple(others)) if others or dtype != stack.dtype else stack.source
    return stack.but(source=source, nodata=nodata)


def _packing(attributes: Attributes, bands: int) -> dict[str, tuple[float, ...]]:
    fields = {}
    for field, key in PACKING.items():
        values = _numbers(attributes, key)
        if values.size not in (0, 1, bands):
            raise InputError(f"The attribute {key} has {values.size} values, not one, or one for each band.")
        if values.size:
            fields[field] = tuple(np.broadcast_to(values, bands).tolist())
    return fields


def _unpacked(coordinate: Coordinate) -> Coordinate:
    """The coordinate with its true values, and with only such attributes as a file can hold."""
    dims, values, attributes = coordinate
    if values.dtype.kind in "uif":
        gaps = np.isin(values, np.concatenate([_numbers(attributes, key) for key in GAP_MARKERS]))
        if packing := _packing(attributes, 1):
            values = values * packing.get("gains", (1.0,))[0] + packing.get("offsets", (0.0,))[0]
        values = np.where(gaps, np.nan, values) if gaps.any() else values
    elif values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    applied = (*PACKING.values(), *GAP_MARKERS, "bounds")
    plain = str | int | float | np.number | np.ndarray
    attributes = {key: int(value) if isinstance(value, bool) else value for key, value in attributes.items()}
    kept = {key: value for key, value in attributes.items() if key not in applied and isinstance(value, plain)}
    return Coordinate(dims, np.asarray(values), kept)


def _names(coordinate: Coordinate | None) -> tuple[str, ...] | None:
    values = coordinate.values.tolist() if coordinate else []
    return tuple(values) if values and all(isinstance(value, str) for value in values) else None


def describes_bands(name: str) -> bool:
    """Whether a vector of this name along the bands belongs to a cube, even if it is not declared a coordinate."""
    return is_spectral_quantity(name) or name in (*BAND_COORDINATES.values(), GOOD_BANDS)


def _bands(dimension: str, along: Mapping[str, Coordinate]) -> dict[str, Any]:
    """A stack's fields from the coordinates along its bands."""
    numeric = {name: each for name, each in along.items() if each.values.dtype.kind in "uif"}
    fields: dict[str, Any] = {
        "band_names": _names(along.get(BAND_COORDINATES["band_names"])) or _names(along.get(dimension)),
        "colours": _names(along.get(BAND_COORDINATES["colours"])),
    }
    if widths := numeric.get(BAND_COORDINATES["bandwidths"]):
        fields["bandwidths"] = tuple(widths.values.astype(float).tolist())
    if good := numeric.pop(GOOD_BANDS, None):
        fields["bad_bands"] = tuple(np.flatnonzero(good.values == 0).tolist())
    name = next((name for name in (dimension, *numeric) if name in numeric and is_spectral_quantity(name)), dimension)
    if spectral := numeric.get(name):
        unit = unit_symbol(_text(spectral.attrs, "units"))
        is_quantity = is_spectral_quantity(name) or letter_of(name) != "C"
        # Whole numbers along "band" only count the bands.
        if unit or is_spectral_quantity(name) or spectral.values.dtype.kind == "f":
            fields["wavelengths"] = tuple(spectral.values.tolist())
            fields["wavelength_unit"] = unit
            fields["spectral_name"] = _text(spectral.attrs, "long_name") or (name if is_quantity else None)
    return fields


def _placed(stack: Stack, axis: str, coordinate: Coordinate | None, labels: Coordinate | None) -> Stack:
    if names := _names(coordinate) or _names(labels):
        stack = stack.but(labels=stack.labels | {axis: names})
    step, first = coordinate.spacing() if coordinate else (None, None)
    if coordinate is None or step is None:
        return stack
    unit = unit_symbol(_text(coordinate.attrs, "units"))
    return stack.but(
        scale=stack.scale | {axis: step},
        position=stack.position | ({} if first is None else {axis: first}),
        units=stack.units | ({axis: unit} if unit else {}),
    )


def _axes(dims: Sequence[str], coordinates: Mapping[str, Coordinate]) -> str | None:
    """The axes by their names. A coordinate's attribute `axis` says more than its name does."""
    stated = {name: _text(each.attrs, "axis") for name, each in coordinates.items()}
    return axes_from_names(stated[name] if stated.get(name) in ("T", "Z", "Y", "X") else name for name in dims)


def stack_of(
    source: Sliceable,
    dims: Sequence[str],
    attributes: Attributes,
    coordinates: Mapping[str, Coordinate],
    *,
    name: str = "",
    axes: str | None = None,
) -> Stack:
    """An array of raw values with all that its labels say.

    Parameters
    ----------
    source : array-like
    dims : sequence of str
        Each dimension's name, or "" if it has none.
    attributes : mapping
        The array's own, such as `scale_factor`, `_FillValue` and `units`.
    coordinates : mapping
        By name. Those that do not fit the array are left out.
    name : str
        The array's name in its file.
    axes : str, optional
        In place of those that the names give.
    """
    dims = tuple(each if dims.count(each) == 1 else "" for each in dims)
    sizes = {each: size for each, size in zip(dims, source.shape, strict=True) if each}
    coordinates = {
        key: _unpacked(each)
        for key, each in coordinates.items()
        if each.values.shape == tuple(map(sizes.get, each.dims))
    }
    axes = axes or _axes(dims, coordinates) or "?" * len(dims) or "?"
    lasting = {key: text for key in ("long_name", "grid_mapping") if (text := _text(attributes, key))}
    if lasting.get("grid_mapping") not in coordinates:
        lasting.pop("grid_mapping", None)
    origin = Origin(name, dims, axes, tuple(source.shape), coordinates, lasting)
    stack = Stack(source, axes, value_unit=_text(attributes, "units"), metadata={ORIGIN: origin})
    bands = source.shape[axes.index("C")] if "C" in axes else 1
    stack = _with_gaps(stack, attributes).but(**_packing(attributes, bands))
    for axis, dimension in zip(axes, dims, strict=False):
        along = {key: each for key, each in coordinates.items() if each.dims == (dimension,)}
        if axis == "C":
            stack = stack.but(**_bands(dimension, along))
        elif axis != "?":
            stack = _placed(stack, axis, along.get(dimension), along.get(f"{dimension}_label"))
    if not {"C", "?"} & set(axes):
        dimension = next((key for key, each in coordinates.items() if not each.dims and letter_of(key) == "C"), "")
        stack = stack.but(**_bands(dimension, along_one_band(coordinates, dimension)))
    place = grid_mappings.place_of(origin)
    return stack.but(metadata=stack.metadata | {"map": place}) if place else stack


def stack_of_labelled(source: Sliceable, array: Labelled) -> Stack:
    """`stack_of` for an xarray whose values are read from `source`."""
    coordinates = {
        str(name): Coordinate(tuple(map(str, each.dims)), np.array(each.data), each.attrs)
        for name, each in array.coords.items()
        if len(each.dims) <= MOST_COORDINATE_DIMENSIONS
    }
    attributes = {"grid_mapping": getattr(array, "encoding", {}).get("grid_mapping"), **array.attrs}
    return stack_of(source, list(map(str, array.dims)), attributes, coordinates, name=str(array.name or ""))
