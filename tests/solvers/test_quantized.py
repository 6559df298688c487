"""What the quantized methods and their baselines share."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.solvers import METHODS
from scenes import cube, levels, noisy, rms, tubal

QUANTIZED = ["TNNQRPCA", "TFQRPCA", "T2MQRPCA", "QRPCABCD", "MFQRPCA"]


def spiked(truth, size=1.0):
    return truth + q.simulate.outliers(truth.shape, 0.05, size, law="signs", seed=3)


@pytest.mark.parametrize("method", [q.TNNQRPCA(bound=0.4), q.TFQRPCA(2, 0.05, bound=0.4)])
def test_the_bound_holds_without_breaking_the_low_rank(method):
    made, options = tubal()

    result = q.recover(made.data, method, **options)

    assert max(np.abs(result.low_rank).max(), np.abs(result.sparse).max()) == pytest.approx(0.4)
    assert q.tubal_rank(result.low_rank, 0.02) < 15
    assert rms(result.low_rank, made.truth) < 0.5 * rms(made.truth)


@pytest.mark.parametrize("name", QUANTIZED)
def test_untuned_methods_beat_the_input_and_fill_gaps(name):
    made, options = levels(cube())
    mask = np.random.default_rng(0).random(made.truth.shape) < 0.1

    result = q.recover(made.data, METHODS[name](), mask=mask, **options)

    assert rms(result.low_rank, made.truth) < 0.6 * rms(result.observed, made.truth)
    assert rms(result.low_rank[mask], made.truth[mask]) < 0.11
    assert not result.sparse[mask].any()


@pytest.mark.parametrize("name", ["TNNQRPCA", "TFQRPCA"])
@pytest.mark.parametrize("noise", [None, q.Logistic(), q.Poisson(0.002, 0, 0)])
def test_unquantized_data_with_each_noise(name, noise):
    truth = cube()

    result = q.recover(spiked(noisy(truth), 2), METHODS[name](), noise=noise)

    assert rms(result.low_rank, truth) < 0.05


@pytest.mark.parametrize(
    ("by_band", "whole"), [(q.MFQRPCA(2, 0.05), q.TFQRPCA(2, 0.05)), (q.QRPCABCD(30, 50), q.TNNQRPCA(30, 50))]
)
def test_band_by_band_methods_are_the_tensor_methods_at_depth_one(by_band, whole):
    made, options = levels(cube(3))

    together, alone = q.recover(made.data, by_band, **options), q.recover(made.data[1:2], whole, **options)

    assert together.low_rank[1] == pytest.approx(alone.low_rank[0], abs=1e-5)


def test_t2m_weights_pick_the_unfolding():
    made, options = levels(cube(12))

    low_rank = q.recover(made.data, q.T2MQRPCA(nuclear_weight=0.7, weights=(1e-9, 1e-9, 1)), **options).low_rank

    assert np.linalg.matrix_rank(low_rank.reshape(12, -1), rtol=1e-4) <= 6
    assert np.linalg.matrix_rank(low_rank.reshape(-1, 56), rtol=1e-4) == 56
