"""Which prior predicts a sample's held-out entries best."""

import math
from collections.abc import Mapping

import numpy as np

from napari_qtrpca.auto.loop import Pass, last_pass
from napari_qtrpca.auto.models import model_of
from napari_qtrpca.auto.priors import PRIORS
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import parallel_map

HELD_TO_COMPARE = 0.04
TRIAL_ENTRIES = 1 << 18
# The standard errors by which another prior's trial must beat the image prior's. That has no patches yet,
# and they will add to it wherever neighbouring pixels are alike.
LEAD_ON_IMAGES, LEAD_ON_WHITE = 8.0, 1.5


def compare_priors(sample: Observed) -> dict[str, float]:
    """Each prior's log-likelihood of held-out entries above the first prior's, in standard errors."""
    bands, height, width = sample.planes
    side = max(math.isqrt(TRIAL_ENTRIES // bands), 32)
    sample = sample.window(*(slice(max(size - side, 0) // 2, (size + side) // 2) for size in (height, width)))
    held = sample.held_out(HELD_TO_COMPARE)
    if held.sum() < 30:
        return dict.fromkeys(PRIORS, 0.0)
    judge, training = model_of(sample), sample.only(~held)

    pilots = parallel_map(lambda prior: last_pass(training, prior, "trial"), PRIORS)
    beliefs = (
        each.belief._replace(mean=each.belief.mean + np.float32(each.model.origin - judge.origin)) for each in pilots
    )
    scores = [judge.log_likelihood(belief)[held.reshape(sample.planes)].astype(float) for belief in beliefs]
    leads = {}
    for name, pilot, score in zip(PRIORS, pilots, scores, strict=True):
        gain = score - scores[0]
        leads[name] = float(gain.mean() * math.sqrt(len(gain)) / (gain.std() + 1e-30))
        if 3 * pilot.rank > min(sample.shape[-2:]):
            # A rank that is not low fits the noise too, and only wins by filling the gaps sooner.
            leads[name] = min(leads[name], 0.0)
    return leads


def _is_image(sample: Observed) -> bool:
    """Whether neighbouring pixels are clearly more alike than distant ones."""
    values = sample.mean.reshape(sample.planes)
    signs = np.sign(values - values.mean(axis=(1, 2), keepdims=True))
    signs -= signs.mean(axis=(1, 2), keepdims=True)
    alike = np.sum(signs[:, 1:] * signs[:, :-1]) + np.sum(signs[:, :, 1:] * signs[:, :, :-1])
    # Random factors are alike by chance, the more so the fewer their entries.
    chance = 0.02 + 1.5 / math.sqrt(len(values) * sum(sample.shape[-2:]))
    return bool(alike > 2 * chance * np.sum(signs**2))


def best_prior(sample: Observed, leads: Mapping[str, float]) -> str:
    best = max(leads, key=lambda name: leads[name])
    needed = LEAD_ON_IMAGES if leads[best] < LEAD_ON_WHITE or _is_image(sample) else LEAD_ON_WHITE
    return best if leads[best] > needed else next(iter(PRIORS))


def quick_fit(sample: Observed, prior: str) -> Pass:
    return last_pass(sample, prior, "trial" if prior == "patches" else "fast")
