"""The correlation of noise, against its covariance matrix and against draws."""

import numpy as np
import pytest
from scipy import linalg

from napari_qtrpca.observation.correlation import LEAST_POWER, Correlation

pytestmark = pytest.mark.parametrize("lags", [(), (0.45,), (-0.3,), (0.6, 0.25, 0.05)])


def covariance(lags, size):
    return linalg.toeplitz(np.r_[1, lags, np.zeros(size)][:size])


def test_the_power_of_a_filter_is_its_quadratic_form(lags):
    for size in 1, 2, 8:
        filters = np.random.default_rng(0).normal(size=(5, size))

        assert Correlation(lags).matrix(size) == pytest.approx(covariance(lags, size))
        assert Correlation(lags).power(filters) == pytest.approx(np.diag(filters @ covariance(lags, size) @ filters.T))


def test_the_spectrum_is_the_fourier_transform_of_the_lags(lags):
    periodic = np.r_[1, lags, np.zeros(15 - 2 * len(lags)), lags[::-1]]

    spectrum = Correlation(lags).spectrum(np.linspace(0, np.pi, 9))

    assert spectrum == pytest.approx(np.maximum(np.fft.rfft(periodic).real, LEAST_POWER))
    assert Correlation(lags).redundancy == pytest.approx(np.sum(periodic**2))


def test_halving_gives_the_moments_of_the_means_of_pairs(lags):
    means = np.kron(np.eye(8), [0.5, 0.5])

    variance, halved = Correlation(lags).halved()

    assert variance * halved.matrix(8) == pytest.approx(means @ covariance(lags, 16) @ means.T)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_coloured_noise_has_the_correlation_along_its_axis_only(lags, axis):
    white = np.random.default_rng(0).standard_normal((41, 50, 60), np.float32)

    noise = Correlation(lags).coloured(white, axis)

    measured = [np.mean(noise * np.roll(noise, lag, axis)) for lag in range(5)]
    assert noise.dtype == np.float32
    assert measured == pytest.approx(covariance(lags, 5)[0], abs=0.02)
    assert np.mean(noise * np.roll(noise, 1, axis - 1)) == pytest.approx(0, abs=0.02)
