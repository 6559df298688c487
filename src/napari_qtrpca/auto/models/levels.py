"""The model of quantized data."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.models.base import Belief, Decomposition
from napari_qtrpca.denoise.pyramid import filled, local_mean
from napari_qtrpca.observation import Gaussian
from napari_qtrpca.observation.mixture import Mixture, patterns_of
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import blockwise

FINE = 1 / 50  # of the range: levels that pin a value down this closely are as good as values
LEARNING_SAMPLE = 1 << 18
WORTH_NAMING = 0.002


@kernel
def _look_up(
    patterns: NDArray, mean: NDArray, first: NDArray, second: NDArray, table: NDArray, origin: float, density: float
) -> None:
    last = np.float32(table.shape[1] - 1)
    for i in range(len(mean)):
        cell = np.uint32(min(max((mean[i] - origin) * density + np.float32(0.5), np.float32(0)), last))
        first[i], second[i] = table[patterns[i], cell, 0], table[patterns[i], cell, 1]


@dataclass(frozen=True)
class LevelModel:
    """A `Model` whose likelihood is a table over each entry's pattern of levels."""

    observed: Observed
    patterns: NDArray
    mixture: Mixture
    bounds: tuple[float, float]
    linear = False
    origin = 0.0

    @classmethod
    def of(cls, observed: Observed) -> Self:
        assert observed.quantizer
        assert observed.noise
        mixture = Mixture.of(observed.quantizer, observed.noise, len(observed.data))
        return cls(observed, patterns_of(observed).reshape(observed.planes), mixture, observed.quantizer.span)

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
            noise=Gaussian(math.sqrt(errors.mean()) + 1e-9),
            limits=(float(values[tables.whole].min()), float(values[tables.whole].max())),
        )

    def screened(self) -> tuple[Self, NDArray]:
        guess = self.mixture.tables.values.astype(np.float32)[self.patterns]
        return self, guess if self.observed.known is None else filled(guess, self.patterns > 0)

    def smoothed(self, guess: NDArray) -> tuple[Self, Belief]:
        mean = local_mean(guess)
        stride = max(guess.size // 20_000, 1) | 1
        squares = (guess.ravel()[::stride] - mean.ravel()[::stride]) ** 2
        return self.learned(Belief(mean, 0.25 * float(np.median(squares))), 0)

    def learned(self, belief: Belief, number: int) -> tuple[Self, Belief]:
        grid, step = self.mixture.tables.grid, self.mixture.tables.step
        stride = (self.patterns.size // LEARNING_SAMPLE) | 1
        cells = (belief.mean.ravel()[::stride] - np.float32(grid[0])) / np.float32(step) + 0.5
        cells = cells.clip(0, len(grid) - 1).astype(np.intp)
        counts = np.bincount(self.patterns.ravel()[::stride].astype(np.intp) * len(grid) + cells)
        seen = np.flatnonzero(counts)
        mixture = self.mixture.blurred(belief.variance).learned(*np.divmod(seen, len(grid)), counts[seen])
        return replace(self, mixture=mixture), belief

    def _at(self, mean: NDArray, first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
        """Two tables, read at each entry's pattern and estimate."""
        table = np.stack(np.broadcast_arrays(first, second), axis=-1).astype(np.float32)
        table[0, :, 0] = 0
        found = np.empty_like(mean), np.empty_like(mean)
        tables = self.mixture.tables
        blockwise(
            _look_up, (self.patterns, mean, *found), table, np.float32(tables.grid[0]), np.float32(1 / tables.step)
        )
        return found

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        mixture = self.mixture.blurred(belief.variance)
        return self._at(belief.mean, mixture.slopes, mixture.information)

    def log_likelihood(self, belief: Belief) -> NDArray:
        model, _ = self.learned(belief, 0)
        return self._at(belief.mean, np.log(model.mixture.table), np.zeros(1))[0]

    def decomposition(self, belief: Belief) -> Decomposition:
        mixture = self.mixture.blurred(belief.variance)
        corrupted = 1 - mixture.shares[0] * mixture.chances[0] / mixture.table
        probability, misfit = self._at(belief.mean, corrupted.clip(0, 1), mixture.slopes * mixture.tables.step)
        probability[np.isin(self.observed.channels, self.observed.protected)] = 0
        low_rank = belief.mean.clip(*self.bounds)
        sparse = (self.observed.mean.reshape(low_rank.shape) - low_rank) * (probability > 0.5)
        return Decomposition(low_rank, sparse, probability, misfit)

    def describe(self) -> str:
        _, added, replaced = self.mixture.shares
        if added + replaced < WORTH_NAMING:
            return ""
        return "added to values" if added > replaced else "replacing values"
