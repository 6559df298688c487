"""Real kinds of noise are recognised with no settings."""

import numpy as np
import pytest

import napari_qtrpca as q
from scenes import cube, noisy, rms

TRUTH = cube(24, 64, 72)


def test_noise_that_differs_by_band_and_a_band_of_noise():
    deviations = np.linspace(0.01, 0.08, 24)
    deviations[7] = 3

    result = q.recover(noisy(TRUTH, deviations[:, None, None]))

    assert result.report.estimated.noise.scale == pytest.approx(deviations, rel=0.2)
    assert rms(np.delete(result.low_rank - TRUTH, 7, axis=0)) < 0.01


@pytest.mark.parametrize(
    ("photons", "gain", "offset", "read"),
    [(20, 4, 100, 3), (500, 0.5, 0, 0), (3, 1, 0, 0), (0.3, 1, 0, 0), (0.5, 7, 0, 0)],
)
def test_photon_noise_is_recognised_and_keeps_each_bands_flux(photons, gain, offset, read):
    light = gain * photons * np.maximum(TRUTH - 0.3, 0)
    data = np.rint(q.simulate.add_noise(offset + light, q.Poisson(gain, offset, read))).astype(np.uint16)

    result = q.recover(data)

    assert isinstance(result.report.estimated.noise, q.Poisson)
    assert result.report.estimated.quantizer is False
    assert result.report.estimated.noise.gain == pytest.approx(gain, rel=0.2)
    assert result.low_rank.min() >= 0
    assert result.low_rank.mean(axis=(1, 2)) - offset == pytest.approx(data.mean(axis=(1, 2)) - offset, rel=0.02)
    assert result.report.outlier_share < 1e-3
    assert rms(result.low_rank, offset + light) < 0.4 * rms(data, offset + light)


def test_saturated_values_are_censored_not_believed():
    result = q.recover(np.minimum(noisy(TRUTH), 0.7))

    over = TRUTH > 0.75
    assert rms(result.low_rank[over], TRUTH[over]) < 0.65 * rms(0.7, TRUTH[over])
    assert result.report.outlier_share < 0.005


def test_an_object_off_the_samples_lattice_sets_the_noise():
    truth = np.full((4, 1000, 1000), 5.0)
    truth[:, 200:290, 200:290] += 2000 * cube(4, 90, 90)

    result = q.recover(np.random.default_rng(0).poisson(truth), q.Auto("fast"))

    assert rms(result.low_rank[:, 200:290, 200:290], truth[:, 200:290, 200:290]) < 20


def test_a_band_far_brighter_than_its_neighbours_is_denoised():
    gains = np.where(np.arange(8) == 3, 10, 1)[:, None, None]

    assert rms(q.recover(gains * noisy(cube(8))).low_rank[3] / 10, cube(8)[3]) < 0.012


def test_grey_saved_as_colour_is_denoised_like_grey():
    grey = noisy(TRUTH[:1])

    assert rms(q.recover(np.repeat(grey, 3, axis=0)).low_rank, TRUTH[0]) < 1.1 * rms(q.recover(grey).low_rank, TRUTH[0])
