"""How the data was recorded, as far as a sample tells."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_qtrpca.auto.loop import last_pass
from napari_qtrpca.estimate import dither
from napari_qtrpca.estimate.noise import clipping_limits, estimate_noise
from napari_qtrpca.estimate.priors import best_prior, compare_priors
from napari_qtrpca.observation import Noise, Quantizer
from napari_qtrpca.observation.noise import Variance, fitted_law
from napari_qtrpca.observation.observed import Observed

MOST_REFITS = 8


@dataclass(frozen=True)
class Calibration:
    """All that the tiles of a stack share, with no field left open.

    Attributes
    ----------
    limits : (float, float)
        The values at which the recording clips.
    leads : tuple of (str, float)
        The comparison of the priors, if measuring the noise took one.
    """

    quantizer: Quantizer | None
    noise: Noise
    limits: tuple[float, float] = (-math.inf, math.inf)
    leads: tuple[tuple[str, float], ...] = ()

    def applied_to(self, observed: Observed) -> Observed:
        return replace(observed, quantizer=self.quantizer, noise=self.noise, limits=self.limits)


def calibrate(sample: Observed, channels: int) -> Calibration:
    """Complete a sample's quantizer and noise, keeping what was given. The stack has `channels` bands."""
    if sample.quantizer:
        quantizer, noise, leads = dither.fit_levels(sample)
        return Calibration(quantizer, noise, leads=tuple(leads.items()))
    given = sample.noise
    limits = clipping_limits(sample.data if sample.valid is None else sample.data[sample.valid])
    sample = replace(sample, limits=limits)
    noise = given if given and given.complete else fitted_law(given, estimate_noise(sample, channels))
    if noise.grows_with_light:
        # A count of zero is a count, not a clipped value.
        return Calibration(None, noise, (-math.inf, limits[1]))
    if noise is given:
        return Calibration(None, noise, limits)
    sample = replace(sample, noise=noise)
    leads = compare_priors(sample)
    if best_prior(sample, leads) == "tubal":
        noise = _from_residual(sample, noise, given)
    return Calibration(None, noise, limits, tuple(leads.items()))


def _from_residual(sample: Observed, noise: Noise, given: Noise | None) -> Noise:
    """A tensor of low tubal rank need not be smooth, so its finest details are not its noise."""
    _, height, width = sample.planes
    for _ in range(MOST_REFITS):
        fit = last_pass(replace(sample, noise=noise), "tubal", "fast")
        residual = (sample.mean.reshape(sample.planes) - fit.model.origin - fit.belief.mean)[sample.known_planes]
        freedom = max(1 - fit.rank * (height + width - fit.rank) / (height * width), 0.3)
        variance = (float(np.median(np.abs(residual))) / 0.6745) ** 2 * len(sample.data) / freedom
        if variance > 0.8 * np.median(noise.variance().floor):
            break
        noise = fitted_law(given, Variance(np.array([max(variance, 1e-14)])))
    return noise
