"""TRPCA, RPCA and SNN solve their published problems."""

import numpy as np
import pytest

import napari_qtrpca as q
from scenes import cube, rms


def spiked(truth, size=1.0):
    return truth + q.simulate.outliers(truth.shape, 0.05, size, law="signs", seed=3)


@pytest.mark.parametrize(("axes", "shape", "tubes"), [("CYX", (10, 40, 40), None), ("TCYX", (3, 4, 40, 40), "TC")])
def test_trpca_recovers_exactly_to_double_precision(axes, shape, tubes):
    truth = q.simulate.low_rank_tensor(shape, 3, factors="normal")
    data = spiked(truth)
    data[np.random.default_rng(0).random(shape) < 0.1] = np.nan

    result = q.recover(data, q.TRPCA(tubes=tubes, tolerance=1e-14), axes=axes)

    assert q.metrics.relative_error(result.low_rank, truth) < 1e-11
    assert result.report.estimated.method.weight == pytest.approx((40 * np.prod(shape[:-2])) ** -0.5)


def test_trpca_recovers_near_the_edge_of_its_phase_diagram():
    truth = q.simulate.low_rank_tensor((20, 60, 60), 9, factors="normal")
    data = truth + q.simulate.outliers(truth.shape, 0.17, law="signs")

    assert q.metrics.relative_error(q.recover(data, q.TRPCA()).low_rank, truth) < 1e-6


def test_axes_outside_the_tubes_are_independent_problems():
    data = spiked(cube(6)).reshape(2, 3, 48, 56)

    assert np.array_equal(q.recover(data, q.TRPCA(), axes="TCYX").low_rank[1], q.recover(data[1], q.TRPCA()).low_rank)


def test_rpca_and_snn_recover_their_own_kinds_of_rank():
    rng = np.random.default_rng(0)
    matrices = rng.normal(size=(3, 60, 2)) @ rng.normal(size=(3, 2, 60))
    tucker = np.einsum("abc,ia,jb,kc->ijk", rng.normal(size=(2, 2, 2)), *rng.normal(size=(3, 30, 2)))

    for method, truth in (q.RPCA(), matrices), (q.SNN(), tucker):
        result = q.recover(spiked(truth, 10), method, mask=rng.random(truth.shape) < 0.05)
        assert q.metrics.relative_error(result.low_rank, truth) < 1e-6


def test_a_video_splits_into_its_background_and_what_moves():
    background = cube(1)[0]
    video = np.repeat(background[None], 30, axis=0)
    for frame in range(30):
        video[frame, 5 + frame : 11 + frame, frame : frame + 4] = 1.5

    result = q.recover(video, q.TRPCA(), axes="TYX")

    assert rms(result.low_rank, background) < 0.03
    assert result.sparse[video == 1.5].min() > 0.3
