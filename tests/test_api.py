"""Inputs of every kind, bad input, and what importing costs."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import xarray
import zarr

import napari_qtrpca as q
from scenes import SIX, cube, noisy

DATA = noisy(cube(8, 30, 36))


def test_bare_arrays_are_guessed_only_when_that_is_safe():
    data = noisy(cube(5, 32, 32))
    last = np.moveaxis(data, 0, -1)

    assert q.recover(data).report.estimated.axes == "CYX"
    assert q.recover(last[..., :3]).report.estimated.axes == "YXC"
    assert np.array_equal(q.recover(last, axes="yxc").low_rank, np.moveaxis(q.recover(data).low_rank, 0, -1))
    for ambiguous in last, np.zeros((40, 50, 9)), data[None]:
        with pytest.raises(q.InputError, match="axes="):
            q.recover(ambiguous)


def test_every_kind_of_array_gives_the_same_result(tmp_path):
    counts = (1000 * DATA).astype(np.int16)
    stored = zarr.create_array(tmp_path / "big.zarr", data=counts.astype(">i2"), zarr_format=2)
    frozen = counts.copy()
    frozen.flags.writeable = False
    named = xarray.DataArray(counts, dims=("wavelength", "y", "x"))
    forms = (
        stored,
        tmp_path / "big.zarr",
        frozen,
        named,
        da.from_array(counts, (3, 7, 11)),
        np.asfortranarray(counts),
        counts.tolist(),
        q.Stack(counts, "CYX"),
    )

    expected = q.recover(counts).low_rank

    assert expected.dtype == np.float32
    for form in forms:
        assert q.recover(form).low_rank == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: q.Quantizer([0.5, 0.2]), "increasing"),
        (lambda: q.Quantizer([0.5], (0.6, 1)), "value_range"),
        (lambda: q.Quantizer([np.nan]), "finite"),
        (lambda: q.Quantizer([0.5], codes=[1, 1]), "codes"),
        (lambda: q.Quantizer.uniform(1, (0, 1)), "levels"),
        (lambda: q.Logistic(-1), "scale"),
        (lambda: q.TFQRPCA(0), "rank"),
        (lambda: q.TFQRPCA(rnak=2), "no such option"),
        (lambda: q.TRPCA(tubes="YX"), "tubes"),
        (lambda: q.iterate(DATA, q.TRPCA(tubes="T")), "tubes"),
        (lambda: q.iterate(DATA, q.TFQRPCA(31)), "too large"),
        (lambda: q.iterate(DATA, q.SNN((1, 1))), "3 numbers"),
        (lambda: q.iterate(DATA, q.Auto(protect=[8])), "protect"),
        (lambda: q.iterate(DATA, q.Auto), "instance"),
        (lambda: q.iterate(DATA, axes="YX"), "axes="),
        (lambda: q.iterate(DATA, axes="CCX"), "axes="),
        (lambda: q.iterate(DATA, tile=2), "tile"),
        (lambda: q.iterate(DATA, threads=0), "threads"),
        (lambda: q.iterate(DATA, mask=np.zeros((3, 3))), "mask"),
        (lambda: q.iterate(DATA, noise=q.Gaussian([1, 2])), "8 bands"),
        (lambda: q.iterate(DATA[:0], axes="CYX"), "empty"),
        (lambda: q.iterate(DATA + 0j), "real numbers"),
        (lambda: q.iterate([[1, 2], [3]]), "not an array"),
        (lambda: q.iterate(None), "array"),
        (lambda: q.iterate("no such file.tif"), "no such file.tif"),
        (lambda: q.iterate(np.broadcast_to(0, (30_000, 4, 5)), axes="CYX"), "limit"),
        (lambda: q.recover(np.broadcast_to(0, (200, 20_000, 20_000))), "out="),
        (lambda: q.recover(np.full((2, 8, 9), 6), quantizer=SIX), "codes="),
        (lambda: q.recover(DATA, quantizer=SIX), "codes="),
    ],
)
def test_bad_input_says_what_is_wrong(call, message):
    with pytest.raises(q.InputError, match=message):
        call()


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, napari_qtrpca as q, napari_qtrpca.cli.recover; q.Auto(); q.Logistic()\n"
        "print(sorted({'napari', 'qtpy', 'numba', 'scipy', 'dask'} & set(sys.modules)))"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
