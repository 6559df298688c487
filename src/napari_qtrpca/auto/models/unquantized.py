"""Unquantized data: Gaussian or photon noise, clipped values, stripes, and flat outliers."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from napari_qtrpca.auto import artefacts
from napari_qtrpca.auto.models import kernels
from napari_qtrpca.auto.models.base import Belief
from napari_qtrpca.auto.models.kernels import BROKEN, CLIPPED_HIGH, CLIPPED_LOW, GAP, VALUE
from napari_qtrpca.auto.residuals import faint_features
from napari_qtrpca.denoise import pyramid
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import BLOCK, over_range

RAREST = 1e-5
DARKEST = 0.2  # of a plane's mean light; the variance of darker entries is taken there
SPIKE_ROUNDS = 4
HIDDEN_SPIKES = 20
FEW_SPIKES = 0.004
STRIPE_PASSES = 1, 3


class ValueModel:
    """The `Model` of unquantized data. Repeats are averaged, as they share their outliers."""

    linear = True

    def __init__(self, observed: Observed, bounds: tuple[float, float] | None = None) -> None:
        assert observed.noise
        self.observed, self.passes = observed, 0
        values = observed.mean.reshape(observed.planes)
        known = None if observed.known is None else observed.known.reshape(values.shape)
        present = values if known is None else values[known]
        # Far from zero, float32 has no digits left for the noise.
        self.origin = float(values.dtype.type(np.median(present.ravel()[:: present.size // 999 + 1])))
        least, most = float(present.min()), float(present.max())
        self.data = (values - self.origin).astype(np.float32, copy=False)
        self.kinds = np.zeros(values.shape, np.uint8)
        for kind, clipped in (
            (CLIPPED_LOW, least <= observed.limits[0]),
            (CLIPPED_HIGH, most >= observed.limits[1]),
        ):
            if clipped:
                self.kinds[values <= observed.limits[0] if kind == CLIPPED_LOW else values >= observed.limits[1]] = kind
        if known is not None:
            self.kinds[~known], self.data = GAP, pyramid.filled_across(self.data, known)

        floor, gain, offset = observed.noise.variance_terms()
        repeats, self.span = len(observed.data), max(most - least, 1e-12)
        floor = np.maximum(observed.by_plane(floor) / repeats, (1e-7 * min(self.span, 2)) ** 2 + 1e-28)
        self.terms = np.column_stack(np.broadcast_arrays(floor, gain / repeats, offset - self.origin)).astype(
            np.float32
        )
        light = np.maximum(self.data[:, ::3].mean(axis=(1, 2)) - self.terms[:, 2], 0)
        self.dark = np.clip(DARKEST * light, 1e-3 * gain, gain).astype(np.float32)
        self.deviation = np.sqrt(self.terms[:, 0] + self.terms[:, 1] * np.maximum(light, self.dark))
        # Counts cannot be negative, and without read noise light cannot lie below the dark level.
        lowest = 0.0 if least >= 0 else -math.inf
        lowest = max(lowest, min(offset, least)) if gain and floor.max() < 1e-3 * gain**2 else lowest
        lowest, highest = bounds or (lowest, math.inf)
        self.bounds = lowest - self.origin, highest - self.origin
        self.protected = np.isin(observed.channels, observed.protected)
        self.rates = np.full(3, 0.01)
        self.offsets = {axis: np.zeros((len(values), values.shape[3 - axis]), np.float32) for axis in (1, 2)}
        self.found: set[str] = set()
        self._guess: NDArray | None = None

    @property
    def outlier_rate(self) -> float:
        return float(self.rates.sum())

    def _stripes(self) -> NDArray:
        return self.offsets[1][:, None, :] + self.offsets[2][:, :, None]

    def _striped(self) -> bool:
        return any(offsets.any() for offsets in self.offsets.values())

    def _mark_broken(self, where: NDArray, name: str) -> None:
        where = where & ~self.protected[:, None, None] & (self.kinds != GAP)
        if where.any():
            self.kinds[where] = BROKEN
            self.found.add(name)

    def _without_broken(self) -> NDArray:
        for axis in 1, 2:
            lines = artefacts.along_lines(self.data, axis)
            if lines is not None and (dead := artefacts.dead_lines(lines, self.deviation)).any():
                self._mark_broken(np.expand_dims(dead, axis), "dead lines")
        if (hot := artefacts.hot_pixels(self.data, float(np.sqrt(np.mean(self.deviation**2))))).any():
            self._mark_broken(hot, "hot pixels")
        return pyramid.filled_across(self.data, self.kinds < GAP) if self.found else self.data.copy()

    def _judged(self, axis: int) -> NDArray:
        """The lines that may be stripes: not protected, and not at the edge of an area of no-data."""
        if self.observed.known is None:
            return ~self.protected[:, None]
        blank = minimum_filter1d(np.mean(self.kinds == GAP, axis=axis) > 0.5, 2)
        return ~self.protected[:, None] & ~maximum_filter1d(blank, 11)

    def _remove_stripes(self, guess: NDArray, spectral: bool) -> None:
        for axis, offsets in self.offsets.items():
            if (lines := artefacts.along_lines(guess, axis)) is not None:
                more = artefacts.stripes(lines, self.deviation, spectral) * self._judged(axis)
                if more.any():
                    offsets += more
                    guess -= np.expand_dims(more, axis)

    def _fence_terms(self, guess: NDArray) -> NDArray:
        """The noise, plus the scatter of a line whose strength varies from pixel to pixel."""
        terms = self.terms.copy()
        if len(guess) >= artefacts.FEWEST_BANDS:
            terms[:, 0] += np.maximum(artefacts.own_scatter(guess) - 9 * self.deviation**2, 0)
        return terms

    def _despiked(self, values: NDArray, guess: NDArray, terms: NDArray, share: float) -> NDArray:
        """`values` less the entries that stand out from their neighbours in an earlier `guess`."""
        many_bands = len(values) >= artefacts.FEWEST_BANDS
        if many_bands:
            # A spike stands out best once the neighbouring bands are subtracted.
            around = artefacts.bumps(guess)
            own = around if guess is values else around + (values - guess)
            spikes = artefacts.spikes(own, around, values, terms, share)
            if (clipped := (self.kinds == CLIPPED_LOW) | (self.kinds == CLIPPED_HIGH)).any():
                # Scattered values at a limit are suspect even in clusters; a saturated area is not.
                lone = clipped & (pyramid.blurred(pyramid.blurred(clipped)) < 0.45)
                np.copyto(spikes, own, where=lone & (np.abs(own) > 3 * self.deviation[:, None, None]))
            spikes[self.protected] = 0
            cleaner = values - spikes
            values, guess = cleaner, cleaner if guess is values else guess
        spikes = artefacts.spikes(values, guess, values, terms, share)
        spikes = artefacts.unlike_their_pixel(spikes, guess) if many_bands else spikes
        spikes[self.protected] = 0
        return np.subtract(values, spikes, out=spikes)

    def first_guess(self) -> NDArray:
        if self._guess is None:
            values = self._without_broken()
            for spectral in (True, False) if len(values) >= artefacts.FEWEST_BANDS else (False,):
                self._remove_stripes(values, spectral)
            terms = self._fence_terms(values)
            guess = self._despiked(values, values, terms, 0)
            # Fine detail passes for spikes at tight fences, so only plain spikes may tighten them.
            share = plain = float(np.mean(guess[:, ::3] != values[:, ::3]))
            for _ in range(SPIKE_ROUNDS if plain else 0):
                guess = self._despiked(values, guess, terms, min(2 * share, HIDDEN_SPIKES * plain))
                before, share = share, float(np.mean(guess[:, ::3] != values[:, ::3]))
                if share - before < FEW_SPIKES:
                    break
            self._guess, self.rates[VALUE] = guess, np.clip(share, 1e-3, 0.3)
        return self._guess

    def rough(self) -> Belief:
        guess, self._guess = self.first_guess(), None
        # The variance of few photons must not be taken from those photons themselves.
        dim = self.terms[0, 1] > 0 and np.median(self.deviation) < 3 * self.terms[0, 1]
        return Belief(pyramid.blurred(guess) if dim else guess, 0.0)

    def _weigh(self, belief: Belief, every: int = 1) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The score, information and chance of being clean, and each pixel's width, on every n-th row."""
        # By chance alone, some pixels have many outliers. That must not pass for a poor estimate.
        rate = float(self.rates[VALUE])
        odds = self.rates / (1 - self.rates.sum()) * [1 / self.span, 1, 1]
        law = kernels.Law(
            floor=self.terms[:, 0].copy(),
            gain=self.terms[0, 1],
            offset=self.terms[0, 2],
            dark=self.dark,
            odds=np.where(self.protected[:, None], 0, odds).astype(np.float32),
            columns=self.offsets[1],
            rows=np.ascontiguousarray(self.offsets[2][:, ::every]),
            quantile=np.float32(max(0.7 - rate - 3 * math.sqrt(rate / len(self.data)), 0.1)),
        )
        data, kinds, mean = (np.ascontiguousarray(a[:, ::every]) for a in (self.data, self.kinds, belief.mean))
        out = np.empty_like(data), np.empty_like(data), np.empty_like(data), np.empty_like(data[0])
        arguments = data, kinds, mean, np.float32(belief.doubt), law, *out
        over_range(kernels.weigh, data.shape[1], BLOCK // data[:, 0].size, *arguments)
        return out

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        return self._weigh(belief)[:2]

    def _refit_stripes(self, mean: NDArray) -> None:
        """Take from the estimate any stripe that it has absorbed, and measure all stripes against it."""
        for axis, offsets in self.offsets.items():
            data, kinds, clean = (artefacts.along_lines(array, axis) for array in (self.data, self.kinds, mean))
            if data is None or kinds is None or clean is None:
                continue
            if offsets.any() and len(mean) >= artefacts.FEWEST_BANDS:
                absorbed = artefacts.stripes(clean, self.deviation / 2, spectral=True) * offsets.any(
                    axis=1, keepdims=True
                )
                absorbed *= self._judged(axis)
                mean -= np.expand_dims(absorbed, axis)
                clean = clean - absorbed[..., None]
            residual = np.where(kinds < GAP, data - clean, 0)
            offsets[:] = artefacts.leftover_stripes(residual, self.deviation) * self._judged(axis)

    def learn(self, belief: Belief) -> None:
        self.passes += 1
        if self.passes in STRIPE_PASSES:
            self._refit_stripes(belief.mean)
        every = min(self.data.size // (2 * BLOCK) + 1, self.data.shape[1])
        kinds, clean = self.kinds[:, ::every], self._weigh(belief, every)[2]
        outliers = [np.sum(1 - clean, where=kinds == kind) for kind in (VALUE, CLIPPED_LOW, CLIPPED_HIGH)]
        self.rates = np.clip(np.array(outliers, float) / max(np.count_nonzero(kinds < GAP), 1), RAREST, 0.3)

    def merit(self, belief: Belief) -> NDArray:
        # Heavy tails keep a few outliers from deciding a comparison. A single photon is no outlier.
        width = 4 * self.deviation[:, None, None] ** 2 + 16 * self.terms[0, 1] ** 2
        return -np.log1p((self.data - self._stripes() - belief.mean) ** 2 / width)

    def split(self, belief: Belief) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        score, information, clean, widths = self._weigh(Belief(belief.mean, 0.0))
        low_rank, step = belief.mean.copy(), np.divide(score, information, out=score)
        # What the prior cannot express of a whole spectrum is signal all the same.
        doubtful = 2 + 12 / math.sqrt(len(step))
        if (missed := widths > doubtful).any():
            # A few photons in the dark miss by many deviations, and are still no spectrum.
            bright = information[:, missed] * self.terms[0, 1] ** 2 < 0.25
            regained = step[:, missed] * (1 - 1 / widths[missed]) * bright
            low_rank[:, missed] += regained
            step[:, missed] -= regained
        faint = faint_features(step, information, float(self.terms[0, 1]))
        low_rank[faint] += step[faint]
        step[faint] = 0
        self._keep_flux(low_rank, step)

        outlier = clean < 0.5
        sparse = np.subtract(self.data, low_rank, out=np.zeros_like(low_rank), where=outlier)
        if self._striped():
            self.found.add("stripes")
            stripes = self._stripes()
            stripes[outlier | (self.kinds == GAP)] = 0
            sparse += stripes
            clean[stripes != 0] = 0
        misfit = np.multiply(step, np.sqrt(information, out=information), out=step)
        return (
            np.add(low_rank, self.origin, dtype=self.observed.data.dtype),
            sparse,
            np.subtract(1, clean, out=clean),
            misfit,
        )

    def _keep_flux(self, low_rank: NDArray, step: NDArray) -> None:
        """Make each plane's sum that of its clean entries, and keep it inside the bounds."""
        valid = self.kinds != GAP
        count = np.maximum(np.count_nonzero(valid, axis=(1, 2)), 1)[:, None, None]
        missing = step.sum(axis=(1, 2), keepdims=True, dtype=float) / count
        if self.terms[0, 1] and math.isfinite(self.bounds[0]):
            dark = np.float32(max(self.bounds[0], self.terms[0, 2]))
            light = np.maximum(low_rank - dark, 0)
            above = light.sum(axis=(1, 2), keepdims=True, dtype=float, where=valid) / count
            scaled = (above > 0) & (np.abs(missing) < above)
            low_rank += light * (scaled * missing / np.where(scaled, above, 1)).astype(np.float32)
            missing = np.where(scaled, 0, missing)
        low_rank += missing.astype(np.float32)
        low_rank.clip(*self.bounds, out=low_rank)

    def describe(self) -> str:
        clipped = {"clipped values"} if np.isin(self.kinds[:, ::3], (CLIPPED_LOW, CLIPPED_HIGH)).any() else set()
        return ", ".join(sorted(self.found | clipped))
