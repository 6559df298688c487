"""What a sample says of the whole stack: its noise, its prior and its outliers."""

import math
from collections import deque
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.models import Belief, Model, model_of
from napari_qtrpca.auto.models.quantized import LevelModel, patterns_of
from napari_qtrpca.auto.priors import PRIORS
from napari_qtrpca.auto.priors.base import Effort
from napari_qtrpca.errors import InputError
from napari_qtrpca.estimate.levels import Histogram, first_dither
from napari_qtrpca.estimate.noise import clipping_limits, estimate_noise
from napari_qtrpca.observation import Gaussian, Logistic, Noise, Poisson
from napari_qtrpca.observation.noise import Dither
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.options import chosen, replaced
from napari_qtrpca.runtime.threads import parallel_map

HELD_TO_COMPARE, HELD_TO_FIT = 0.04, 0.15
TRIAL_ENTRIES = 1 << 18
MOST_FITTED_LEVELS = 32
# The standard errors by which another prior's trial must beat the image prior's. That has no patches yet,
# and they will add to it wherever neighbouring pixels are alike.
LEAD_ON_IMAGES, LEAD_ON_WHITE = 8.0, 1.5


class Pilot(NamedTuple):
    model: Model
    belief: Belief
    rank: int


def _pilot(observed: Observed, prior: str, effort: Effort = "trial") -> Pilot:
    model = model_of(observed)
    [last] = deque(PRIORS[prior](model, observed.shape, effort), maxlen=1)
    return Pilot(model, last.belief, last.rank)


def compare_priors(sample: Observed) -> dict[str, float]:
    """Each prior's log-likelihood of held-out entries above the first prior's, in standard errors."""
    bands, height, width = sample.planes
    side = max(math.isqrt(TRIAL_ENTRIES // bands), 32)
    sample = sample.window(*(slice(max(size - side, 0) // 2, (size + side) // 2) for size in (height, width)))
    held = sample.held_out(HELD_TO_COMPARE)
    if held.sum() < 30:
        return dict.fromkeys(PRIORS, 0.0)
    judge, training = model_of(sample), sample.only(~held)

    pilots = parallel_map(lambda prior: _pilot(training, prior), PRIORS)
    beliefs = (
        Belief(belief.mean + np.float32(model.origin - judge.origin), belief.doubt) for model, belief, _ in pilots
    )
    merits = [judge.merit(belief)[held.reshape(sample.planes)].astype(float) for belief in beliefs]
    leads = {}
    for name, pilot, merit in zip(PRIORS, pilots, merits, strict=True):
        gain = merit - merits[0]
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


class Survey:
    """Estimates from a sample. `settle` fixes the noise; the others are made when first asked for.

    Attributes
    ----------
    sample : Observed
        Rows and columns spread over the stack. Its first `lead` axes are independent problems.
    shape : tuple of int
        The shape (*tubes, Y, X) of one whole problem.
    tiled : bool
        Whether that problem is solved in tiles.
    """

    def __init__(self, sample: Observed, lead: int, shape: tuple[int, ...], tiled: bool) -> None:
        self.sample, self.lead, self.shape, self.tiled = sample, lead, shape, tiled

    def settle(self, channels: int) -> None:
        """Complete the sample's noise, limits and, if asked, boundaries."""
        if self.sample.quantizer:
            self._settle_levels()
        else:
            self._settle_values(channels)

    @cached_property
    def merits(self) -> dict[str, float]:
        return compare_priors(self.sample)

    @property
    def prior(self) -> str:
        best = max(self.merits, key=lambda name: self.merits[name])
        lead = LEAD_ON_IMAGES if self.merits[best] < LEAD_ON_WHITE or _is_image(self.sample) else LEAD_ON_WHITE
        return best if self.merits[best] > lead else next(iter(PRIORS))

    @cached_property
    def pilot(self) -> Pilot:
        """A quick fit of the sample."""
        return _pilot(self.sample, self.prior, "trial" if self.prior == "patches" else "fast")

    @property
    def outlier_rate(self) -> float:
        return self.pilot.model.outlier_rate

    def problem(self) -> tuple[Observed, NDArray]:
        """One problem of the sample, and the pilot's estimate of its low-rank part."""
        middle = tuple(size // 2 for size in self.sample.shape[: self.lead])
        estimate = self.pilot.belief.mean.reshape(self.sample.shape) + np.float32(self.pilot.model.origin)
        return self.sample.part(middle), estimate[middle]

    def _settle_values(self, channels: int) -> None:
        given, sample = self.sample.noise, self.sample
        sample = sample.but(limits=clipping_limits(sample.data if sample.valid is None else sample.data[sample.valid]))
        noise = (
            given
            if given and given.complete
            else _completed(given, estimate_noise(sample, type(given) if given else None, channels))
        )
        if isinstance(noise, Poisson):
            # A count of zero is a count, not a clipped value.
            sample = sample.but(limits=(-math.inf, sample.limits[1]))
        self.sample = sample.but(noise=noise)
        if not (given and given.complete) and not isinstance(noise, Poisson) and self.prior == "tubal":
            self._settle_from_residual(given)

    def _settle_from_residual(self, given: Noise | None) -> None:
        """A tensor of low tubal rank need not be smooth, so its finest details are not its noise."""
        _, height, width = self.sample.planes
        for _ in range(8):
            model, belief, rank = _pilot(self.sample, "tubal", "fast")
            residual = self.sample.mean.reshape(self.sample.planes) - model.origin - belief.mean
            residual = residual if self.sample.known is None else residual[self.sample.known.reshape(residual.shape)]
            freedom = max(1 - rank * (height + width - rank) / (height * width), 0.3)
            scale = float(np.median(np.abs(residual))) / 0.6745 * math.sqrt(len(self.sample.data) / freedom)
            assert self.sample.noise
            if scale**2 > 0.8 * np.median(self.sample.noise.variance_terms()[0]):
                break
            self.sample = self.sample.but(noise=_completed(given, Gaussian(max(scale, 1e-7))))

    def _settle_levels(self) -> None:
        given, quantizer = self.sample.noise, self.sample.quantizer
        assert quantizer
        if isinstance(given, Poisson) and not given.complete:
            raise InputError("With a quantizer, photon noise needs its gain, offset and read_noise.")
        if quantizer.fit_boundaries and quantizer.levels > MOST_FITTED_LEVELS:
            raise InputError(f"Boundaries can be fitted for at most {MOST_FITTED_LEVELS} levels.")
        families: list[type[Dither]] = []
        if not (given and given.complete):
            families = [type(given)] if isinstance(given, Dither) else [Logistic, Gaussian]
            self.sample = self.sample.but(noise=first_dither(self.sample, families[0]))
        fit_boundaries = quantizer.fit_boundaries and quantizer.levels > 3
        if quantizer.levels > 2 and (families or fit_boundaries):
            for _ in range(3):
                if self._refine_levels(families, fit_boundaries) < 0.15 and not fit_boundaries:
                    break
        self.sample = self.sample.but(quantizer=replaced(self.sample.quantizer, {"fit_boundaries": False}))

    def _refine_levels(self, families: list[type[Dither]], fit_boundaries: bool) -> float:
        """Fit the dither and boundaries to one more pilot. Returns the relative change of the dither."""
        sample, held = self.sample, self.sample.held_out(HELD_TO_FIT)
        assert sample.quantizer
        assert sample.noise
        model, belief, _ = _pilot(sample.only(~held), self.prior, "trial" if self.prior == "patches" else "fast")
        mixture = model.mixture if isinstance(model, LevelModel) else LevelModel(sample).mixture
        floor, gain, _ = sample.noise.variance_terms()
        deviation, patterns = math.sqrt(floor[0] + gain**2), patterns_of(sample).ravel()
        inside, outside = (
            Histogram(
                patterns[part],
                belief.mean.ravel()[part] + model.origin,
                len(sample.data),
                mixture,
                deviation / math.sqrt(len(sample.data)),
            )
            for part in (np.flatnonzero(~held)[::3], np.flatnonzero(held))
        )
        if not (len(inside.counts) and len(outside.counts)):
            return 0.0
        quantizer = outside.best_boundaries(sample.quantizer, sample.noise) if fit_boundaries else sample.quantizer
        self.sample = sample.but(quantizer=quantizer)
        if not families:
            return 0.0
        units = {family: math.sqrt(family.variance_of_unit_scale) for family in families}
        fits = {family: outside.best_scale(quantizer, family, deviation / units[family]) for family in families}
        family = min(fits, key=lambda each: fits[each][1])
        # Held-out entries add the estimate's error to the dither; entries that it saw lose as much.
        scale = math.sqrt(fits[family][0] * inside.best_scale(quantizer, family, deviation / units[family])[0])
        self.sample = self.sample.but(noise=family(scale))
        return abs(math.log(scale * units[family] / deviation))


def _completed(given: Noise | None, estimate: Noise) -> Noise:
    """The user's noise, with the fields that they left open taken from the estimate."""
    if isinstance(given, Dither) and isinstance(estimate, Gaussian):
        scale = np.array(estimate.scale) / math.sqrt(given.variance_of_unit_scale)
        return type(given)(scale.tolist())
    if isinstance(given, Poisson):
        if isinstance(estimate, Gaussian):
            raise InputError("The noise does not grow with the signal. Give Poisson's three fields, or use Gaussian.")
        return replaced(estimate, chosen(given))
    return estimate
