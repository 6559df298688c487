"""Batches, results on disk, interruptions and clusters."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import napari_qtrpca as q
from napari_qtrpca.cli import main
from napari_qtrpca.engine import schedule
from scenes import cube, noisy, rms, write_envi

TRUTH = cube(8, 40, 48)
DATA = noisy(TRUTH)


def qtrpca(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


@pytest.fixture
def solved_tiles(monkeypatch):
    tiles, solve = [], schedule.solve_tile
    monkeypatch.setattr(
        schedule, "solve_tile", lambda plan, index, *rest: tiles.append(index) or solve(plan, index, *rest)
    )
    return tiles


def test_results_on_disk_equal_those_in_memory(tmp_path):
    data = np.moveaxis(DATA + q.simulate.outliers(DATA.shape, 0.02), 0, -1)
    data[:18, :5] = np.nan

    stored, held = (q.recover(data, axes="YXC", tile=16, out=out) for out in (tmp_path, None))

    assert isinstance(stored.low_rank, np.memmap)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "low_rank.npy",
        "outlier_probability.npy",
        "report.json",
        "sparse.npy",
    ]
    for part in "low_rank", "sparse", "outlier_probability", "residual":
        assert np.asarray(getattr(stored, part)) == pytest.approx(getattr(held, part), abs=1e-6, nan_ok=True)


def test_only_the_same_run_resumes(tmp_path, solved_tiles):
    def interrupted():
        updates = q.iterate(DATA, tile=16, out=tmp_path, threads=1)
        while len(solved_tiles) < 5:
            next(updates)
        updates.close()
        solved_tiles.clear()

    interrupted()
    assert visible(tmp_path) == []
    q.recover(DATA + 1, tile=16, out=tmp_path)
    assert len(solved_tiles) == 9
    with pytest.raises(q.InputError, match="overwrite"):
        q.recover(DATA, tile=16, out=tmp_path)
    shutil.rmtree(tmp_path)
    solved_tiles.clear()

    interrupted()
    resumed = q.recover(DATA, tile=16, out=tmp_path)
    assert len(solved_tiles) <= 5
    solved_tiles.clear()
    assert np.array_equal(q.recover(DATA, tile=16, out=tmp_path).low_rank, resumed.low_rank)
    assert solved_tiles == []
    assert resumed.low_rank == pytest.approx(q.recover(DATA, tile=16).low_rank, abs=1e-6)


def test_a_batch_goes_on_past_a_bad_file_and_skips_finished_ones(tmp_path):
    for name, deviation in ("a", 0.01), ("b", 0.02), ("c", 0.08):
        write_envi(tmp_path / f"{name}.bil", noisy(TRUTH, deviation))
    (tmp_path / "b.bil").write_bytes(b"cut short")

    first, second = (qtrpca("recover", pattern, "--out", tmp_path) for pattern in (tmp_path / "*", tmp_path))

    assert (first.exit_code, second.exit_code) == (1, 1)
    assert "b.bil has 9 bytes" in first.stderr
    assert len(first.stderr.splitlines()) == 1
    assert "2 done, 0 skipped, 1 failed" in first.stdout
    assert "0 done, 2 skipped, 1 failed" in second.stdout
    assert rms(q.read(tmp_path / "c_low_rank.hdr").data, TRUTH) < 0.03


def test_estimates_carry_over_only_on_replay(tmp_path):
    for name, deviation in ("quiet", 0.01), ("loud", 0.08):
        np.save(tmp_path / f"{name}.npy", noisy(TRUTH, deviation))
    [quiet] = q.recover_files(tmp_path / "quiet.npy", tmp_path / "0", q.Auto("fast"))

    [own], [replayed] = (
        q.recover_files(tmp_path / "loud.npy", tmp_path / str(replay), settings=quiet.outputs[2], replay=replay)
        for replay in (False, True)
    )

    assert own.report.given == q.Settings(q.Auto("fast"))
    assert np.mean(own.report.estimated.noise.scale) == pytest.approx(0.08, rel=0.15)
    assert replayed.report.given.noise == quiet.report.estimated.noise


def test_flags_reach_the_run_and_override_the_file(tmp_path):
    np.save(path := tmp_path / "a.npy", np.moveaxis(np.digitize(DATA, [0.25, 0.5, 0.75]), 0, -1))
    np.save(tmp_path / "mask.npy", np.arange(8) == 3)
    (tmp_path / "s.json").write_text(q.Report(given=q.Settings(q.Auto("best"), "YXC", tile=64)).to_json())
    flags = "--method tf-qrpca --rank 3 --levels 4 --value-range 0,1 --noise logistic --scale 5e-2"
    flags += " --format ome-tiff --progress"

    result = qtrpca(
        "recover",
        path,
        "--out",
        tmp_path / "out",
        "--settings",
        tmp_path / "s.json",
        "--mask",
        tmp_path / "mask.npy",
        *flags.split(),
    )

    expected = q.Settings(q.TFQRPCA(3), "YXC", q.Quantizer.uniform(4, (0, 1)), q.Logistic(0.05), 64)
    assert q.Report.load(tmp_path / "out" / "a_report.json").given == expected
    assert np.isnan(q.read(tmp_path / "out" / "a_low_rank.ome.tif").data[3]).all()
    assert "%|" in result.stderr


@pytest.mark.parametrize(
    "flags",
    [
        ["--boundaries", "0.5,0.2"],
        ["--axes", "YX"],
        ["--rank", "2"],
        ["--replay"],
        ["--format", "envi", "--axes", "TYX"],
    ],
)
def test_a_bad_option_is_one_line(tmp_path, flags):
    np.save(tmp_path / "a.npy", DATA)

    result = qtrpca("recover", tmp_path / "a.npy", "--out", tmp_path / "out", *flags)

    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert not (tmp_path / "out").exists()


def test_no_result_replaces_an_input_or_another_result(tmp_path):
    paths = [tmp_path / name for name in ("day1/scan.npy", "day2/scan.npy", "day2/SCAN.tif", "x.npy", "x_low_rank.npy")]
    for number, path in enumerate(paths):
        q.write(path, DATA + number)

    outcomes = q.recover_files(paths, tmp_path, overwrite=True)

    assert [outcome.status for outcome in outcomes] == ["done"] * 3 + ["failed", "done"]
    assert np.array_equal(np.load(paths[4]), DATA + 4)
    for number in range(3):
        assert rms(q.read(outcomes[number].outputs[0]).data, TRUTH + number) < 0.02
    assert "overwrite" in q.recover_files(paths[4], tmp_path, q.Auto("fast"))[0].error


def test_a_folder_of_bands_is_one_input_and_an_empty_one_an_error(tmp_path):
    for number, band in enumerate(DATA):
        q.write(tmp_path / "bands" / f"{number}.tif", band)
    (tmp_path / "empty").mkdir()

    outcomes = q.recover_files([tmp_path / "bands", tmp_path / "empty", tmp_path / "*.none"], tmp_path / "out")

    assert [outcome.status for outcome in outcomes] == ["done", "failed", "failed"]
    assert outcomes[0].report.sizes == {"C": 8, "Y": 40, "X": 48}


def test_too_little_disk_is_refused_before_any_work(tmp_path, monkeypatch, solved_tiles):
    np.save(tmp_path / "a.npy", DATA)
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=DATA.nbytes))

    [outcome] = q.recover_files(tmp_path / "a.npy", tmp_path / "out")

    assert "free" in outcome.error
    assert solved_tiles == []


def test_a_disk_that_fills_up_leaves_nothing_that_looks_finished(tmp_path, monkeypatch, solved_tiles):
    header = write_envi(tmp_path / "a.bil", DATA)
    write = q.io.sources.RawFile.__setitem__

    def fill_up(file, region, block):
        if "sparse" in file.path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, region, block)

    with monkeypatch.context() as patch:
        patch.setattr(q.io.sources.RawFile, "__setitem__", fill_up)
        [outcome] = q.recover_files(header, tmp_path / "out")

    assert "a_sparse.hdr: No space left" in outcome.error
    assert not [name for name in visible(tmp_path / "out") if "low_rank" not in name]
    assert q.recover_files(header, tmp_path / "out")[0].status == "done"
    assert len(solved_tiles) == 1


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_an_interrupted_command_resumes(tmp_path, stop, solved_tiles):
    header, out = write_envi(tmp_path / "a.bil", data := noisy(cube(8, 320, 320))), tmp_path / "out"
    command = [sys.executable, "-m", "napari_qtrpca", "recover", header, "--out", out, "--tile", "32"]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and len(list(out.glob(".*.tiles/*/*.json"))) < 3:
        time.sleep(0.005)
    process.send_signal(getattr(signal, stop))

    assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode
    assert visible(out) == []
    [outcome] = q.recover_files(header, out, tile=32)
    assert len(solved_tiles) <= 97
    assert len(list(out.iterdir())) == 5
    assert np.array_equal(q.read(header).data, data)
    assert np.asarray(q.read(outcome.outputs[0]).data) == pytest.approx(q.recover(data, tile=32).low_rank, abs=1e-6)


def test_a_cluster_gives_the_threaded_result_and_survives_a_killed_worker(tmp_path, monkeypatch):
    header = write_envi(tmp_path / "a.bil", noisy(cube(8, 160, 160)))
    threaded = q.recover(header, tile=32).low_rank
    monkeypatch.setattr(schedule, "on_threads", None)

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster:
        with Client(cluster) as client:
            victim = next(iter(client.run(os.getpid).values()))
            for result, region in q.iterate(header, tile=32, out=tmp_path / "killed"):  # noqa: B007
                if region and victim:
                    victim = os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
            in_memory = q.recover(q.read(header).data.persist(), tile=32).low_rank
        command = qtrpca(
            "recover",
            header,
            "--out",
            tmp_path / "out",
            "--tile",
            32,
            "--scheduler",
            cluster.scheduler_address,
        )

    assert command.exit_code == 0
    for low_rank in result.low_rank, in_memory, q.read(tmp_path / "out" / "a_low_rank.hdr").data:
        assert rms(low_rank, threaded) < 1e-6


def test_info_shows_the_file_and_the_run(tmp_path):
    header = write_envi(tmp_path / "a.bil", DATA, extra="wavelength = {1,2,3,4,5,6,7,8}\nbbl = {1,1,0,1,1,1,1,1}")

    output = qtrpca("info", header, "--tile", 24).output

    for expected in (
        "(8, 40, 48), float32",
        "1 to 8",
        "bad bands    2",
        "8 bands along C, Gaussian noise",
        "tiles        4",
        "a_low_rank.hdr",
    ):
        assert expected in output
    assert visible(tmp_path) == ["a.bil", "a.hdr"]


def test_the_demo_gains_and_can_be_run_twice(tmp_path):
    first, second = (qtrpca("demo", "--out", tmp_path) for _ in range(2))

    assert float(first.output.split(" dB gained")[0].split()[-1]) > 10
    assert second.output == first.output
    assert q.read(tmp_path / "before_and_after.png").shape[1] > 1000


def test_a_result_that_is_cut_short_or_stale_is_not_skipped(tmp_path):
    header, out = write_envi(tmp_path / "a.bil", DATA), tmp_path / "out"
    q.recover_files(header, out)
    (out / "a_low_rank.img").write_bytes(b"short")

    assert q.recover_files(header, out)[0].status == "done"
    write_envi(tmp_path / "a.bil", 10 * DATA)
    q.recover_files(header, out, format="ome-tiff", overwrite=True)
    assert "overwrite" in q.recover_files(header, out)[0].error


def test_a_folder_of_bands_stays_one_stack(tmp_path):
    for number, band in enumerate(DATA):
        q.write(tmp_path / f"{number}.tif", band)

    assert [outcome.status for _ in range(2) for outcome in q.recover_files(tmp_path, tmp_path)] == ["done", "skipped"]
    (tmp_path / "3.tif").write_bytes(b"damaged")
    [outcome] = q.recover_files(tmp_path, tmp_path)
    assert "3.tif" in outcome.error


def test_a_path_that_cannot_be_looked_at_does_not_stop_the_batch(tmp_path):
    np.save(tmp_path / "good.npy", DATA)

    outcomes = q.recover_files([tmp_path / ("x" * 300), tmp_path / "good.npy"], tmp_path / "out")

    assert [outcome.status for outcome in outcomes] == ["failed", "done"]
