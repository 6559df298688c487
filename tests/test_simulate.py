"""Synthetic problems."""

import numpy as np
from scipy import stats

import napari_qtrpca as q


def test_simulated_repeats_share_their_outliers():
    truth = q.simulate.low_rank_tensor((4, 50, 50), 3)

    made = q.simulate.degrade(truth, None, q.Logistic(0.1), outlier_rate=0.2, repeats=3)

    assert (q.tubal_rank(truth), np.abs(truth).max(), np.mean(made.sparse != 0)) == (3, 1, 0.2)
    assert stats.kstest((made.data - truth - made.sparse).ravel() / 0.1, "logistic").pvalue > 0.01
