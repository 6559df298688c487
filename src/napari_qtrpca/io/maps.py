"""A raster's place on a map, between ENVI's `map info` and GeoTIFF's tags."""

import math
from typing import NamedTuple

from napari_qtrpca.stack import Stack

# By ENVI's name for a datum, the EPSG codes of latitude and longitude, and of UTM zone 0 north and south.
DATUMS = {
    "WGS-84": (4326, 32600, 32700),
    "North America 1983": (4269, 26900, None),
    "North America 1927": (4267, 26700, None),
}


class Place(NamedTuple):
    """`transform` has GDAL's order: east = t0 + t1 column + t2 row, north = t3 + t4 column + t5 row."""

    transform: tuple[float, ...]
    epsg: int | None = None
    wkt: str | None = None


def is_placed(stack: Stack) -> bool:
    """Whether the stack has a position on a map."""
    return bool(stack.metadata.get("map"))


def placed(stack: Stack, place: Place) -> Stack:
    """The stack at `place`, with the scale and position that follow from it."""
    east, a, b, north, d, e = place.transform
    return stack.but(
        scale={"X": math.hypot(a, d), "Y": math.hypot(b, e)},
        position={"X": east, "Y": north},
        metadata=stack.metadata | {"map": place},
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
    if not (row or column):
        return stack
    east, a, b, north, d, e = place.transform
    place = place._replace(transform=(east + a * column + b * row, a, b, north + d * column + e * row, d, e))
    # The formats' own fields still describe the whole, so the writers must derive new ones.
    envi = {key: value for key, value in stack.metadata.get("envi", {}).items() if key != "map info"}
    return placed(stack.but(metadata=stack.metadata | {"envi": envi, "geotiff": None}), place)


def from_map_info(items: list[str], wkt: str) -> Place:
    """The reference pixel counts from 1, and the rotation is read as GDAL reads it."""
    column, row, east, north, width, height = map(float, items[1:7])
    named = {key.strip().lower(): value for key, _, value in (item.partition("=") for item in items[7:])}
    words = [item.lower() for item in items]
    angle = math.radians(float(named.get("rotation", 0)))
    cos, sin = math.cos(angle), math.sin(angle)
    transform = (
        east - (column - 1) * width,
        cos * width,
        sin * width,
        north + (row - 1) * height,
        sin * height,
        -cos * height,
    )
    latitudes, northern, southern = next(
        (codes for name, codes in DATUMS.items() if name.lower() in words), (None,) * 3
    )
    epsg = latitudes if words[0].startswith("geographic") else None
    if words[0] == "utm" and (base := southern if "south" in words else northern):
        epsg = base + int(float(items[7]))
    return Place(transform, epsg, wkt or None)


def envi_system(epsg: int | None) -> tuple[str, str] | None:
    """ENVI's name for a coordinate system, and the items that follow the pixel size."""
    for datum, (latitudes, northern, southern) in DATUMS.items():
        if epsg == latitudes:
            return "Geographic Lat/Lon", f", {datum}"
        for half, base in ("North", northern), ("South", southern):
            if epsg and base and 1 <= epsg - base <= (60 if southern else 22):
                return "UTM", f", {epsg - base}, {half}, {datum}"
    return None


def envi_loses_system(stack: Stack) -> bool:
    """Whether the stack has a coordinate system from a GeoTIFF that an ENVI header cannot name."""
    if not (place := stack.metadata.get("map")):
        return False
    return bool(stack.metadata.get("geotiff")) and not (place.wkt or envi_system(place.epsg))


def geotiff_loses_system(stack: Stack) -> bool:
    """Whether the stack has a coordinate system from an ENVI header that GeoTIFF's keys cannot name."""
    if not (place := stack.metadata.get("map")):
        return False
    map_info = stack.metadata.get("envi", {}).get("map info", "arbitrary")
    return "arbitrary" not in map_info.lower() and not (place.wkt or place.epsg)


def to_map_info(place: Place) -> str:
    """The items of ENVI's `map info`, with the first pixel as the reference."""
    east, a, b, north, d, e = place.transform
    name, system = envi_system(place.epsg) or ("Arbitrary", "")
    angle = math.atan2(b, a)
    width = math.hypot(a, b)
    height = math.sin(angle) * d - math.cos(angle) * e
    rotation = f", rotation={math.degrees(angle)!r}" if angle else ""
    return f"{name}, 1, 1, {east!r}, {north!r}, {width!r}, {height!r}{system}{rotation}"
