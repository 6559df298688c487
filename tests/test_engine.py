"""Axes, tiles, inputs of every kind, repeatability and cancelling."""

import subprocess
import sys
import threading
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray
import zarr

import napari_qtrpca as q
from napari_qtrpca.engine.tiles import Grid, shape_of
from scenes import SIX, cube, levels, noisy, rms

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


def test_tiles_leave_no_seam_and_do_not_depend_on_chunks():
    truth = cube(16, 70, 90)
    data = noisy(truth)

    whole, tiled = q.recover(data), q.recover(data, tile=32)

    assert np.array_equal(q.recover(da.from_array(data, (5, 32, 32)), tile=32).low_rank, tiled.low_rank)
    assert (whole.report.tiles, tiled.report.tiles) == (1, 9)
    assert "in 9 tiles" in tiled.report.summary
    assert rms(tiled.low_rank, truth) < 1.2 * rms(whole.low_rank, truth)
    for axis in 1, 2:
        jumps = np.sqrt((np.diff(tiled.low_rank - truth, axis=axis) ** 2).mean(axis=(0, 3 - axis)))
        assert jumps.max() < 1.5 * np.median(jumps)


@pytest.mark.parametrize("tile", [16, 17, 40])
def test_blending_tiles_of_one_array_gives_that_array(tile):
    array = np.random.default_rng(0).random((2, 1, 3, 50, 33))
    grid = Grid.of(dict(zip("RTZCYX", (1, *array.shape), strict=True)), q.TRPCA(), tile)
    whole = tuple(slice(0, size) for size in array.shape)

    assert sum(np.prod(shape_of(grid.core(index))) for index in grid) == array.size
    assert grid.blended(whole, lambda index: array[grid.extent(index)], float) == pytest.approx(array)


def test_a_long_movie_is_cut_along_time():
    truth = cube(2, 16, 16)[None] * np.linspace(1, 2, 300)[:, None, None, None]

    result = q.recover(noisy(truth, 0.1), axes="TCYX")

    assert result.report.tiles == 3
    assert rms(result.low_rank, truth) < 0.02


def test_fresh_processes_and_thread_counts_agree(tmp_path):
    np.save(tmp_path / "cube.npy", noisy(cube(16, 100, 130)))
    for threads in "1", "4":
        command = [
            sys.executable,
            "-m",
            "napari_qtrpca",
            "recover",
            "cube.npy",
            "--out",
            threads,
            "--threads",
            threads,
        ]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    assert np.array_equal(*(np.load(tmp_path / threads / "cube_low_rank.npy") for threads in "14"))


def test_memory_grows_with_the_voxels_not_their_square():
    data = noisy(cube(8, 512, 512))
    q.recover(DATA)
    tracemalloc.start()
    q.recover(data, q.Auto("fast"), threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 25 * data.nbytes


def test_iterate_updates_one_store_and_ends_as_recover_does():
    updates = list(q.iterate(DATA, tile=16))

    assert len({id(update.recovery.low_rank) for update in updates}) == 1
    assert (slice(0, 8), slice(15, 30), slice(12, 24)) in [update.region for update in updates]
    assert np.array_equal(updates[-1].recovery.low_rank, q.recover(DATA, tile=16).low_rank)
    assert updates[-1].recovery.report.stop == "converged"


def test_cancelling_stops_the_work_and_marks_the_report():
    cancel = threading.Event()
    for result, region in q.iterate(noisy(cube(8, 200, 200)), tile=16, cancel=cancel):  # noqa: B007
        if region:
            cancel.set()

    assert result.report.stop == "cancelled"
    assert np.mean(result.low_rank != 0) < 0.5


def test_the_step_limit_is_reported():
    report = q.recover(DATA, q.TRPCA(max_iterations=3)).report

    assert (report.stop, report.iterations) == ("reached max_iterations", 3)


def test_codes_stand_for_levels_in_any_order():
    made, options = levels(cube(8, 30, 36))
    codes = (250, 200, 150, 100, 50, 0)

    coded = q.recover(np.array(codes)[made.data], **options | {"quantizer": q.Quantizer(SIX.boundaries, (0, 1), codes)})

    assert np.array_equal(coded.low_rank, q.recover(made.data, **options).low_rank)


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
