"""Places on a map as GDAL reads and writes them, and between ENVI's header and GeoTIFF."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader, DatasetWriter

from napari_qtrpca.io.formats.envi_header import Header, braced
from napari_qtrpca.io.gdal_files import opened
from napari_qtrpca.io.maps import ENVI_KEYS, Place

_ONE_PIXEL = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 2\ninterleave = bsq\nbyte order = 0\n"
_LATITUDE_AND_LONGITUDE = 4326
_SURVEY_FOOT = "US survey foot"
_SURVEY_FEET_ITEM = "units=US Feet"


def place_of(file: DatasetReader) -> Place | None:
    """Where an open file lies, if it says."""
    points, points_system = file.gcps
    system = file.crs or points_system
    place = Place(
        transform=None if file.transform.is_identity else file.transform.to_gdal(),
        wkt=system.to_wkt(version="WKT2_2019") if system else None,
        control_points=tuple((point.row, point.col, point.x, point.y, point.z) for point in points),
        rpcs=file.tags(ns="RPC") or None,
    )
    return place if any(place) else None


def set_place(file: DatasetWriter, place: Place) -> None:
    """Put an open file at a place that came from `place_of` or `from_envi`."""
    system = CRS.from_wkt(place.wkt) if place.wkt else CRS()
    if place.transform:
        file.transform = rasterio.Affine.from_gdal(*place.transform)
    if place.control_points and not place.transform:
        file.gcps = [GroundControlPoint(*point) for point in place.control_points], system
    elif system:
        file.crs = system
    if place.rpcs:
        file.update_tags(ns="RPC", **place.rpcs)


def from_envi(fields: Mapping[str, list[str]]) -> Place | None:
    """The place that GDAL reads in these fields of a header; `None` if it does not know the system that they name."""
    fields = {key: [_as_gdal_spells(item) for item in items] for key, items in fields.items()}
    with TemporaryDirectory() as folder:
        data = Path(folder, "pixel.img")
        data.write_bytes(bytes(2))
        lines = (f"{key} = {braced(items)}\n" for key, items in fields.items())
        data.with_suffix(".hdr").write_text(_ONE_PIXEL + "".join(lines), "utf-8")
        with opened(data, driver="ENVI") as file:
            place = place_of(file) or Place()
            has_system = file.crs and (file.crs.is_geographic or file.crs.is_projected)
            unit = file.crs and file.crs.linear_units
    if _SURVEY_FEET_ITEM.lower() in map(str.lower, fields.get("map info", ())) and unit != _SURVEY_FOOT:
        return None  # GDAL passes over this unit
    if has_system:
        return place
    if "map info" not in fields and place.control_points:
        return place._replace(wkt=CRS.from_epsg(_LATITUDE_AND_LONGITUDE).to_wkt())
    is_arbitrary = fields.get("map info", ["arbitrary"])[0].lower() == "arbitrary"
    return place._replace(wkt=None) if is_arbitrary else None


def _as_gdal_spells(item: str) -> str:
    """GDAL knows the named items of `map info` only in lower case and with no spaces."""
    key, _, value = item.partition("=")
    key = key.strip().lower()
    return f"{key}={value.strip()}" if key in ("units", "rotation") else item


def to_envi(place: Place) -> dict[str, list[str]] | None:
    """The fields of a header that GDAL writes for a place; `None` if they would mean another one."""
    if not place.transform:
        return None if place.control_points or place.rpcs else {}
    with TemporaryDirectory() as folder:
        data = Path(folder, "pixel.img")
        with opened(data, "w", driver="ENVI", width=1, height=1, count=1, dtype="int16") as file:
            set_place(file, Place(place.transform, place.wkt))
        header = Header(data.with_suffix(".hdr"))
    fields = {key: header.items(key) for key in ENVI_KEYS if key in header.fields}
    if place.wkt and CRS.from_wkt(place.wkt).linear_units == _SURVEY_FOOT:
        # GDAL writes plain feet, which it would read as 2 millionths shorter: metres, at a map's distances.
        fields["map info"] = [item.replace("units=Feet", _SURVEY_FEET_ITEM) for item in fields["map info"]]
    read_back = from_envi(fields)
    if not (read_back and read_back.transform) or (place.wkt and not read_back.wkt):
        return None
    # A header has no place for shear.
    step = np.abs(place.transform)[[1, 2, 4, 5]].max()
    return fields if np.allclose(read_back.transform, place.transform, rtol=1e-12, atol=1e-9 * step) else None
