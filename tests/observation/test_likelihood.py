"""The tables and their kernels, against the distributions that they stand for."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

import napari_qtrpca as q
from napari_qtrpca.observation.levels import log_chances
from napari_qtrpca.observation.likelihood import Likelihood
from napari_qtrpca.observation.mixture import pattern_chances, patterns_of
from napari_qtrpca.observation.observed import Observed

UNEVEN = q.Quantizer([-0.4, 0.1, 0.25], (-1, 1))


LAWS = [(q.Logistic(0.1), stats.logistic), (q.Gaussian(0.2), stats.norm)]


def direct_cost(observed, law, x):
    edges = np.r_[-np.inf, observed.quantizer.boundaries, np.inf]
    low, high = ((edges[observed.data + end] - x) / observed.noise.scale for end in (0, 1))
    chance = np.where(low > 0, law.sf(low) - law.sf(high), law.cdf(high) - law.cdf(low))
    return -(np.log(chance) * observed.valid).sum(axis=0)


def random_levels(noise, repeats):
    rng = np.random.default_rng(0)
    shape = (repeats, 2, 5, 6)
    return Observed(rng.integers(4, size=shape), rng.random(shape) < 0.8, UNEVEN, noise), rng.uniform(-1, 1, shape[1:])


@pytest.mark.parametrize(("noise", "law"), LAWS)
@pytest.mark.parametrize("repeats", [1, 3, 40])
def test_costs_and_slopes_match_the_definition(noise, law, repeats):
    observed, x = random_levels(noise, repeats)
    likelihood, at = Likelihood.of(observed), x.astype(np.float32)

    slopes = (direct_cost(observed, law, x + 1e-6) - direct_cost(observed, law, x - 1e-6)) / 2e-6

    assert likelihood.costs(at) == pytest.approx(direct_cost(observed, law, x), rel=1e-3, abs=1e-3)
    assert likelihood.slopes(at) == pytest.approx(slopes, rel=2e-3, abs=0.01 * repeats)


@pytest.mark.parametrize(("noise", "law"), LAWS)
def test_shifts_minimize_the_penalised_cost(noise, law):
    observed, x = random_levels(noise, 2)

    shifts = Likelihood.of(observed).shifts(x.astype(np.float32), 3.0)

    for index in np.ndindex(x.shape):
        best = minimize_scalar(lambda c, i=index: direct_cost(observed, law, x + c)[i] + 3 * abs(c), bounds=(-3, 3))
        assert direct_cost(observed, law, x + shifts)[index] + 3 * abs(shifts[index]) <= best.fun + 1e-3


@pytest.mark.parametrize("noise", [q.Logistic(0.01), q.Gaussian(0.01)])
def test_far_tails_stay_finite_and_point_back(noise):
    far = np.array([-1e4, 1e4])
    logs = log_chances(UNEVEN.boundaries, noise, far)
    likelihood = Likelihood.of(Observed(np.ones((1, 1, 1, 2), int), None, UNEVEN, noise))

    assert np.isfinite(logs).all()
    assert np.exp(logs).sum(axis=0) == pytest.approx(1)
    assert np.sign(likelihood.slopes(far.astype(np.float32).reshape(1, 1, 2))).ravel().tolist() == [-1, 1]


def test_photon_levels_follow_the_poisson_law():
    rates = np.array([0.05, 1.0, 4.0])
    chances = np.exp(log_chances([0.5, 1.5, 2.5], q.Poisson(1, 0, 0), rates))

    assert chances[:3] == pytest.approx(stats.poisson.pmf(np.arange(3)[:, None], rates))


@pytest.mark.parametrize(("levels", "repeats"), [(4, 3), (2, 300), (6, 20), (64, 100)])
def test_patterns_occur_as_often_as_their_tables_say(levels, repeats):
    quantizer, noise = q.Quantizer.uniform(levels, (0, 1)), q.Logistic(0.1)
    data = q.simulate.degrade(np.full((1, 100, 100), 0.43), quantizer, noise, repeats=repeats).data

    chances, whole = pattern_chances(quantizer, noise, repeats, np.array([0.43]))
    seen = np.bincount(patterns_of(Observed(data, None, quantizer)).ravel(), minlength=len(chances)) / 1e4

    assert len(chances) <= 1100
    assert np.cumsum(seen) == pytest.approx(np.cumsum(chances[:, 0] * whole), abs=0.02)
