"""Choosing the published methods' parameters."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtr

from napari_qtrpca.auto.models import Belief, model_of
from napari_qtrpca.observation.likelihood import Likelihood
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.tensor.slices import FourierSlices

HELD_OUT = 0.05
SLOPE_SPREAD = 0.8  # the slopes' standard deviation where the data is informative, in one over deviations


def huber_cap(outlier_rate: float) -> float:
    """The cap on the slopes that is minimax for this share of outliers (Huber 1964)."""
    rate = min(max(outlier_rate, 1e-6), 0.5)

    def excess(cap: float) -> float:
        return 2 * math.exp(-(cap**2) / 2) / (math.sqrt(2 * math.pi) * cap) - 2 * ndtr(-cap) - rate / (1 - rate)

    return SLOPE_SPREAD * float(brentq(excess, 0.1, 6))


def _capped_slopes(observed: Observed, estimate: NDArray, cap: float) -> tuple[NDArray, float]:
    likelihood = Likelihood.of(observed)
    slopes = likelihood.slopes(np.ascontiguousarray(estimate, np.float32)) * np.float32(likelihood.deviation)
    return slopes.clip(-cap, cap), likelihood.deviation


def _correlation_gain(observed: Observed) -> float:
    """About how much correlation raises the largest singular values of the noise."""
    terms = observed.variance()
    return math.sqrt(terms.along_c.redundancy * terms.along_y.redundancy * terms.along_x.redundancy)


def slope_noise(observed: Observed, estimate: NDArray, cap: float) -> float:
    """The root mean square of the capped slopes at a good estimate, in one over deviations."""
    # An estimate that fits every entry would otherwise leave no shrinkage at all.
    white = max(float(np.sqrt(np.mean(_capped_slopes(observed, estimate, cap)[0] ** 2))), 0.05)
    return white * _correlation_gain(observed)


def linearised(observed: Observed, estimate: NDArray, cap: float) -> NDArray:
    """The estimate after one Newton step, in units of the noise that the step brings."""
    slopes, deviation = _capped_slopes(observed, estimate, cap)
    nudge = 0.5 * deviation
    bend = float(
        np.mean(_capped_slopes(observed, estimate + nudge, cap)[0] - _capped_slopes(observed, estimate - nudge, cap)[0])
    )
    return (
        (estimate * (bend / deviation) - slopes)
        / max(float(np.sqrt(np.mean(slopes**2))), 1e-3)
        / _correlation_gain(observed)
    )


def leading_values(tensor: NDArray) -> NDArray:
    """The singular values of each Fourier slice of a unitary transform, as (slices, values)."""
    slices = FourierSlices(tensor.shape, rank=min(tensor.shape[-2:]))
    slices.decompose(np.ascontiguousarray(tensor, np.float32))
    return np.concatenate([batch.subspace.values for batch in slices.batches]) / math.sqrt(len(slices.planes))


def rank_above_noise(values: NDArray, shape: tuple[int, ...]) -> int:
    """The rank whose every component is, on average over the slices, clearly above unit noise."""
    edge = math.sqrt(shape[-2]) + math.sqrt(shape[-1])
    return max(int(np.count_nonzero(np.mean(values**2, axis=0) > (1.15 * edge) ** 2)), 1)


class Judge:
    """Scores estimates on entries that their fit did not see, under the outlier mixture."""

    def __init__(self, observed: Observed) -> None:
        self.held = observed.held_out(HELD_OUT)
        self.training, self.model = observed.only(~self.held), model_of(observed)

    def cost(self, estimate: NDArray) -> float:
        belief = Belief((estimate - np.float32(self.model.origin)).reshape(self.training.planes))
        return -float(
            self.model.log_likelihood(belief)[self.held.reshape(belief.mean.shape)].sum() / max(self.held.sum(), 1)
        )
