"""The place on a map that netCDF's attribute `grid_mapping` gives. Its coordinate system is left to GDAL."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from napari_qtrpca.io.failures import needing
from napari_qtrpca.io.maps import EXTRA, GridMapping, Place
from napari_qtrpca.io.units import converted
from napari_qtrpca.stack.origin import GEO_TRANSFORM, Coordinate, Origin, even_step

TRANSFORM_TERMS = 6


def _edge_and_step(centres: Coordinate) -> tuple[float, float] | None:
    step = even_step(centres.values) if centres.is_numeric else None
    return (float(centres.values[0]) - step / 2, step) if step else None


def _transform(mapping: Coordinate, x: Coordinate | None, y: Coordinate | None) -> tuple[float, ...] | None:
    """That of the pixels' centres, which follow a crop. A rotated raster has none, but has GDAL's attribute."""
    if x and y:
        across, down = _edge_and_step(x), _edge_and_step(y)
        return (*across, 0.0, down[0], 0.0, down[1]) if across and down else None
    try:
        terms = tuple(map(float, str(mapping.attrs.get(GEO_TRANSFORM)).split()))
    except ValueError:
        return None
    return terms if len(terms) == TRANSFORM_TERMS else None


def place_of(origin: Origin) -> Place | None:
    """Where an array lies, if it has a grid mapping and an even grid."""
    mapping = origin.coordinates.get(origin.attrs.get("grid_mapping", ""))
    if mapping is None or not {"Y", "X"} <= set(origin.axes):
        return None
    x, y = origin.along("X"), origin.along("Y")
    if not (transform := _transform(mapping, x, y)):
        return None
    attributes = GridMapping(mapping.attrs, x.attrs if x else {}, y.attrs if y else {})
    return Place(transform, grid_mapping=attributes, by_gdal=_by_gdal)


def _write_unit_grid(path: Path, attributes: GridMapping) -> None:
    """A netCDF file of four pixels, each one unit of the coordinates wide."""
    from scipy.io import netcdf_file

    with netcdf_file(path, "w") as file:

        def add(name: str, dims: tuple[str, ...], values: object, described: Mapping[str, Any]) -> None:
            variable = file.createVariable(name, "d", dims)
            variable.data[...] = values
            for key, value in described.items():
                # SciPy would write a plain float in single precision.
                variable._attributes[key] = value.encode() if isinstance(value, str) else np.asarray(value, float)

        for name, centres, own in ("x", (0, 1), attributes.x), ("y", (1, 0), attributes.y):
            file.createDimension(name, len(centres))
            kept = {key: own[key] for key in ("units", "standard_name") if key in own}
            add(name, (name,), centres, {"axis": name.upper(), **kept})
        add("system", (), 0, {key: value for key, value in attributes.system.items() if key != GEO_TRANSFORM})
        add("pixels", ("y", "x"), 0, {"grid_mapping": "system"})


def _metres_in_unit(attributes: GridMapping) -> float | None:
    """The length of the coordinates' unit. Metres themselves give `None`, because some writers call any unit that."""
    unit = attributes.x.get("units")
    if unit in ("rad", "radian", "radians"):  # a satellite's scan angles
        return attributes.system.get("perspective_point_height")
    metres = converted(1, unit, "m")
    return None if metres == 1 else metres


def _by_gdal(place: Place) -> Place | None:
    """The place with well-known text, and in that system's unit; `None` if GDAL does not know the system."""
    with needing(EXTRA, "Converting a netCDF file's map position"):
        from napari_qtrpca.io.gdal_files import opened
    assert place.grid_mapping
    assert place.transform
    if place.grid_mapping.system.keys() <= {GEO_TRANSFORM}:
        return Place(place.transform)
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixels.nc")
        _write_unit_grid(path, place.grid_mapping)
        with opened(path) as file:
            system, unit = file.crs, file.transform.a
    if not (system and (system.is_geographic or system.is_projected)):
        return None
    # Beside well-known text, GDAL passes over the coordinates' unit.
    if system.is_projected and (metres := _metres_in_unit(place.grid_mapping)):
        unit = metres / system.linear_units_factor[1]
    return Place(tuple(unit * term for term in place.transform), system.to_wkt(version="WKT2_2019"))
