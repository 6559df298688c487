"""A raster keeps its place on the map, as GDAL reads it."""

import numpy as np
import pytest
import rasterio

import napari_qtrpca as q
from scenes import cube, noisy, write_envi

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


@pytest.mark.parametrize("format", [None, "envi"])
def test_a_geotiff_keeps_its_place_and_its_no_data(tmp_path, format):
    values, transform = (
        (1000 * noisy(cube(6, 30, 40))).astype(np.int16),
        rasterio.Affine(30, 0, 500_000, 0, -30, 4_100_000),
    )
    values[:, :4] = -9999
    profile = {
        "count": 6,
        "height": 30,
        "width": 40,
        "dtype": "int16",
        "crs": "EPSG:32611",
        "nodata": -9999,
        "compress": "lzw",
    }
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **profile) as file:
        file.write(values)
        for band in range(6):
            file.update_tags(band + 1, wavelength=500 + band, wavelength_units="Nanometers")

    [outcome] = q.recover_files(tmp_path / "a.tif", tmp_path / "out", format=format)

    for path in outcome.outputs[1::-1]:
        with rasterio.open(path.with_suffix(".img") if format else path) as file:
            assert (file.transform, file.crs.to_epsg()) == (transform, 32611)
            assert float(file.tags(6)["wavelength"]) == 505
            gaps = file.read(masked=True).mask
    assert np.array_equal(gaps, values == -9999)


@pytest.mark.parametrize("name", ["b.hdr", "b.tif"])
@pytest.mark.parametrize(
    "fields",
    [
        "map info = {UTM, 1.5, 2.5, 395784, 3778085, 2, 2, 11, South, WGS-84, units=Meters, rotation=-20}",
        "map info = {UTM, 1, 1, 395784, 3778085, 2, 2, 11, North, North America 1983}",
        "map info = {Geographic Lat/Lon, 1, 1, -118.5, 34.25, 1e-4, 2e-4, WGS-84}",
        "map info = {Transverse Mercator, 1, 1, 411999, 142701, 3, 3}\ncoordinate system string = {"
        + rasterio.CRS.from_epsg(27700).to_wkt(version="WKT1_ESRI")
        + "}",
    ],
)
def test_an_envi_map_position_means_what_it_does_to_gdal(tmp_path, name, fields):
    written = q.write(tmp_path / name, q.read(write_envi(tmp_path / "a.bil", CUBE, extra=fields)))

    with rasterio.open(tmp_path / "a.bil") as before, rasterio.open(q.io.files_of(written)[-1]) as after:
        assert tuple(after.transform) == pytest.approx(tuple(before.transform))
        assert after.crs.to_dict() == before.crs.to_dict()


def test_a_coordinate_system_is_never_dropped_silently(tmp_path):
    stack = q.read(write_envi(tmp_path / "a.bil", CUBE, extra="map info = {Albers, 1, 1, 5, 6, 2, 2, Tokyo}"))

    with pytest.raises(q.InputError, match="coordinate system"):
        q.write(tmp_path / "b.tif", stack)
