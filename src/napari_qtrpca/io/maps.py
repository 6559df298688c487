"""A raster's place on a map, between ENVI's `map info` and GeoTIFF's tags."""

import math
from typing import NamedTuple

from napari_qtrpca.stack import Stack

WGS84, UTM_NORTH, UTM_SOUTH = 4326, 32600, 32700


class Place(NamedTuple):
    """`transform` has GDAL's order: east = t0 + t1 column + t2 row, north = t3 + t4 column + t5 row."""

    transform: tuple[float, ...]
    epsg: int | None = None
    wkt: str | None = None


def placed(stack: Stack, place: Place) -> Stack:
    east, a, b, north, d, e = place.transform
    return stack.but(
        scale={"X": math.hypot(a, d), "Y": math.hypot(b, e)},
        position={"X": east, "Y": north},
        metadata=stack.metadata | {"map": place},
    )


def from_map_info(items: list[str], wkt: str) -> Place:
    """The reference pixel counts from 1, and the rotation is read as GDAL reads it."""
    column, row, east, north, width, height = map(float, items[1:7])
    named = {key.strip().lower(): value for key, _, value in (item.partition("=") for item in items[7:])}
    angle, words = math.radians(float(named.get("rotation", 0))), [item.lower() for item in items]
    cos, sin = math.cos(angle), math.sin(angle)
    transform = (
        east - (column - 1) * width,
        cos * width,
        sin * width,
        north + (row - 1) * height,
        sin * height,
        -cos * height,
    )
    epsg = None
    if "wgs-84" in words and words[0] == "utm":
        epsg = (UTM_SOUTH if "south" in words else UTM_NORTH) + int(float(items[7]))
    elif "wgs-84" in words and words[0].startswith("geographic"):
        epsg = WGS84
    return Place(transform, epsg, wkt or None)


def to_map_info(place: Place) -> str:
    east, a, b, north, d, e = place.transform
    name, system, epsg = "Arbitrary", "", place.epsg or 0
    if epsg == WGS84:
        name, system = "Geographic Lat/Lon", ", WGS-84"
    elif epsg // 100 * 100 in (UTM_NORTH, UTM_SOUTH) and 1 <= epsg % 100 <= 60:
        name, system = "UTM", f", {epsg % 100}, {'South' if epsg > UTM_SOUTH else 'North'}, WGS-84"
    angle = math.atan2(b, a)
    height = math.sin(angle) * d - math.cos(angle) * e
    return (
        f"{name}, 1, 1, {east!r}, {north!r}, {math.hypot(a, b)!r}, {height!r}{system}"
        + f", rotation={math.degrees(angle)!r}" * bool(angle)
    )
