"""Tiles on a dask cluster."""

import os
import signal

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import napari_qtrpca as q
from napari_qtrpca.cli import main
from napari_qtrpca.engine import schedule
from napari_qtrpca.engine.plan import Plan
from scenes import cube, noisy, rms, write_envi


def qtrpca(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_cluster_gives_the_threaded_result_and_survives_a_killed_worker(tmp_path, monkeypatch):
    header = write_envi(tmp_path / "a.bil", noisy(cube(8, 160, 160)))
    local = q.recover(header, tile=32)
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
            np.save(changing := tmp_path / "b.npy", local.low_rank)
            updates = q.iterate(changing, tile=32, out=tmp_path / "changed")
            next(updates)
            np.save(changing, 2 * local.low_rank)
            with pytest.raises(q.InputError, match="has changed"):
                list(updates)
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
    assert not list(tmp_path.glob("changed/.*.tiles/*/*.json"))
    for low_rank in result.low_rank, in_memory, q.read(tmp_path / "out" / "a_low_rank.hdr").data:
        assert rms(low_rank, local.low_rank) < 1e-6
    assert rms(result.uncertainty, local.uncertainty) < 1e-6


def test_overlapping_runs_of_frames_are_blended_on_a_cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(q.Auto, "deepest", 16)
    np.save(path := tmp_path / "a.npy", noisy(cube(32, 24, 24)))
    options = {"method": q.Auto("fast", "space-time"), "axes": "TYX"}
    threaded = q.recover(path, **options)
    monkeypatch.setattr(schedule, "on_threads", None)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster, Client(cluster):
        results = [q.recover(path, out=out, **options) for out in (None, tmp_path / "out")]

    assert threaded.report.tiles == 2
    for result in results:
        assert rms(result.low_rank, threaded.low_rank) < 1e-6


def test_small_files_go_to_the_workers_whole(tmp_path, monkeypatch):
    paths, method = [tmp_path / f"{number}.tif" for number in range(5)], q.TRPCA(tolerance=0.1)
    for number, path in enumerate(paths):
        q.write(path, noisy(cube(3, 16, 16)) + number, axes="CYX")
    threaded = q.recover_files(paths, tmp_path / "threads", method, format="hspy")
    monkeypatch.setattr(Plan, "resolved", None)

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, Client(cluster):
        monkeypatch.chdir(tmp_path)  # where the workers are not
        outcomes = q.recover_files(paths, "cluster", method, format="hspy")
        written_here = q.write("here.hspy", q.read(paths[0]))

    np.testing.assert_array_equal(q.read(written_here).data.transpose(2, 0, 1), q.read(paths[0]).data)
    assert [(each.path, each.status) for each in outcomes] == [(path, "done") for path in paths]
    for ours, theirs in zip(outcomes, threaded, strict=True):
        np.testing.assert_array_equal(q.read(ours.outputs[0]).data, q.read(theirs.outputs[0]).data)
