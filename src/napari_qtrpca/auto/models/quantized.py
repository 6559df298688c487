"""Quantized data, as a mixture: an entry is clean, has an outlier added, or was replaced."""

import functools
import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import gammaln, ndtr

from napari_qtrpca.auto.models.base import Belief
from napari_qtrpca.denoise.pyramid import filled, local_mean
from napari_qtrpca.observation import Gaussian, Noise, Quantizer, levels
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import Scalar, blockwise, inlined, kernel

MOST_SUMS = 1024
MOST_TABLE_ENTRIES = 1 << 20
FINE = 1 / 50  # of the range
LEARNING_SAMPLE = 1 << 18


def patterns_of(observed: Observed) -> NDArray:
    """One number for each entry's repeats, 0 where none is valid.

    It names their multiset while those are few, and their sum otherwise.
    """
    assert observed.quantizer
    count, repeats = observed.quantizer.levels, len(observed.data)
    if levels.group_size(count, repeats) == repeats:
        return levels.encode(observed, range(repeats), levels.multisets(count, repeats)[1])
    sums = min(repeats * (count - 1), MOST_SUMS)
    where = True if observed.valid is None else observed.valid
    present = np.maximum(np.sum(where, axis=0), 1) if observed.valid is not None else repeats
    mean = observed.data.sum(axis=0, dtype=np.uint32, where=where) / (present * (count - 1))
    patterns = (1 + np.rint(mean * sums)).astype(np.uint16)
    return patterns if observed.known is None else patterns * observed.known


def pattern_chances(quantizer: Quantizer, noise: Noise, repeats: int, grid: NDArray) -> tuple[NDArray, NDArray]:
    """The chance of each of `patterns_of`'s patterns at each grid point, and which have no gap."""
    log_chance, count = levels.log_chances(quantizer.boundaries, noise, grid), quantizer.levels
    if levels.group_size(count, repeats) == repeats:
        counts = levels.multisets(count, repeats)[0]
        orders = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)
        return np.exp(orders[:, None] + counts @ log_chance), counts.sum(axis=1) == repeats
    chance, most = np.exp(log_chance), repeats * (count - 1)
    if most <= MOST_SUMS:
        sums = scipy.fft.irfft(scipy.fft.rfft(chance, most + 1, axis=0) ** repeats, most + 1, axis=0)
    else:
        share = np.linspace(0, 1, count)
        mean = share @ chance
        deviation = np.sqrt(np.maximum(share**2 @ chance - mean**2, 1e-12) / repeats)
        edges = np.r_[-np.inf, (np.arange(MOST_SUMS) + 0.5) / MOST_SUMS, np.inf]
        sums = np.diff(ndtr((edges[:, None] - mean) / deviation), axis=0)
    return np.vstack([np.ones_like(grid), np.maximum(sums, 0)]), np.arange(len(sums) + 1) > 0


@functools.lru_cache(maxsize=4)
def _tables(quantizer: Quantizer, noise: Noise, repeats: int, points: int) -> tuple[NDArray, ...]:
    """The grid; the clean and added tables on it; which patterns have no gap; and each one's mean value."""
    low, high = quantizer.span
    grid = low + (high - low) / points * np.arange(-points, 2 * points + 1)
    clean, whole = pattern_chances(quantizer, noise, repeats, grid)
    reach = min(max(abs(low), abs(high)) / (high - low), 1) * points
    added = uniform_filter1d(clean, 2 * round(reach) + 1, mode="nearest").clip(0)
    near, inside = slice(points * 3 // 4, points * 9 // 4 + 1), slice(points, 2 * points + 1)
    weights = clean[:, inside] + 1e-30 * added[:, inside] + 1e-300
    return grid[near], np.stack([clean[:, near], added[:, near]]), whole, weights @ grid[inside] / weights.sum(axis=1)


class Mixture:
    """The tables of the three kinds of entry over (pattern, clean value), and their shares.

    An added outlier is uniform, and reaches as far as the largest clean value. A replaced entry's
    pattern has a law of its own, which is learned.
    """

    def __init__(self, quantizer: Quantizer, noise: Noise, repeats: int, points: int | None = None) -> None:
        low, high = quantizer.span
        span = high - low
        if points is None:
            floor, gain, _ = noise.variance_terms()
            deviation = math.sqrt((floor[0] + gain * span / 4) / repeats)
            rows = min(math.comb(quantizer.levels + min(repeats, 64), quantizer.levels), MOST_SUMS)
            points = int(np.clip(4 * span / deviation, 256, max(256, MOST_TABLE_ENTRIES // (3 * rows))))
        self.points, self.step = points, span / points
        self.grid, self.tables, self.whole, self.values = _tables(quantizer, noise, repeats, points)
        self.shares = np.array([0.9, 0.09, 0.01])
        self.replaced = np.full(len(self.whole), 1 / self.whole.sum())
        self._blurred = 0.0, self.tables

    def parts(self, doubt: float) -> NDArray:
        """The clean and added tables, for a clean value that is known to within `doubt`."""
        if doubt != self._blurred[0]:
            width = max(math.sqrt(doubt) / self.step, 0.1)
            self._blurred = doubt, gaussian_filter1d(self.tables, width, mode="nearest", truncate=3.5)
        return self._blurred[1]

    def table(self, doubt: float = 0.0) -> NDArray:
        clean, added = self.parts(doubt)
        return self.shares[0] * clean + self.shares[1] * added + self.shares[2] * self.replaced[:, None] + 1e-9

    def information(self, table: NDArray) -> NDArray:
        """The Fisher information at each grid point."""
        return (np.gradient(table, self.step, axis=1) ** 2 / table)[self.whole].sum(axis=0)

    def learn(self, patterns: NDArray, cells: NDArray, counts: NDArray, doubt: float, steps: int = 20) -> None:
        """EM on a histogram of (pattern, grid cell)."""
        use = self.whole[patterns]
        patterns, counts, parts = patterns[use], counts[use], np.empty((3, use.sum()))
        parts[:2] = self.parts(doubt)[:, patterns, cells[use]]
        for _ in range(steps):
            parts[2] = self.replaced[patterns]
            owned = self.shares[:, None] * parts
            owned *= counts / (owned.sum(axis=0) + 1e-12)
            totals = owned.sum(axis=1) + np.array([1, 1e-2, 1e-2])
            self.shares = totals / totals.sum()
            self.replaced = np.bincount(patterns, owned[2], len(self.replaced)) + 1e-3
            self.replaced /= self.replaced[self.whole].sum()


@inlined
def _cell(x: float, origin: float, density: float, cells: int) -> Scalar:
    return np.uint32(min(max((x - origin) * density + np.float32(0.5), np.float32(0)), np.float32(cells - 1)))


@kernel
def _look_up(
    patterns: NDArray,
    mean: NDArray,
    first: NDArray,
    second: NDArray,
    table: NDArray,
    origin: float,
    density: float,
) -> None:
    for i in range(len(mean)):
        cell = _cell(mean[i], origin, density, table.shape[1])
        first[i], second[i] = table[patterns[i], cell, 0], table[patterns[i], cell, 1]


class LevelModel:
    """The `Model` of quantized data."""

    linear, origin = False, 0.0

    def __init__(self, observed: Observed) -> None:
        assert observed.quantizer
        assert observed.noise
        self.observed, self.bounds = observed, observed.quantizer.span
        self.patterns = patterns_of(observed).reshape(observed.planes)
        self.mixture = Mixture(observed.quantizer, observed.noise, len(observed.data))

    @property
    def outlier_rate(self) -> float:
        return float(1 - self.mixture.shares[0])

    def as_values(self) -> Observed | None:
        """The tile as unquantized data, if so many levels or repeats pin every clean value down closely.

        Tables then have nothing to add, and their first guess would be too rough for so little noise.
        """
        mixture, (low, high) = self.mixture, self.bounds
        inner = np.abs(mixture.grid - (low + high) / 2) < 0.45 * (high - low)
        errors = (mixture.tables[0][:, inner] * (mixture.values[:, None] - mixture.grid[inner]) ** 2)[
            mixture.whole
        ].sum(axis=0)
        if errors.max() > (FINE * (high - low)) ** 2:
            return None
        values, known = mixture.values.astype(np.float32), self.observed.known
        return self.observed.but(
            data=values[self.patterns].reshape(1, *self.observed.shape),
            valid=None if known is None else known[None],
            quantizer=None,
            noise=Gaussian(math.sqrt(errors.mean()) + 1e-9),
            limits=(float(values[mixture.whole].min()), float(values[mixture.whole].max())),
        )

    def first_guess(self) -> NDArray:
        guess = self.mixture.values.astype(np.float32)[self.patterns]
        return guess if self.observed.known is None else filled(guess, self.patterns > 0)

    def rough(self) -> Belief:
        guess = self.first_guess()
        mean = local_mean(guess)
        stride = max(guess.size // 20_000, 1) | 1
        belief = Belief(mean, 0.25 * float(np.median((guess.ravel()[::stride] - mean.ravel()[::stride]) ** 2)))
        self.learn(belief)
        return belief

    def learn(self, belief: Belief) -> None:
        grid, stride = self.mixture.grid, (self.patterns.size // LEARNING_SAMPLE) | 1
        cells = (belief.mean.ravel()[::stride] - np.float32(grid[0])) / np.float32(self.mixture.step) + 0.5
        cells = cells.clip(0, len(grid) - 1).astype(np.intp)
        counts = np.bincount(self.patterns.ravel()[::stride].astype(np.intp) * len(grid) + cells)
        seen = np.flatnonzero(counts)
        self.mixture.learn(*np.divmod(seen, len(grid)), counts[seen], belief.doubt)

    def _at(self, mean: NDArray, first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
        """Two tables, read at each entry's pattern and estimate."""
        table = np.stack(np.broadcast_arrays(first, second), axis=-1).astype(np.float32)
        table[0, :, 0] = 0
        found = np.empty_like(mean), np.empty_like(mean)
        place = np.float32(self.mixture.grid[0]), np.float32(1 / self.mixture.step)
        blockwise(_look_up, (self.patterns, mean, *found), table, *place)
        return found

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        table = self.mixture.table(belief.doubt)
        slope = np.gradient(table, self.mixture.step, axis=1)
        return self._at(belief.mean, slope / table, self.mixture.information(table))

    def merit(self, belief: Belief) -> NDArray:
        self.learn(belief)
        return self._at(belief.mean, np.log(self.mixture.table(belief.doubt)), np.zeros(1))[0]

    def split(self, belief: Belief) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        mixture = self.mixture
        table = mixture.table(belief.doubt)
        chance = 1 - mixture.shares[0] * mixture.parts(belief.doubt)[0] / table
        probability, misfit = self._at(belief.mean, chance.clip(0, 1), np.gradient(table, axis=1) / table)
        probability[np.isin(self.observed.channels, self.observed.protected)] = 0
        low_rank = belief.mean.clip(*self.bounds)
        sparse = (self.observed.mean.reshape(low_rank.shape) - low_rank) * (probability > 0.5)
        return low_rank, sparse, probability, misfit

    def describe(self) -> str:
        _, added, replaced = self.mixture.shares
        if added + replaced < 0.002:
            return ""
        return "added to values" if added > replaced else "replacing values"
