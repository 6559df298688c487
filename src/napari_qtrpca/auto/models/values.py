"""The model of unquantized data: noise that may grow with the light, clipped values, stripes, and flat outliers."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.faults.screening import (
    CLIPPED_HIGH,
    CLIPPED_LOW,
    GAP,
    VALUE,
    Faults,
    Planes,
    refit_stripes,
    screen,
)
from napari_qtrpca.auto.models import kernels
from napari_qtrpca.auto.models.base import Belief, Decomposition
from napari_qtrpca.auto.residuals import faint_features
from napari_qtrpca.denoise import pyramid
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import BLOCK, over_range

RAREST = 1e-5
DARKEST = 0.2  # of a plane's mean light; the variance of darker entries is taken there
FEW_PHOTONS_DEVIATION = 3
STRIPE_PASSES = 1, 3


@dataclass(frozen=True)
class ValueModel:
    """A `Model` of values. Repeats are averaged, as they share their outliers.

    Attributes
    ----------
    rates : ndarray
        The shares of outliers among values, and at the lower and the upper limit.
    dark : ndarray, (planes,)
        The least light at which the variance is taken.
    """

    observed: Observed
    planes: Planes
    faults: Faults
    rates: NDArray
    dark: NDArray
    origin: float
    span: float
    bounds: tuple[float, float]
    linear = True

    @classmethod
    def of(cls, observed: Observed, bounds: tuple[float, float] | None = None) -> Self:
        assert observed.noise
        values = observed.mean.reshape(observed.planes)
        known = None if observed.known is None else observed.known.reshape(values.shape)
        present = values if known is None else values[known]
        least, most = float(present.min()), float(present.max())
        span = max(most - least, 1e-12)
        # Far from zero, float32 has no digits left for the noise.
        origin = float(values.dtype.type(np.median(present.ravel()[:: present.size // 999 + 1])))
        data = (values - origin).astype(np.float32, copy=False)
        kinds = np.zeros(values.shape, np.uint8)
        for kind, limit in zip((CLIPPED_LOW, CLIPPED_HIGH), observed.limits, strict=True):
            if least <= limit <= most:
                kinds[values == limit] = kind
        if known is not None:
            kinds[~known] = GAP
            data = pyramid.filled_across(data, known)

        floor, gain, offset = observed.noise.variance()
        repeats = len(observed.data)
        floor = np.maximum(observed.by_plane(floor) / repeats, (1e-7 * min(span, 2)) ** 2 + 1e-28)
        terms = np.column_stack(np.broadcast_arrays(floor, gain / repeats, offset - origin)).astype(np.float32)
        light = np.maximum(data[:, ::3].mean(axis=(1, 2)) - terms[:, 2], 0)
        dark = np.clip(DARKEST * light, 1e-3 * gain, gain).astype(np.float32)
        deviation = np.sqrt(terms[:, 0] + terms[:, 1] * np.maximum(light, dark))
        planes = Planes(data, terms, deviation, np.isin(observed.channels, observed.protected))
        # Counts cannot be negative, and without read noise light cannot lie below the dark level.
        lowest = 0.0 if least >= 0 else -math.inf
        lowest = max(lowest, min(offset, least)) if gain and floor.max() < 1e-3 * gain**2 else lowest
        lowest, highest = bounds or (lowest, math.inf)
        bounds = lowest - origin, highest - origin
        return cls(observed, planes, Faults.none(kinds), np.full(3, 0.01), dark, origin, span, bounds)

    @property
    def outlier_rate(self) -> float:
        return float(self.rates.sum())

    def screened(self) -> tuple[Self, NDArray]:
        faults, guess, rate = screen(self.planes, self.faults)
        return replace(self, faults=faults, rates=np.r_[np.clip(rate, 1e-3, 0.3), self.rates[1:]]), guess

    def smoothed(self, guess: NDArray) -> tuple[Self, Belief]:
        # The variance of few photons must not be taken from those photons themselves.
        gain = self.planes.terms[0, 1]
        few_photons = np.median(self.planes.deviation) < FEW_PHOTONS_DEVIATION * gain
        return self, Belief(pyramid.blurred(guess) if few_photons else guess)

    def _weigh(self, belief: Belief, every: int = 1) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The score, information and chance of being clean, and each pixel's width, on every n-th row."""
        # By chance alone, some pixels have many outliers. That must not pass for a poor estimate.
        rate = float(self.rates[VALUE])
        odds = self.rates / (1 - self.rates.sum()) * [1 / self.span, 1, 1]
        law = kernels.Law(
            floor=self.planes.terms[:, 0].copy(),
            gain=self.planes.terms[0, 1],
            offset=self.planes.terms[0, 2],
            dark=self.dark,
            odds=np.where(self.planes.protected[:, None], 0, odds).astype(np.float32),
            columns=self.faults.stripes[1],
            rows=np.ascontiguousarray(self.faults.stripes[2][:, ::every]),
            quantile=np.float32(max(0.7 - rate - 3 * math.sqrt(rate / len(self.planes.data)), 0.1)),
        )
        data, kinds, mean = (
            np.ascontiguousarray(a[:, ::every]) for a in (self.planes.data, self.faults.kinds, belief.mean)
        )
        out = np.empty_like(data), np.empty_like(data), np.empty_like(data), np.empty_like(data[0])
        arguments = data, kinds, mean, np.float32(belief.variance), law, *out
        over_range(kernels.weigh, data.shape[1], BLOCK // data[:, 0].size, *arguments)
        return out

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        return self._weigh(belief)[:2]

    def learned(self, belief: Belief, number: int) -> tuple[Self, Belief]:
        model = self
        if number in STRIPE_PASSES:
            faults, mean = refit_stripes(self.planes, self.faults, belief.mean)
            model, belief = replace(self, faults=faults), belief._replace(mean=mean)
        every = min(self.planes.data.size // (2 * BLOCK) + 1, self.planes.data.shape[1])
        kinds, clean = self.faults.kinds[:, ::every], model._weigh(belief, every)[2]
        outliers = [np.sum(1 - clean, where=kinds == kind) for kind in (VALUE, CLIPPED_LOW, CLIPPED_HIGH)]
        rates = np.array(outliers, float) / max(np.count_nonzero(kinds < GAP), 1)
        return replace(model, rates=rates.clip(RAREST, 0.3)), belief

    def log_likelihood(self, belief: Belief) -> NDArray:
        # Heavy tails keep a few outliers from deciding a comparison. A single photon is no outlier.
        width = 4 * self.planes.deviation[:, None, None] ** 2 + 16 * self.planes.terms[0, 1] ** 2
        return -np.log1p((self.planes.data - self.faults.offsets() - belief.mean) ** 2 / width)

    def decomposition(self, belief: Belief) -> Decomposition:
        score, information, clean, widths = self._weigh(Belief(belief.mean, 0.0))
        low_rank, step = belief.mean.copy(), np.divide(score, information, out=score)
        # What the prior cannot express of a whole spectrum is signal all the same.
        significant = 2 + 12 / math.sqrt(len(step))
        if (missed := widths > significant).any():
            # A few photons in the dark miss by many deviations, and are still no spectrum.
            bright = information[:, missed] * self.planes.terms[0, 1] ** 2 < 0.25
            regained = step[:, missed] * (1 - 1 / widths[missed]) * bright
            low_rank[:, missed] += regained
            step[:, missed] -= regained
        faint = faint_features(step, information, float(self.planes.terms[0, 1]))
        low_rank[faint] += step[faint]
        step[faint] = 0
        self._keep_flux(low_rank, step)

        outlier = clean < 0.5
        sparse = np.subtract(self.planes.data, low_rank, out=np.zeros_like(low_rank), where=outlier)
        if self.faults.striped:
            stripes = self.faults.offsets()
            stripes[outlier | (self.faults.kinds == GAP)] = 0
            sparse += stripes
            clean[stripes != 0] = 0
        misfit = np.multiply(step, np.sqrt(information, out=information), out=step)
        return Decomposition(
            np.add(low_rank, self.origin, dtype=self.observed.data.dtype),
            sparse,
            np.subtract(1, clean, out=clean),
            misfit,
        )

    def _keep_flux(self, low_rank: NDArray, step: NDArray) -> None:
        """Make each plane's sum that of its clean entries, and keep it inside the bounds."""
        valid = self.faults.kinds != GAP
        count = np.maximum(np.count_nonzero(valid, axis=(1, 2)), 1)[:, None, None]
        missing = step.sum(axis=(1, 2), keepdims=True, dtype=float) / count
        if self.planes.terms[0, 1] and math.isfinite(self.bounds[0]):
            dark = np.float32(max(self.bounds[0], self.planes.terms[0, 2]))
            light = np.maximum(low_rank - dark, 0)
            above = light.sum(axis=(1, 2), keepdims=True, dtype=float, where=valid) / count
            scaled = (above > 0) & (np.abs(missing) < above)
            low_rank += light * (scaled * missing / np.where(scaled, above, 1)).astype(np.float32)
            missing = np.where(scaled, 0, missing)
        low_rank += missing.astype(np.float32)
        low_rank.clip(*self.bounds, out=low_rank)

    def describe(self) -> str:
        clipped = {"clipped values"} if np.isin(self.faults.kinds[:, ::3], (CLIPPED_LOW, CLIPPED_HIGH)).any() else set()
        return ", ".join(sorted(self.faults.names | clipped | ({"stripes"} if self.faults.striped else set())))
