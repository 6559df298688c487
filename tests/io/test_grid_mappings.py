"""A place on a map goes into and out of netCDF, as GDAL reads both files."""

import pickle
import sys

import numpy as np
import pytest
import rasterio
import xarray
from rasterio.warp import transform

import napari_qtrpca as q
from napari_qtrpca.io.maps import cropped
from scenes import cube, write_envi

CUBE = np.float32(cube(3, 6, 8))
UTM = "map info = {UTM, 1, 1, 500000, 4100000, 30, 30, 11, North, WGS-84}"
UTM_WKT = {"crs_wkt": rasterio.CRS.from_epsg(32611).to_wkt()}
PARAMETERS = {
    "grid_mapping_name": "transverse_mercator",
    "longitude_of_central_meridian": -117.0,
    "latitude_of_projection_origin": 0.0,
    "scale_factor_at_central_meridian": 0.9996,
    "false_easting": 500_000.0,
    "false_northing": 0.0,
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
}
HEIGHT = 35_786_023.0
GEOSTATIONARY = rasterio.CRS.from_dict(proj="geos", h=HEIGHT, lon_0=-75, sweep="x", ellps="GRS80").to_wkt()
EAST, NORTH = 510_015 + 30.0 * np.arange(8), 4_099_985 - 30.0 * np.arange(6)


def on_the_globe(path, row, column):
    with rasterio.open(q.io.files_of(path)[-1]) as file:
        x, y = file.xy(row, column)
        return np.ravel(transform(file.crs, "EPSG:4326", [x], [y]))


def labelled(system, unit="m", east=EAST, north=NORTH):
    places = {"x": ("x", east, {"units": unit}), "y": ("y", north, {"units": unit}), "crs": ((), 0, system)}
    array = xarray.DataArray(CUBE, places, ("band", "y", "x"), name="scene")
    array.encoding["grid_mapping"] = "crs"
    return array


def saved(path, *arguments, **options):
    labelled(*arguments, **options).to_netcdf(path, engine="h5netcdf")
    return q.read(path)


@pytest.mark.parametrize(
    ("fields", "code"), [(UTM, 32611), ("map info = {Geographic Lat/Lon, 1, 1, 10, 50, 0.1, 0.1, WGS-84}", 4326)]
)
def test_envi_map_info_alone_gives_netcdf_and_xarray_a_system(tmp_path, fields, code):
    header = write_envi(tmp_path / "a.img", CUBE, extra=fields)

    written = q.write(tmp_path / "b.nc", q.read(header))
    result = q.recover(header, q.TRPCA(tolerance=0.1)).to_xarray()

    assert on_the_globe(written, 2, 3) == pytest.approx(on_the_globe(header, 2, 3), abs=1e-9)
    assert rasterio.CRS.from_wkt(result.spatial_ref.crs_wkt).to_epsg() == code


def test_without_gdal_xarray_still_has_the_centres(tmp_path, monkeypatch):
    monkeypatch.delattr("napari_qtrpca.io.formats.gdal_places", raising=False)
    monkeypatch.setitem(sys.modules, "napari_qtrpca.io.formats.gdal_places", None)
    header = write_envi(tmp_path / "a.img", CUBE, extra=UTM)

    assert q.recover(header, q.TRPCA(tolerance=0.1)).to_xarray().x[0] == 500_015
    with pytest.raises(q.InputError, match=r"\[geo\]"):
        q.write(tmp_path / "b.nc", q.read(header))


@pytest.mark.parametrize("name", ["b.tif", "b.hdr"])
@pytest.mark.parametrize("system", [UTM_WKT, PARAMETERS], ids=["text", "parameters"])
@pytest.mark.parametrize(("unit", "metres", "rows"), [("m", 1, NORTH), ("m", 1, NORTH[::-1]), ("km", 1000, NORTH)])
def test_a_grid_mapping_reaches_other_formats(tmp_path, name, system, unit, metres, rows):
    stack = saved(tmp_path / "a.nc", system, unit, EAST / metres, rows / metres)

    written = q.write(tmp_path / name, pickle.loads(pickle.dumps(stack)))

    expected = np.ravel(transform("EPSG:32611", "EPSG:4326", [EAST[3]], [rows[2]]))
    assert on_the_globe(written, 2, 3) == pytest.approx(expected, abs=1e-8)
    assert np.array_equal(q.read(written).data.compute(), CUBE)


@pytest.mark.parametrize("name", ["b.tif", "b.nc"])
def test_a_part_of_a_netcdf_file_lies_where_it_did(tmp_path, name):
    stack = saved(tmp_path / "a.nc", PARAMETERS)

    written = q.write(tmp_path / name, CUBE[:, 2:, 3:], cropped(stack, {"Y": 2, "X": 3}))

    expected = np.ravel(transform("EPSG:32611", "EPSG:4326", [EAST[4]], [NORTH[3]]))
    assert on_the_globe(written, 1, 1) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("text", [{}, {"crs_wkt": GEOSTATIONARY}], ids=["parameters", "text"])
def test_a_satellites_scan_angles_become_metres(tmp_path, text):
    system = {"grid_mapping_name": "geostationary", "perspective_point_height": HEIGHT, "sweep_angle_axis": "x"}
    system |= {"longitude_of_projection_origin": -75.0, "semi_major_axis": 6378137.0, "inverse_flattening": 298.257}
    stack = saved(tmp_path / "a.nc", system | text, "rad", EAST / HEIGHT, NORTH / HEIGHT)

    with rasterio.open(q.write(tmp_path / "b.tif", stack)) as file:
        assert file.xy(2, 3) == pytest.approx((EAST[3], NORTH[2]))


def test_a_turned_raster_comes_back_from_netcdf(tmp_path):
    header = write_envi(tmp_path / "a.img", CUBE, extra=UTM.replace("}", ", rotation=30}"))

    written = q.write(tmp_path / "c.tif", q.read(q.write(tmp_path / "b.nc", q.read(header))))

    assert on_the_globe(written, 2, 3) == pytest.approx(on_the_globe(header, 2, 3), abs=1e-9)


def test_a_system_that_gdal_does_not_know_stays_in_netcdf_and_is_not_dropped_elsewhere(tmp_path):
    stack = saved(tmp_path / "a.nc", {"grid_mapping_name": "my_own"})

    with xarray.open_dataset(q.write(tmp_path / "b.nc", stack), engine="h5netcdf", decode_coords="all") as file:
        xarray.testing.assert_identical(file.scene, labelled({"grid_mapping_name": "my_own"}))
    for name in "b.tif", "b.hdr":
        with pytest.raises(q.InputError, match="cannot be carried over"):
            q.write(tmp_path / name, stack)
