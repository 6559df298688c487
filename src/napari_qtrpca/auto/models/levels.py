"""The model of quantized data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.faults.clusters import clustered
from napari_qtrpca.auto.faults.kinds import FAULT_KINDS, Wanted
from napari_qtrpca.auto.models.base import Belief, Decomposition, as_noisy
from napari_qtrpca.denoise.noisy import Noisy
from napari_qtrpca.denoise.pyramid import blurred, filled, local_mean
from napari_qtrpca.observation import Gaussian
from napari_qtrpca.observation.mixture import Mixture, Tally, patterns_of
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import blockwise, over_range

FINE = 1 / 50  # of the range: levels that pin a value down this closely are as good as values
LEARNING_SAMPLE = 1 << 18
CALM = 0.8  # the share of the entries that the outliers are learned from
CAUTION = 0.65  # no entry counts for less than this share of its neighbours' information
STEP_LIMIT = 5.0  # the least information, in one over the squared range
WORTH_NAMING = 0.002


@kernel
def _look_up(
    patterns: NDArray, mean: NDArray, first: NDArray, second: NDArray, table: NDArray, origin: float, density: float
) -> None:
    last = np.float32(table.shape[1] - 1)
    for i in range(len(mean)):
        cell = np.uint32(min(max((mean[i] - origin) * density + np.float32(0.5), np.float32(0)), last))
        first[i], second[i] = table[patterns[i], cell, 0], table[patterns[i], cell, 1]


@kernel
def _pair_up(
    patterns: NDArray, mean: NDArray, values: NDArray, step: int, width: int, origin: float, density: float, cells: int,
    misfit: NDArray, pairs: NDArray,
) -> None:  # fmt: skip
    """For every `step`-th entry, its four neighbours' misfit, and the number of its pair of pattern and cell."""
    for i in range(len(pairs)):
        at, total = i * step, np.float32(0)
        for near in at - 1, at + 1 - len(mean), at - width, at + width - len(mean):
            total += abs(values[patterns[near]] - mean[near])
        cell = min(max((mean[at] - origin) * density + np.float32(0.5), np.float32(0)), np.float32(cells - 1))
        misfit[i], pairs[i] = total, np.intp(patterns[at]) * cells + np.intp(cell)


@kernel
def _newton_steps(
    start: int, stop: int, mean: NDArray, score: NDArray, information: NDArray, scales: NDArray,
    least: NDArray, floor: float, variance: NDArray,
) -> None:  # fmt: skip
    """Overwrite `score` with the pseudo-observations. `variance` is theirs, for each band times its scale."""
    weights, spread, least = (
        np.zeros(stop - start, np.float32),
        np.zeros(stop - start, np.float32),
        least[start:stop],
    )
    for band in range(len(mean)):
        known, slope, at = information[band, start:stop], score[band, start:stop], mean[band, start:stop]
        inverse = np.float32(1) / scales[band]
        for i in range(stop - start):
            relative = known[i] * inverse * inverse
            weight = max(relative, least[i] + floor * inverse * inverse)
            spread[i] += (relative / (weight * weight)) ** 2
            slope[i] = at[i] + slope[i] * inverse * inverse / weight
            weights[i] += weight
    for i in range(stop - start):
        variance[start + i] = max(np.float32(len(mean)) / weights[i], np.sqrt(spread[i] / np.float32(len(mean))))


@dataclass(frozen=True)
class LevelModel:
    """A `Model` whose likelihood is a table over each entry's pattern of levels."""

    observed: Observed
    wanted: Wanted
    patterns: NDArray
    mixture: Mixture
    bounds: tuple[float, float]
    linear = steady = False
    origin = 0.0

    @classmethod
    def of(cls, observed: Observed, wanted: Wanted) -> Self:
        assert observed.quantizer
        assert observed.noise
        mixture = Mixture.of(observed.quantizer, observed.noise, len(observed.data))
        mixture = replace(mixture, only_positive=wanted.only_positive)
        if "spikes" not in wanted.kinds:
            mixture = mixture.without_outliers()
        return cls(observed, wanted, patterns_of(observed).reshape(observed.planes), mixture, observed.quantizer.span)

    @property
    def outlier_rate(self) -> float:
        return float(1 - self.mixture.shares[0])

    def as_values(self) -> Observed | None:
        """The tile as unquantized data, if so many levels or repeats pin every clean value down closely.

        Tables then have nothing to add, and their first guess would be too rough for so little noise.
        """
        tables = self.mixture.tables
        low, high = self.bounds
        inner = np.abs(tables.grid - (low + high) / 2) < 0.45 * (high - low)
        squares = (tables.values[:, None] - tables.grid[inner]) ** 2
        errors = (tables.chances[0][:, inner] * squares)[tables.whole].sum(axis=0)
        if errors.max() > (FINE * (high - low)) ** 2:
            return None
        values = tables.values.astype(np.float32)
        known = self.observed.known
        return replace(
            self.observed,
            data=values[self.patterns].reshape(1, *self.observed.shape),
            valid=None if known is None else known[None],
            quantizer=None,
            noise=Gaussian().fitted(replace(self.observed.variance(), floor=np.array([errors.mean() + 1e-18]))),
            limits=(float(values[tables.whole].min()), float(values[tables.whole].max())),
        )

    def screened(self) -> tuple[Self, NDArray]:
        guess = self.mixture.tables.values.astype(np.float32)[self.patterns]
        return self, guess if self.observed.known is None else filled(guess, self.patterns > 0)

    def smoothed(self, guess: NDArray) -> tuple[Self, Belief]:
        mean = local_mean(guess)
        stride = max(guess.size // 20_000, 1) | 1
        squares = (guess.ravel()[::stride] - mean.ravel()[::stride]) ** 2
        belief = Belief(mean, 0.25 * float(np.median(squares)))
        return self.learned(belief), belief

    def without_detail(self) -> Self:
        return replace(self, mixture=replace(self.mixture, parsimonious=True))

    def error_variance(self, belief: Belief) -> float:
        return self.mixture.error_variance_in(self._tally(belief.mean), belief.variance)

    def _tally(self, mean: NDArray) -> Tally:
        """Of entries whose neighbours fit well. Outliers fall anywhere, and detail that was missed lies together."""
        tables, width = self.mixture.tables, mean.shape[2]
        grid, step = tables.grid, (mean.size // LEARNING_SAMPLE) | 1
        misfit = np.empty(-(-mean.size // step), np.float32)
        pairs = np.empty(misfit.shape, np.intp)
        scale = np.float32(grid[0]), np.float32(1 / tables.step), len(grid)
        _pair_up(
            self.patterns.ravel(), mean.ravel(), tables.values.astype(np.float32), step, width, *scale, misfit, pairs
        )
        counts = np.bincount(pairs[misfit <= np.quantile(misfit[::7], CALM)])
        seen = np.flatnonzero(counts)
        return Tally(seen // len(grid), seen % len(grid), counts[seen])

    def learned(self, belief: Belief) -> Self:
        return replace(self, mixture=self.mixture.blurred(belief.variance).learned(self._tally(belief.mean)))

    def _at(self, belief: Belief, tabulate: Callable[[Mixture], tuple[NDArray, NDArray]]) -> tuple[NDArray, NDArray]:
        """Two tables of the mixture, read at each entry's pattern and estimate. Protected planes have no outliers."""
        mixture, mean = self.mixture.blurred(belief.variance), belief.mean
        origin, density = np.float32(mixture.tables.grid[0]), np.float32(1 / mixture.tables.step)
        found = np.empty_like(mean), np.empty_like(mean)

        def read(mixture: Mixture, places: list[slice] | list[int]) -> None:
            table = np.stack(np.broadcast_arrays(*tabulate(mixture)), axis=-1).astype(np.float32)
            table[0, :, 0] = 0
            for place in places:
                blockwise(_look_up, (array[place] for array in (self.patterns, mean, *found)), table, origin, density)

        read(mixture, [slice(None)])
        if protected := np.flatnonzero(np.isin(self.observed.channels, self.wanted.protected)).tolist():
            read(mixture.without_outliers(), protected)
        return found

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        return self._at(belief, lambda mixture: (mixture.slopes, mixture.information))

    def pseudo_observations(self, belief: Belief) -> Noisy:
        """With shorter steps for entries that say less than those around them."""
        score, information = self.score(belief)
        bands, height, width = score.shape
        flat = [array.reshape(bands, -1) for array in (belief.mean, score, information)]
        floor = STEP_LIMIT / (self.bounds[1] - self.bounds[0]) ** 2
        typical = flat[2][:, :: (height * width // 1000) | 1].astype(float) + floor
        scale = np.exp(np.log(typical).mean(axis=1) / 2).astype(np.float32)
        least = blurred((CAUTION / bands * scale**-2 @ flat[2]).reshape(1, height, width))
        variance = np.empty((height, width), np.float32)
        over_range(
            _newton_steps, variance.size, 2048, *flat, scale, least.reshape(-1), np.float32(floor), variance.reshape(-1)
        )
        missed = clustered(self.patterns, self.mixture.tables.values, belief.mean, self.outlier_rate)
        score[missed] = self.mixture.tables.values[self.patterns[missed]]
        present = None if self.observed.known is None else np.max(self.observed.known_planes, axis=0)
        return as_noisy(
            self.observed, score, np.multiply(variance, scale[:, None, None] ** -2, out=information), present
        )

    def probe(self, seen: Noisy, belief: Belief, rng: np.random.Generator) -> NDArray:
        # The steps are far from Gaussian, so each keeps its size and gets a new sign.
        steps = seen.values - belief.mean
        # An estimate that has followed the noise leaves them too short.
        short = np.sqrt(np.mean(steps * steps / seen.variance, dtype=float, where=self.patterns > 0)) + 1e-30
        return steps * np.sign(seen.draw(rng)) / np.float32(min(short, 1))

    def log_likelihood(self, belief: Belief) -> NDArray:
        return self.learned(belief)._at(belief, lambda mixture: (np.log(mixture.table), np.zeros(1)))[0]

    def decomposition(self, belief: Belief) -> Decomposition:
        probability, misfit = self._at(belief, lambda mixture: (mixture.posterior, mixture.slopes))
        misfit /= np.sqrt(self.score(belief)[1].mean(axis=(1, 2), keepdims=True) + np.float32(1e-20))
        low_rank = belief.mean.clip(*self.bounds)
        excess = self.observed.mean.reshape(low_rank.shape) - low_rank
        if self.wanted.only_positive:
            probability *= excess > 0
        kinds = np.full(low_rank.shape, FAULT_KINDS.index("spikes"), np.uint8)
        outlier = probability > 0.5
        return Decomposition(low_rank, excess * outlier, probability, misfit, kinds, outlier | (self.patterns == 0))

    def describe(self) -> str:
        _, added, replaced = self.mixture.shares
        if added + replaced < WORTH_NAMING:
            return ""
        return "added to values" if added > replaced else "replacing values"
