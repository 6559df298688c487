"""Two ways to turn a likelihood into Gaussian pseudo-observations, and to take a prior's answer back."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.models import Belief, Model
from napari_qtrpca.auto.priors.base import Estimate, PseudoObservations
from napari_qtrpca.denoise import pyramid
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import over_range

RELAXATION = 0.9
CAUTION, LINEAR_CAUTION = 0.65, 0.85  # no entry counts for less than this share of its neighbours' information
STEP_LIMIT = 5.0  # the least information, in one over the squared range


@kernel
def _newton_steps(
    start: int, stop: int, mean: NDArray, score: NDArray, information: NDArray, scales: NDArray,
    least: NDArray, floor: float, variance: NDArray,
) -> None:  # fmt: skip
    """Overwrite `score` with whitened pseudo-observations, and `information` with the whitened mean."""
    weights, spread, least = (
        np.zeros(stop - start, np.float32),
        np.zeros(stop - start, np.float32),
        least[start:stop],
    )
    for band in range(len(mean)):
        known, slope, at = information[band, start:stop], score[band, start:stop], mean[band, start:stop]
        scale, inverse = scales[band], np.float32(1) / scales[band]
        for i in range(stop - start):
            relative = known[i] * inverse * inverse
            weight = max(relative, least[i] + floor * inverse * inverse)
            spread[i] += (relative / (weight * weight)) ** 2
            known[i] = at[i] * scale
            slope[i] = known[i] + slope[i] * inverse / weight
            weights[i] += weight
    for i in range(stop - start):
        variance[start + i] = max(np.float32(len(mean)) / weights[i], np.sqrt(spread[i] / np.float32(len(mean))))


def _described(model: Model, values: NDArray, pilot: NDArray, variance: NDArray, scale: NDArray) -> PseudoObservations:
    observed = model.observed
    present = None if observed.known is None else np.max(observed.known_planes, axis=0)
    sizes = dict(zip(observed.tubes, observed.shape[:-2], strict=False))
    return PseudoObservations(values, pilot, variance, scale[:, None], sizes, present)


class Scoring:
    """Fisher scoring: ``mean + score / information``, each pixel with a variance of its own."""

    def start(self, model: Model) -> tuple[Model, Belief]:
        model, guess = model.screened()
        return model.smoothed(guess)

    def pseudo_observations(self, model: Model, belief: Belief) -> PseudoObservations:
        score, information = model.score(belief)
        bands, height, width = score.shape
        flat = [array.reshape(bands, -1) for array in (belief.mean, score, information)]
        floor = 0 if model.linear else STEP_LIMIT / (model.bounds[1] - model.bounds[0]) ** 2
        typical = flat[2][:, :: (height * width // 1000) | 1].astype(float) + floor
        scale = np.exp(np.log(typical).mean(axis=1) / 2).astype(np.float32)
        caution = LINEAR_CAUTION if model.linear else CAUTION
        least = pyramid.blurred((caution / bands * scale**-2 @ flat[2]).reshape(1, height, width))
        variance = np.empty((height, width), np.float32)
        arguments = *flat, scale, least.reshape(-1), np.float32(floor), variance.reshape(-1)
        over_range(_newton_steps, variance.size, 2048, *arguments)
        return _described(model, score, information, variance, scale)

    def absorbed(
        self, model: Model, before: Belief, seen: PseudoObservations, estimate: Estimate
    ) -> tuple[Belief, Belief]:
        """The new belief, and the one to score next."""
        low, high = model.bounds
        mean = estimate.mean.clip(low, high, out=estimate.mean)
        if model.linear:
            belief = Belief(mean)
            return belief, belief
        if not estimate.may_stop:
            mean -= before.mean
            mean *= np.float32(RELAXATION)
            mean += before.mean
        settled = min(estimate.leverage * float(np.mean(seen.scale**-2)), ((high - low) / 30) ** 2)
        belief = Belief(mean, max(before.variance / 2, settled))
        return belief, belief


class Propagation:
    """Expectation propagation with one variance: each entry is scored against what the others say of it."""

    def start(self, model: Model) -> tuple[Model, Belief]:
        model, guess = model.screened()
        if model.linear:
            return model, Belief(guess)
        return model, Belief(np.full_like(guess, guess.mean()), min(float(guess.var()), (_span(model) / 10) ** 2))

    def pseudo_observations(self, model: Model, cavity: Belief) -> PseudoObservations:
        score, information = model.score(cavity)
        precision = float(information.mean() if model.linear else np.mean(score**2))
        precision = max(precision, _span(model) ** -2)  # levels that say nothing must not send the estimate off
        values = cavity.mean + score / np.float32(precision)
        variance = np.full(values.shape[1:], max(1 / precision - cavity.variance, 0.05 / precision))
        return _described(model, values, cavity.mean, variance, np.ones(len(values), np.float32))

    def absorbed(
        self, model: Model, before: Belief, seen: PseudoObservations, estimate: Estimate
    ) -> tuple[Belief, Belief]:
        """The new belief, and the cavity: that belief less each entry's own pull on it."""
        leverage = estimate.leverage
        error = leverage * float(seen.variance[0, 0])
        cavity = Belief((estimate.mean - leverage * seen.values) / np.float32(1 - leverage), error / (1 - leverage))
        if not model.linear:
            span = _span(model)
            mean = cavity.mean.clip(model.bounds[0] - span, model.bounds[1] + span)
            cavity = Belief(mean, min(cavity.variance, (span / 3) ** 2))
        return Belief(estimate.mean, error), cavity


def _span(model: Model) -> float:
    return min(model.bounds[1] - model.bounds[0], 1e15)
