"""Whether a sample is an image or a tensor of low tubal rank, and a quick fit of either."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.loop import Pass, last_pass
from napari_qtrpca.auto.models import model_of
from napari_qtrpca.denoise import pyramid
from napari_qtrpca.observation import Noise
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.observation.robust import quantile
from napari_qtrpca.runtime.threads import parallel_map

HELD_TO_COMPARE, HELD_TO_PREDICT = 0.04, 0.15
FEWEST_HELD = 30
TRIAL_ENTRIES = 1 << 18
SHORTEST_SIDE = 6
LEAD = 1.5  # standard errors of the held-out log-likelihood


def is_image(sample: Observed) -> bool:
    """Whether its planes, or small blocks of them, differ clearly more than their entries' scatter explains."""
    values, known = sample.mean.reshape(sample.planes), sample.known_planes
    glance = values[known][:: values.size // 50_000 | 1]
    values = np.clip(values, *quantile(glance, [0.01, 0.99])) if glance.size else values
    counts = np.count_nonzero(known, axis=(1, 2), keepdims=True)
    means = values.sum(axis=(1, 2), keepdims=True, where=known, dtype=float) / np.maximum(counts, 1)
    unit = max(float(np.abs(glance).max(initial=0)), 1e-30)
    means /= unit
    centred = ((values / unit - means) * known).astype(np.float32)
    scatter = float(np.mean(centred**2))
    blocks = pyramid.halved(pyramid.halved(centred))[:, : values.shape[1] // 4, : values.shape[2] // 4]
    # Random factors are alike by chance, the more so the fewer their entries.
    chance = 0.1 + 8 / math.sqrt(len(values) * sum(values.shape[1:]))
    spread = np.sum(counts * (means - np.average(means, weights=counts + 1e-9)) ** 2) / values.size
    planes_differ = spread > (0.02 + 20 / max(counts.mean(), 1)) * scatter
    return bool(planes_differ or 16 * np.sum(blocks**2) > (1 + chance) * scatter * blocks.size)


def middle_window(sample: Observed, entries: int) -> list[slice]:
    """The central window of about this many entries, and at least 32 pixels a side."""
    bands, height, width = sample.planes
    side = max(math.isqrt(entries // bands), 32)
    return [slice(max(size - side, 0) // 2, (size + side) // 2) for size in (height, width)]


def middle(sample: Observed, entries: int = TRIAL_ENTRIES) -> Observed:
    return sample.window(*middle_window(sample, entries))


def may_be_tubal(sample: Observed) -> bool:
    """An image of low tubal rank is as well served by the other priors."""
    return min(sample.shape[-2:]) >= SHORTEST_SIDE and not is_image(sample)


def is_tubal(sample: Observed) -> bool:
    """Whether a low tubal rank predicts held-out entries clearly better than spectral components do."""
    if not may_be_tubal(sample):
        return False
    sample = middle(sample)
    held = sample.held_out(HELD_TO_COMPARE)
    if held.sum() < FEWEST_HELD:
        return False
    judge, training = model_of(sample), sample.only(~held)
    fits = parallel_map(lambda prior: last_pass(training, [{prior: 1.0}], "trial"), ("patches", "tubal"))
    beliefs = (fit.belief._replace(mean=fit.belief.mean + np.float32(fit.model.origin - judge.origin)) for fit in fits)
    image, tubal = (judge.log_likelihood(belief)[held.reshape(sample.planes)].astype(float) for belief in beliefs)
    gain = tubal - image
    # A rank that is not low fits the noise too, and only wins by filling the gaps sooner.
    low_rank = 0 < 3 * fits[1].rank <= min(sample.shape[-2:]) and fits[1].singular_values[0] > 1
    # Where components find nothing at all, a tie is enough.
    lead = LEAD if fits[0].rank else -LEAD
    return bool(low_rank and gain.mean() * math.sqrt(len(gain)) > lead * gain.std())


def quick_fit(sample: Observed, tubal: bool) -> Pass:
    return last_pass(sample, [{"tubal": 1.0}], "fast") if tubal else last_pass(sample, [{"patches": 1.0}], "trial")


def held_out_estimate(sample: Observed, noise: Noise) -> tuple[NDArray, NDArray]:
    """Some of the entries, and an estimate of them that did not see them."""
    sample = replace(sample, noise=noise)
    held = sample.held_out(HELD_TO_PREDICT)
    fit = quick_fit(sample.only(~held), is_tubal(sample))
    return held, fit.belief.mean.reshape(sample.shape)[held] + fit.model.origin
