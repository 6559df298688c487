"""A raster's place on a map, and that of a part of it. Projections are left to GDAL, in `formats/gdal_places.py`."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from napari_qtrpca.stack import Stack

EXTRA = "geo"
ENVI_KEYS = "map info", "projection info", "coordinate system string", "geo points", "rpc info"
"""The fields of an ENVI header that place it."""


class GridMapping(NamedTuple):
    """The attributes of a netCDF file's grid mapping, and of its two coordinates."""

    system: Mapping[str, Any]
    x: Mapping[str, Any]
    y: Mapping[str, Any]


class Place(NamedTuple):
    """Where a raster lies.

    Attributes
    ----------
    transform : tuple of float or None
        In GDAL's order: east = t0 + t1 column + t2 row, north = t3 + t4 column + t5 row.
    wkt : str or None
        The coordinate system of the transform, or else of the control points.
    control_points : tuple
        Each is a row, a column, and its x, y and z on the map.
    rpcs : mapping or None
        A camera's rational polynomial coefficients, by GDAL's names.
    envi : mapping or None
        For a place from an ENVI header, the entries of each of its `ENVI_KEYS`. They may give a system with no `wkt`.
    grid_mapping : GridMapping or None
        For a place from netCDF or xarray, what gives its system.
    by_gdal : callable or None
        For a place in a format's own terms, the function behind `standard`. Only other formats need GDAL for it.
    """

    transform: tuple[float, ...] | None = None
    wkt: str | None = None
    control_points: tuple[tuple[float, ...], ...] = ()
    rpcs: Mapping[str, str] | None = None
    envi: Mapping[str, list[str]] | None = None
    grid_mapping: GridMapping | None = None
    by_gdal: Callable[["Place"], "Place | None"] | None = None

    def standard(self) -> "Place | None":
        """The place with any system as `wkt`; `None` if GDAL does not know the one that it names."""
        return self.by_gdal(self) if self.by_gdal else self

    def with_wkt(self) -> "Place | None":
        """`standard`, but with no call of GDAL if the place has its `wkt` already."""
        return self if self.wkt else self.standard()


def is_placed(stack: Stack) -> bool:
    """Whether the stack has a position on a map."""
    return bool(stack.metadata.get("map"))


def placed(stack: Stack, place: Place) -> Stack:
    """The stack at `place`, with the scale and position that follow from it."""
    stack = stack.but(metadata=stack.metadata | {"map": place})
    if place.transform is None:
        return stack
    east, a, b, north, d, e = place.transform
    return stack.but(
        scale=stack.scale | {"X": math.hypot(a, d), "Y": math.hypot(b, e)},
        position=stack.position | {"X": east, "Y": north},
        units={axis: unit for axis, unit in stack.units.items() if axis not in "YX"},
    )


def cropped(stack: Stack, corner: dict[str, int]) -> Stack:
    """The metadata of a part of a stack.

    Parameters
    ----------
    stack : Stack
    corner : dict
        By axis letter, the index in `stack` of the part's first entry.

    Returns
    -------
    Stack
        With the same `source`, and its position or its place on the map moved to the corner.
    """
    if not (place := stack.metadata.get("map")):
        moved = {axis: stack.position.get(axis, 0) + at * stack.scale.get(axis, 1) for axis, at in corner.items() if at}
        return stack.but(position=stack.position | moved)
    row = corner.get("Y", 0)
    column = corner.get("X", 0)
    return placed(stack, _moved(place, row, column)) if row or column else stack


def _less(number: str, steps: int) -> str:
    return repr(float(number.split()[0]) - steps)  # a unit may follow the number


def _moved(place: Place, row: int, column: int) -> Place:
    if place.transform:
        east, a, b, north, d, e = place.transform
        place = place._replace(transform=(east + a * column + b * row, a, b, north + d * column + e * row, d, e))
    if rpcs := place.rpcs:
        offsets = {"LINE_OFF": _less(rpcs["LINE_OFF"], row), "SAMP_OFF": _less(rpcs["SAMP_OFF"], column)}
        place = place._replace(rpcs={**rpcs, **offsets})
    envi = {key: list(items) for key, items in (place.envi or {}).items()}
    if place.transform and "map info" in envi:
        envi["map info"][1:5] = "1", "1", repr(place.transform[0]), repr(place.transform[3])
    if points := envi.get("geo points"):
        points[0::4] = [_less(x, column) for x in points[0::4]]
        points[1::4] = [_less(y, row) for y in points[1::4]]
    if coefficients := envi.get("rpc info"):
        coefficients[:2] = _less(coefficients[0], row), _less(coefficients[1], column)
    control_points = tuple((y - row, x - column, *ground) for y, x, *ground in place.control_points)
    return place._replace(control_points=control_points, envi=envi or None)


def from_envi(fields: Mapping[str, list[str]]) -> Place:
    """The place that these of `ENVI_KEYS` give. The reference pixel counts from 1, and rotation is as in GDAL."""
    if not (items := fields.get("map info")):
        return Place(envi=fields)
    column, row, east, north, width, height = map(float, items[1:7])
    named = {key.strip().lower(): value for key, _, value in (item.partition("=") for item in items[7:])}
    degrees = float(named.get("rotation", 0))
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    # Half a turn stands for rows that run northwards.
    a, b, d, e = (
        (width, 0, 0, height) if abs(degrees) == 180 else (cos * width, sin * width, sin * height, -cos * height)
    )
    wkt = ",".join(fields.get("coordinate system string", ())) or None
    return Place((east - (column - 1) * width, a, b, north + (row - 1) * height, d, e), wkt, envi=fields)
