"""Zarr and OME-Zarr, against stores that zarr and xarray wrote."""

import numpy as np
import pytest
import zarr

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


def test_ome_zarr_0_4(tmp_path, assert_holds):
    axes = [
        {"name": "lambda", "type": "channel"},
        *({"name": name, "type": "space", "unit": "micrometer"} for name in "yx"),
    ]
    levels = [
        {
            "path": str(n),
            "coordinateTransformations": [{"type": "scale", "scale": [1, 0.5 * 2**n, 0.5 * 2**n]}],
        }
        for n in (0, 1)
    ]
    group = zarr.create_group(
        tmp_path / "a.zarr",
        zarr_format=2,
        attributes={"multiscales": [{"version": "0.4", "axes": axes, "datasets": levels}]},
    )
    group.create_array("0", data=CUBE)
    group.create_array("1", data=CUBE[:, ::2, ::2])

    assert_holds(stack := q.read(tmp_path / "a.zarr"), CUBE, "CYX")
    assert (stack.scale, stack.units["X"]) == ({"Y": 0.5, "X": 0.5}, "µm")


def test_a_vast_unwritten_zarr_opens_without_being_read(tmp_path):
    zarr.create_array(tmp_path / "vast.zarr", shape=(200, 20_000, 20_000), chunks=(1, 512, 512), dtype="u2")

    assert not np.asarray(q.read(tmp_path / "vast.zarr").data[100, 5000:5010, 70:80]).any()


@pytest.mark.parametrize("version", [2, 3])
def test_the_no_data_of_a_zarr_from_xarray(tmp_path, version):
    import xarray

    dataset = xarray.Dataset({"cube": (("band", "y", "x"), CUBE.astype(np.float32))})
    dataset.to_zarr(
        tmp_path / "a.zarr", encoding={"cube": {"_FillValue": -9999}}, zarr_format=version, consolidated=False
    )

    assert (q.read(tmp_path / "a.zarr").axes, q.read(tmp_path / "a.zarr").nodata) == ("CYX", -9999)


def test_the_images_of_a_store_are_variables_but_plain_arrays_are_not(tmp_path, assert_apart):
    zarr.create_group(tmp_path / "series.zarr")
    plain = zarr.create_group(tmp_path / "plain.zarr")
    for name, values in zip("012", COUNTS, strict=True):
        q.write(tmp_path / "series.zarr" / name, values, format="ome-zarr")
        plain.create_array(name, data=values)

    assert_apart(tmp_path / "series.zarr", dict(zip("012", COUNTS, strict=True)), "CYX")
    assert q.io.variables_of(tmp_path / "plain.zarr") == []
