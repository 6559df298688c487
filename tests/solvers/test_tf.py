"""TF-QRPCA solves its published problem."""

import numpy as np
import pytest
from scipy.special import expit

import napari_qtrpca as q
from scenes import rms, tubal


def gradient(made, options, x):
    edges = np.r_[-np.inf, options["quantizer"].boundaries, np.inf]
    data = made.data.reshape(-1, *x.shape)
    return (expit((x - edges[data + 1]) / 0.05) - expit((edges[data] - x) / 0.05)).sum(axis=0) / 0.05


def test_tf_is_stationary_at_its_rank_and_sparsity():
    made, options = tubal(0.1)

    result = q.recover(made.data, q.TFQRPCA(2, 0.08, tolerance=1e-4), **options)

    u, _, v = (factor[..., :2] for factor in q.t_svd(result.low_rank.astype(float)))
    slopes = gradient(made, options, result.low_rank) * (result.sparse == 0)
    assert q.tubal_rank(result.low_rank, 1e-4) == 2
    assert 0.07 < np.mean(result.sparse != 0) <= 0.08
    assert rms(q.t_product(q.t_transpose(u), slopes)) + rms(q.t_product(slopes, v)) < 0.03 * rms(slopes)


@pytest.mark.parametrize("select", ["noise", "aic"])
def test_tf_finds_the_rank(select):
    made, options = tubal(0, rank=3, shape=(6, 60, 60))

    report = q.recover(made.data, q.TFQRPCA(select=select), **options).report

    assert report.estimated.method.rank == 3
    if select == "aic":
        path = [trial for trial in report.selection if "aic" in trial]
        assert [trial["rank"] for trial in path] == [2, 3, 4]
        assert min(path, key=lambda trial: trial["aic"])["rank"] == 3


@pytest.mark.parametrize("sparsity", [0.0, 0.1])
def test_a_generous_rank_does_not_run_away_in_the_dark(sparsity):
    truth = np.zeros((8, 48, 48))
    truth[:, 10:30, 15:35] = np.linspace(0.3, 0.9, 8)[:, None, None]
    quantizer, noise = q.Quantizer.uniform(6, (0, 1)), q.Logistic(0.05)
    data = q.simulate.degrade(truth, quantizer, noise, outlier_rate=sparsity).data

    result = q.recover(data, q.TFQRPCA(6, sparsity), quantizer=quantizer, noise=noise)

    assert rms(result.low_rank, truth) < 0.1
