"""The names and coordinates that an array came with, kept so that its results can have them again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

ORIGIN = "origin"
"""The key of a stack's `metadata` that holds its `Origin`."""
DIMENSIONS = {"R": "repeat", "T": "time", "Z": "z", "C": "band", "Y": "y", "X": "x"}
"""The usual name of each axis."""
BAND_COORDINATES = {"band_names": "band_name", "bandwidths": "fwhm", "colours": "colour"}
"""Fields of a `Stack`, and the coordinates along the bands that hold them."""
GOOD_BANDS = "good_wavelengths"
"""The coordinate that is 0 at bad bands, named as in NASA's EMIT files."""
GEO_TRANSFORM = "GeoTransform"
"""The attribute of a grid mapping in which GDAL and rioxarray keep the transform."""
VALUE_NOTES = "value notes"
"""The key of a stack's `metadata` for what a format says of its raw values, which is true of nothing derived."""
ROUNDING = 0.02
"""The share of a step by which places that were printed with few digits may miss an even grid."""


def even_step(places: ArrayLike, tolerance: float = ROUNDING) -> float | None:
    """The step between places that are evenly spaced.

    Examples
    --------
    >>> even_step([2, 4, 6]), even_step([2, 4, 7])
    (2.0, None)
    """
    values = np.asarray(places, float)
    if len(values) < 2:
        return None
    grid, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    return float(step) if np.abs(values - grid).max() < tolerance * abs(step) else None


class Coordinate(NamedTuple):
    """Values along some named dimensions, in the form that xarray takes."""

    dims: tuple[str, ...]
    values: NDArray
    attrs: Mapping[str, Any]

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "uif" and " since " not in str(self.attrs.get("units"))

    def spacing(self) -> tuple[float | None, float | None]:
        """The size of a step and the first value, as far as a stack's `scale` and `position` can hold them."""
        if not self.is_numeric or not (step := even_step(self.values)):
            return None, None
        return abs(step), (float(self.values[0]) if step > 0 else None)


def along_one_band(coordinates: Mapping[str, Coordinate], dimension: str) -> dict[str, Coordinate]:
    """The scalar coordinates, as if they ran along a `dimension` of length 1."""
    return {
        name: Coordinate((dimension,), each.values.reshape(1), each.attrs)
        for name, each in coordinates.items()
        if not each.dims
    }


@dataclass(frozen=True)
class Origin:
    """An array as netCDF, xarray, NeXus or HyperSpy labelled it.

    Attributes
    ----------
    name : str
    dims : tuple of str
        Each dimension's name, or "" if it has none.
    axes, shape
        The letters that the dimensions were taken for, which may be "?", and their lengths.
    coordinates : mapping
        By name.
    attrs : mapping
        Those of its attributes that hold for its results too.
    """

    name: str
    dims: tuple[str, ...]
    axes: str
    shape: tuple[int, ...]
    coordinates: Mapping[str, Coordinate]
    attrs: Mapping[str, str]

    def along(self, axis: str) -> Coordinate | None:
        """The coordinate of the dimension that was taken for `axis`."""
        return self.coordinates.get(self.dims[self.axes.index(axis)]) if axis in self.axes else None

    def renamed(self, old: str, new: str) -> "Origin":
        """The origin of a stack whose axes were `old`, and are now called `new`."""
        if "?" in self.axes:
            return replace(self, axes=new) if len(new) == len(self.dims) else self
        return replace(self, axes=self.axes.translate(str.maketrans(old, new)))
