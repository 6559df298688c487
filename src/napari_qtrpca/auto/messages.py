"""Two ways to take turns between a likelihood and a prior."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.models import Belief, Model
from napari_qtrpca.auto.priors.base import Estimate
from napari_qtrpca.denoise.noisy import Noisy
from napari_qtrpca.runtime.blocks import entrywise

RELAXATION = 0.9
LEVERAGE = 0.035  # about the share of the noise that stays in an estimate of three bands or fewer


class Scoring:
    """Fisher scoring: each entry's pseudo-observation has a variance of its own."""

    def start(self, model: Model, guess: NDArray) -> tuple[Model, Belief]:
        return model.smoothed(guess)

    def pseudo_observations(self, model: Model, belief: Belief) -> Noisy:
        return model.pseudo_observations(belief)

    def absorbed(self, model: Model, before: Belief, seen: Noisy, estimate: Estimate) -> tuple[Belief, Belief]:
        """The new belief, and the one to score next."""
        low, high = model.bounds
        mean = entrywise(lambda mean: mean.clip(low, high), estimate.mean, out=estimate.mean)
        if model.linear:
            belief = Belief(mean)
            return belief, belief
        if not estimate.may_stop:
            mean -= before.mean
            mean *= np.float32(RELAXATION)
            mean += before.mean
        settled = min(
            LEVERAGE * min(1, 3 / len(mean)) * float(np.median(seen.variance[:, ::4, ::4])), ((high - low) / 30) ** 2
        )
        belief = Belief(mean, max(before.variance / 2, settled))
        return belief, belief


class Propagation:
    """Expectation propagation with one variance: each entry is scored against what the others say of it."""

    def start(self, model: Model, guess: NDArray) -> tuple[Model, Belief]:
        model = model.without_detail()
        if model.linear:
            return model, Belief(guess)
        return model, Belief(np.full_like(guess, guess.mean()), min(float(guess.var()), (_span(model) / 10) ** 2))

    def pseudo_observations(self, model: Model, cavity: Belief) -> Noisy:
        score, information = model.score(cavity)
        precision = float(information.mean() if model.linear else np.mean(score**2))
        precision = max(precision, _span(model) ** -2)  # levels that say nothing must not send the estimate off
        values = cavity.mean + score / np.float32(precision)
        variance = np.full((len(values), 1, 1), max(1 / precision - cavity.variance, 0.05 / precision), np.float32)
        return Noisy(values, variance, model.observed.sizes)

    def absorbed(self, model: Model, before: Belief, seen: Noisy, estimate: Estimate) -> tuple[Belief, Belief]:
        """The new belief, and the cavity: that belief less each entry's own pull on it."""
        leverage = float(estimate.leverage)
        error = leverage * float(seen.variance.flat[0])
        cavity = Belief((estimate.mean - leverage * seen.values) / np.float32(1 - leverage), error / (1 - leverage))
        cavity = cavity._replace(variance=model.error_variance(cavity))
        if not model.linear:
            span = _span(model)
            mean = cavity.mean.clip(model.bounds[0] - span, model.bounds[1] + span)
            cavity = Belief(mean, min(cavity.variance, (span / 3) ** 2))
        return Belief(estimate.mean, error), cavity


def _span(model: Model) -> float:
    return min(model.bounds[1] - model.bounds[0], 1e15)
