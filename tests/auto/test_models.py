"""The observation models, against the distributions that they stand for."""

import numpy as np
import pytest
from scipy import stats

import napari_qtrpca as q
from napari_qtrpca.auto.models import Belief, model_of
from napari_qtrpca.observation.observed import Observed
from scenes import SIX, cube


def test_values_are_weighed_by_the_mixture_of_noise_and_flat_outliers():
    values = np.linspace(-0.3, 0.6, 40).reshape(1, 1, 1, 40)
    model = model_of(Observed(values, noise=q.Gaussian(0.1))).without_detail()

    score, information = model.score(Belief(np.full((1, 1, 40), -model.origin, np.float32), 0.0))

    clean = (1 - model.outlier_rate) * stats.norm.pdf(values[0], 0, 0.1)
    assert score == pytest.approx(values[0] / 0.01 * clean / (clean + model.outlier_rate / 0.9), rel=0.01, abs=1e-3)
    assert information == pytest.approx(100)


@pytest.mark.parametrize("quantizer", [None, SIX])
def test_a_model_gives_the_same_answers_however_often_it_is_asked(quantizer):
    data = q.simulate.degrade(cube(), quantizer, q.Gaussian(0.05), outlier_rate=0.05).data
    model = model_of(Observed(data[None], None, quantizer, q.Gaussian(0.05)))

    def answers():
        screened, guess = model.screened()
        smoothed, belief = screened.smoothed(guess)
        learned = smoothed.learned(belief)
        return guess, model.log_likelihood(belief), *model.score(belief), *learned.decomposition(belief)

    for first, second in zip(answers(), answers(), strict=True):
        assert np.array_equal(first, second)
