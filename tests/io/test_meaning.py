"""What a file means survives the way from one format to another."""

import csv
import json

import numpy as np
import pytest
import spectral
import xarray

import napari_qtrpca as q
from scenes import cube, write_envi

QUICK = q.TRPCA(tolerance=0.1)


@pytest.mark.parametrize("ending", [".csv", ".hspy", ".nc"])
def test_falling_and_uneven_coordinates_are_kept(tmp_path, ending):
    x, y = [0, 1, 3, 7, 20], [100, 98, 96, 94]
    places = {"x": ("x", x, {"units": "µm"}), "y": y, "wavelength": 400.0 + np.arange(6)}
    xarray.DataArray(cube(6, 4, 5), places, ("wavelength", "y", "x")).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")

    result = q.recover(q.write(tmp_path / f"b{ending}", q.read(tmp_path / "a.nc")), QUICK).to_xarray()

    assert (result.x.values.tolist(), result.x.units) == (x, "µm")
    assert result.despiked.sel(x=7, y=100).values + result.sparse.sel(x=7, y=100).values == pytest.approx(
        cube(6, 4, 5)[:, 0, 3]
    )


@pytest.mark.parametrize(("offset", "gain"), [(0, 1e-4), (5, 1)])
def test_both_parts_have_the_gain_of_an_envi_input(tmp_path, offset, gain):
    extra = f"data offset values = {{{offset}, {offset}}}\nreflectance scale factor = 10000\n"
    header = write_envi(tmp_path / "a.bil", np.float32(cube(2, 8, 8)), extra=extra)

    [outcome] = q.recover_files(header, tmp_path, QUICK)

    assert [q.read(each).gains for each in (header, *outcome.outputs[:2])] == [(gain, gain)] * 3


def test_a_band_without_a_wavelength_leaves_json_valid(tmp_path):
    path = q.write(tmp_path / "a.ome.zarr", q.Stack(cube(2, 8, 8), "CYX", wavelengths=(500, np.nan)))

    json.loads((path / "zarr.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert np.array_equal(q.read(path).wavelengths, (500, np.nan), equal_nan=True)


IMAGE = q.Stack(
    np.float32(cube(1, 6, 8)[0]),
    "YX",
    wavelengths=(1001.5,),
    wavelength_unit="1/cm",
    spectral_name="Raman shift",
    value_unit="W/(m2 sr nm)",
)
SPECTRA = IMAGE.but(source=np.float32(cube(6, 4, 5)), axes="CYX", wavelengths=tuple(1000.0 + np.arange(6)))


@pytest.mark.parametrize("format", sorted(q.io.FORMATS.keys() - {"npy"}))
@pytest.mark.parametrize("stack", [IMAGE, SPECTRA], ids=["image", "spectra"])
def test_every_format_keeps_the_spectral_axis_and_the_unit_of_the_values(tmp_path, format, stack):
    back = q.read(q.write(tmp_path / f"a{q.io.FORMATS[format].ending}", stack, format=format))

    for field in "wavelengths", "wavelength_unit", "spectral_name", "value_unit":
        assert getattr(back, field) == getattr(stack, field)


def test_other_readers_find_the_name_and_the_unit_in_envi(tmp_path):
    fields = spectral.envi.read_envi_header(q.write(tmp_path / "a.hdr", SPECTRA.but(value_unit="counts\nbands = 9")))

    assert (fields["wavelength name"], fields["data units"], fields["bands"]) == (
        "Raman shift",
        "counts bands : 9",
        "6",
    )


@pytest.mark.parametrize("direction", ["rows", "columns"])
def test_a_table_has_the_unit_in_its_corner_and_stays_a_plain_table(tmp_path, direction):
    values = cube(6, 1, 3)[:, 0].T
    path = q.write(tmp_path / "a.csv", SPECTRA.but(source=values, axes="TC", metadata={"table": direction}))

    heading, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    assert heading[0].endswith(" \\ values in W/(m2 sr nm)")
    assert np.array_equal(np.array(rows, float)[:, 1:], values if direction == "rows" else values.T)
    assert (q.read(path).value_unit, q.read(path).spectral_name) == (SPECTRA.value_unit, "Raman shift")


def test_an_image_of_one_band_has_scalar_coordinates_in_netcdf(tmp_path):
    first = q.write(tmp_path / "a.nc", IMAGE.but(band_names=("ring",)))

    with xarray.open_dataarray(q.write(tmp_path / "b.nc", q.read(first)), engine="h5netcdf") as image:
        assert (image.dims, set(image.coords)) == (("y", "x"), {"raman_shift", "band_name"})
        assert (image.raman_shift.item(), image.raman_shift.units, image.band_name.item()) == (1001.5, "1/cm", "ring")
