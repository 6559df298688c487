"""Repeatability, memory, updates and cancelling."""

import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import napari_qtrpca as q
from scenes import cube, noisy, rms

DATA = noisy(cube(8, 30, 36))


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
    assert updates[-1].recovery.report.stop == "completed"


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


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_recovery_kept_from_the_first_update_shows_the_last(tmp_path, on_disk):
    updates = q.iterate(DATA, tile=16, out=tmp_path if on_disk else None)
    kept = next(updates).recovery

    *_, last = updates

    assert kept is last.recovery
    assert kept.report.finished
    assert rms(kept.low_rank, DATA) < 0.05
    for name in "low_rank", "report", "request":
        with pytest.raises(AttributeError):
            setattr(kept, name, None)
