"""Long movies and volumes, which are cut into overlapping runs of planes."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.engine.tiles import Grid
from scenes import cube, noisy, rms

SCENE = cube(1, 32, 100)[0]
TRUTH = np.stack([SCENE[:, frame : frame + 32] for frame in range(64)])
DATA = noisy(TRUTH, 0.1)
OPTIONS = {"method": q.Auto("fast", "space-time"), "axes": "TYX", "noise": q.Gaussian(0.1)}


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(q.Auto, "deepest", 16)


def grid_of(method=None, tile=None, **sizes):
    return Grid.of(dict.fromkeys("RTZC", 1) | {"Y": 20, "X": 40} | sizes, method or q.Auto(), tile)


@pytest.mark.parametrize(
    ("method", "sizes", "margins"),
    [
        (q.Auto(), {"T": 40}, (4, 0, 0)),
        (q.Auto(), {"T": 2, "Z": 40}, (0, 4, 0)),
        (q.Auto(), {"T": 40, "C": 2}, (2, 0, 0)),
        (q.Auto(), {"T": 16}, (0, 0, 0)),
        (q.Auto(tubes="C"), {"T": 40, "C": 2}, (0, 0, 0)),
        (q.TRPCA(), {"T": 40}, (0, 0, 0)),
    ],
)
def test_runs_overlap_only_along_a_cut_axis_that_is_solved_together(method, sizes, margins):
    assert grid_of(method, **sizes).margins == (*margins, 0, 0)


@pytest.mark.parametrize("frames", [17, 40])
def test_blending_runs_and_tiles_of_one_array_gives_that_array(frames):
    array = np.random.default_rng(0).random((frames, 1, 1, 20, 40))
    grid = grid_of(tile=16, T=frames)
    whole = tuple(slice(0, size) for size in array.shape)

    assert grid.blended(whole, lambda index: array[grid.extent(index)], float) == pytest.approx(array)
    assert sum(array[grid.extent(index)].size for index in grid) == pytest.approx(grid.coverage * array.size)


def test_one_run_fades_into_the_next():
    grid = grid_of(T=32)
    whole = tuple(slice(0, size) for size in (32, 1, 1, 20, 40))

    fade = grid.blended(whole, lambda index: np.full((20, 1, 1, 20, 40), index[0]), float)[:, 0, 0, 0, 0]

    assert np.array_equal(np.flatnonzero((fade > 0) & (fade < 1)), np.arange(12, 20))
    assert 0 <= np.diff(fade).min() <= np.diff(fade).max() < 0.2


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_planes_at_a_join_are_as_good_as_the_others(axes):
    """Runs that do not overlap leave a quarter more error there."""
    result = q.recover(DATA, **OPTIONS | {"axes": axes})

    at_joins = [15, 16, 31, 32, 47, 48]
    between = [7, 8, 23, 24, 39, 40, 55, 56]
    assert result.report.tiles == 4
    assert rms(result.low_rank[at_joins], TRUTH[at_joins]) < 1.12 * rms(result.low_rank[between], TRUTH[between])
    assert result.low_rank + result.sparse + result.residual == pytest.approx(DATA, abs=1e-6)


@pytest.mark.parametrize("tile", [None, 16])
def test_a_fault_in_an_overlap_is_counted_once(tile):
    data = DATA[:32].copy()
    for frame in range(12, 20):
        data[frame, 7 * frame % 26 + 3, 11 * frame % 26 + 3] += 5

    result = q.recover(data, tile=tile, **OPTIONS)

    assert result.report.faults == {"spikes": np.count_nonzero(result.outlier_probability > 0.5)}
    assert result.report.faults["spikes"] == 8


def test_a_resumed_run_on_disk_and_a_live_one_give_the_result_in_memory(tmp_path):
    np.save(path := tmp_path / "a.npy", DATA)
    expected = q.recover(path, **OPTIONS)

    updates = q.iterate(path, out=tmp_path / "out", threads=1, **OPTIONS)
    next(region for _, region in updates if region)
    updates.close()
    resumed = q.iterate(path, out=tmp_path / "out", **OPTIONS)
    progress = next(resumed).recovery.report.progress
    *_, (on_disk, _) = resumed
    *earlier, (live, _) = q.iterate(path, **OPTIONS)

    assert progress > 0
    assert {region[0].start for _, region in earlier if region} == {0, 16, 32, 48}
    for result in on_disk, live:
        assert rms(result.low_rank, expected.low_rank) < 1e-6
        assert result.report.faults == expected.report.faults
