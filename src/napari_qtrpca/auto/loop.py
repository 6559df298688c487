"""The one loop of the default method: the model gives pseudo-observations, and a prior denoises them."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto import messages
from napari_qtrpca.auto.models import Belief, Model, model_of
from napari_qtrpca.auto.priors import PRIORS
from napari_qtrpca.auto.priors.base import Effort
from napari_qtrpca.observation.observed import Observed

WATCHED_PIXELS = 1000


class Pass(NamedTuple):
    """The state after one pass.

    Attributes
    ----------
    change : float
        The root mean square of the last move, in standard deviations of the noise.
    may_stop, singular_values, rank
        As in `Estimate`.
    """

    model: Model
    belief: Belief
    change: float
    progress: float
    may_stop: bool
    singular_values: NDArray
    rank: int


def _watched(planes: NDArray) -> NDArray:
    flat = planes.reshape(len(planes), -1)
    return flat[:, :: (flat.shape[1] // WATCHED_PIXELS) | 1].copy()


def passes(observed: Observed, prior: str, effort: Effort) -> Iterator[Pass]:
    """Ever better beliefs about one tile."""
    model = model_of(observed)
    schedule = PRIORS[prior](effort, model.linear and observed.known is None)
    exchange = messages.Propagation() if schedule[0].needs_white_noise else messages.Scoring()
    model, cavity = exchange.start(model)
    before, workspace = _watched(cavity.mean), None
    for number, step in enumerate(schedule, start=1):
        seen = exchange.pseudo_observations(model, cavity)
        estimate = step.denoise(seen, workspace)
        belief, cavity = exchange.absorbed(model, cavity, seen, estimate)
        after, workspace = _watched(belief.mean), estimate.workspace
        change = math.sqrt(np.mean(((after - before) * seen.scale) ** 2) / np.median(seen.variance[::4, ::4]))
        before = after
        del seen
        scored = cavity
        model, cavity = model.learned(cavity, number)
        belief = cavity if belief is scored else belief
        progress = number / len(schedule)
        yield Pass(model, belief, change, progress, estimate.may_stop, estimate.singular_values, estimate.rank)


def last_pass(observed: Observed, prior: str, effort: Effort) -> Pass:
    return deque(passes(observed, prior, effort), maxlen=1)[0]
