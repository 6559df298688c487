"""The tubal prior, against random matrices."""

import numpy as np
import pytest

from napari_qtrpca.auto.priors.tubal import optimal_shrinkage


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("signal", [1.2, 3.0, 50.0])
def test_optimal_shrinkage_predicts_its_own_error(signal):
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        truth = np.zeros((150, 300))
        truth[0, 0] = signal
        left, values, right = np.linalg.svd(truth + rng.normal(size=truth.shape) / 300**0.5, full_matrices=False)
        kept, predicted = optimal_shrinkage(values[:1], 0.5)
        errors.append([np.sum((kept * np.outer(left[:, 0], right[0]) - truth) ** 2), predicted[0]])

    measured, predicted = np.mean(errors, axis=0)
    assert measured == pytest.approx(predicted, rel=0.1)
