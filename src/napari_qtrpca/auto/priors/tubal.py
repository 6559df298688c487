"""The low-tubal-rank prior: optimal shrinkage of each Fourier slice, inside expectation propagation."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.models import Belief, Model
from napari_qtrpca.auto.priors.base import Effort, Pass
from napari_qtrpca.tensor.slices import FourierSlices

PASSES = {"trial": 4, "fast": 8, "balanced": 20, "best": 40}


def optimal_shrinkage(values: NDArray, aspect: float) -> tuple[NDArray, NDArray]:
    """The singular values of least squared error (Gavish and Donoho 2017), and that error for each.

    `values` are in units of the noise's standard deviation times the root of the longer side.
    """
    values = np.maximum(values.astype(float), 1 + math.sqrt(aspect))
    excess = values**2 - aspect - 1
    root = np.sqrt(np.maximum(excess**2 - 4 * aspect, 0))
    kept = np.where(root > 1e-2, root / values, 0)
    # The signal's square less the estimate's, in a form that does not cancel for large values.
    signal = (excess + root) / 2
    error = (signal**2 * (1 + aspect) + 3 * aspect * signal - aspect**2 / signal) / (signal * values**2)
    return kept, np.where(kept > 0, error, 0)


def _shrunk(unit: float, aspect: float, values: NDArray) -> NDArray:
    return unit * optimal_shrinkage(values / unit, aspect)[0]


def tubal_passes(model: Model, shape: tuple[int, ...], effort: Effort) -> Iterator[Pass]:
    guess = model.first_guess()
    slices, (short, long) = FourierSlices(shape, rank=4), sorted(shape[-2:])
    span = min(model.bounds[1] - model.bounds[0], 1e15)
    cavity = Belief(np.full_like(guess, guess.mean()), min(float(guess.var()), (span / 10) ** 2))
    if model.linear:
        cavity = Belief(guess, 0.0)
    last = cavity.mean
    for number in range(1, PASSES[effort] + 1):
        score, information = model.score(cavity)
        precision = float(information.mean() if model.linear else np.mean(score**2))
        precision = max(precision, span**-2)  # levels that say nothing must not send the estimate off
        noisy = cavity.mean + score / np.float32(precision)
        variance = max(1 / precision - cavity.doubt, 0.05 / precision)
        unit = math.sqrt(len(guess) * long * variance)
        slices.decompose(noisy)
        estimate = slices.compose(functools.partial(_shrunk, unit, short / long))
        estimate = estimate.reshape(guess.shape)
        values, weights = slices.spectrum()
        share = float(np.clip(weights @ optimal_shrinkage(values / unit, short / long)[1] / short, 1e-4, 0.9))
        # What the other entries say of each entry: the estimate, less the entry's own pull on it.
        cavity = Belief((estimate - share * noisy) / np.float32(1 - share), share * variance / (1 - share))
        if not model.linear:
            cavity = Belief(
                cavity.mean.clip(model.bounds[0] - span, model.bounds[1] + span), min(cavity.doubt, (span / 3) ** 2)
            )
        model.learn(cavity)
        change = math.sqrt(np.mean((estimate - last) ** 2) / variance)
        last, edge = estimate, unit * (1 + math.sqrt(short / long))
        progress = number / PASSES[effort]
        belief = Belief(estimate, share * variance)
        yield Pass(
            belief,
            change,
            progress,
            slices.complete and number > 3,
            slices.leading_values / edge,
            slices.rank,
        )
