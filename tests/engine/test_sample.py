"""What the sample covers."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.engine.sample import draw_sample
from napari_qtrpca.engine.source import Source
from scenes import cube, noisy


def sample_of(data, tubes):
    return draw_sample(Source.checked(q.Stack(data, "TZCYX"), None), tubes)


@pytest.mark.parametrize(
    ("shape", "tubes", "shortest"),
    [
        ((1000, 1, 1, 8, 8), "T", 64),
        ((40, 300, 2, 4, 4), "TZC", 1),
        ((90, 1, 31, 6, 6), "TC", 8),
        ((9, 1, 300, 50, 70), "TC", 1),
        ((20, 7, 3, 8, 8), "C", 1),
    ],
)
def test_the_sample_spans_every_axis_and_knows_its_places(shape, tubes, shortest):
    data = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)

    sample = sample_of(data, tubes)

    indices = [sample.indices[axis] for axis in "TZCYX"]
    assert np.array_equal(sample.block.values[0], data[np.ix_(*indices)])
    assert all((np.diff(along) > 0).all() for along in indices)
    assert [(along[0], along[-1]) for along in indices[:2]] == [(0, size - 1) for size in shape[:2]]
    assert len(indices[2]) == shape[2]
    runs = np.split(indices[0], np.flatnonzero(np.diff(indices[0]) > 1) + 1)
    assert len(runs) >= 3
    assert min(map(len, runs)) >= shortest


@pytest.mark.parametrize("plane", [(0, 0, 0), (1, 0, 3), (0, 1, 7)])
def test_a_lone_object_in_any_plane_is_in_the_sample(plane):
    data = np.random.default_rng(0).random((2, 2, 8, 512, 512), np.float32)
    data[plane][120:136, 120:136] += 50

    assert sample_of(data, "TZC").block.values.max() > 50


def test_a_bleaching_movie_keeps_its_peak():
    y, x = np.mgrid[:16, :16]
    truth = 10 + 200 * np.exp(-np.arange(700) / 60)[:, None, None] * np.exp(-((y - 8) ** 2 + (x - 8) ** 2) / 30)
    data = np.rint(noisy(truth, 1.5)).astype(np.uint16)

    result = q.recover(data, q.Auto("fast"), axes="TYX")

    assert result.low_rank.max() > 0.9 * truth.max()


def test_frames_that_are_separate_problems_all_inform_the_noise():
    truth = np.stack([cube(4, 24, 24)] * 5)
    data = noisy(truth)
    data[2] = 0.5

    result = q.recover(data, q.TNNQRPCA(max_iterations=3), axes="TCYX")

    assert np.mean(result.report.estimated.noise.scale) == pytest.approx(0.03, rel=0.4)
