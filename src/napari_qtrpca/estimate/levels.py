"""The quantizer and the dither of data with few distinct values."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar

from napari_qtrpca.auto.models.quantized import Mixture
from napari_qtrpca.estimate.noise import finest_details
from napari_qtrpca.observation import Noise, Quantizer
from napari_qtrpca.observation.noise import Dither
from napari_qtrpca.observation.observed import Observed

MOST_INFERRED_LEVELS = 32
FEWEST_IN_A_BIN = 12


def _photon_counts(counts: NDArray, known: NDArray, tally: NDArray) -> bool:
    """Whether whole numbers from 0 have a variance equal to their mean, and do not pile up at the top."""
    if len(tally) == 2:
        return bool(tally[1] < 0.2 * tally.sum())
    found = finest_details(counts, known)
    lit = found.usable & (found.level >= 0.5)
    ratio = np.sum(found.detail[lit] ** 2) / np.sum(found.level[lit]) if lit.sum() > 20 else 1
    return bool(tally[-1] < min(0.01 * tally.sum(), tally[-2] + 3) and 0.7 < ratio < 1.4)


def infer_quantizer(sample: Observed, codes: NDArray, tally: NDArray) -> Quantizer | None:
    """The quantizer whose levels are `codes`, if they behave like levels.

    `codes` are all the distinct values of the stack, in increasing order, and `tally` counts each.
    """
    single = sample.richest_repeat()
    values, known = single.data.reshape(single.planes), single.known_planes
    common = np.count_nonzero(tally > 1e-3 * tally.sum())
    if not 2 <= common <= len(codes) <= min(MOST_INFERRED_LEVELS, int(known.sum()) // 16):
        return None
    gaps = np.diff(codes)
    if gaps.max() > 12 * gaps.min():
        return None
    steps = (codes - codes[0]) / gaps.min()
    if np.allclose(steps, np.rint(steps), atol=1e-3) and (len(codes) > 2 or codes[0] == 0):
        counts = np.rint((np.where(known, values, codes[0]) - codes[0]) / gaps.min()).astype(int)
        if _photon_counts(counts, known, np.bincount(np.rint(steps).astype(int), tally)):
            return None
    span = codes[0] - gaps[0] / 2, codes[-1] + gaps[-1] / 2
    return Quantizer(tuple(codes[:-1] + gaps / 2), span, tuple(codes))


def first_dither(sample: Observed, family: type[Dither]) -> Dither:
    """A rough scale from the finest details. Two levels cannot tell it from the data's own scale."""
    assert sample.quantizer
    low, high = sample.quantizer.span
    deviation = (high - low) / 11
    if sample.quantizer.levels > 2:
        found = finest_details(sample.mean.reshape(sample.planes), sample.known_planes)
        step = (high - low) / sample.quantizer.levels
        typical = np.median(np.abs(found.detail[found.usable])) / 0.6745 if found.usable.any() else 0
        deviation = max(typical * math.sqrt(len(sample.data)) if sample.quantizer.levels > 16 else 0, 0.5 * step)
    return family(deviation / math.sqrt(family.variance_of_unit_scale))


class Histogram:
    """Patterns counted in narrow bins of an estimate.

    Each bin's clean value is free, so a fit does not inherit the scale that the estimate assumed.
    """

    def __init__(self, patterns: NDArray, estimate: NDArray, repeats: int, mixture: Mixture, deviation: float) -> None:
        bins = np.unique(np.floor(estimate / (deviation / 4)), return_inverse=True)[1]
        counts = np.zeros((bins.max(initial=0) + 1, len(mixture.whole)))
        np.add.at(counts, (bins, patterns), 1)
        counts *= mixture.whole
        self.counts, self.repeats, self.points = (
            counts[counts.sum(axis=1) >= FEWEST_IN_A_BIN],
            repeats,
            mixture.points,
        )
        self.learned = mixture.shares, mixture.replaced

    def cost(self, quantizer: Quantizer, noise: Noise) -> float:
        """The negative log-likelihood, with the bins' values and the outliers' law at their best."""
        mixture = Mixture(quantizer, noise, self.repeats, self.points)
        mixture.shares, mixture.replaced = self.learned
        bins, patterns = np.nonzero(self.counts)
        for _ in range(3):
            cells = (self.counts @ np.log(mixture.table())).argmax(axis=1)
            mixture.learn(patterns, cells[bins], self.counts[bins, patterns], 0.0, steps=8)
        return -float((self.counts @ np.log(mixture.table())).max(axis=1).sum())

    def best_scale(self, quantizer: Quantizer, noise: Callable[[float], Noise], near: float) -> tuple[float, float]:
        """The scale of least cost, and that cost."""
        span = math.log(near / 8), math.log(near * 4)
        found = minimize_scalar(
            lambda s: self.cost(quantizer, noise(math.exp(s))), bounds=span, options={"xatol": 0.01}
        )
        return math.exp(found.x), float(found.fun)

    def best_boundaries(self, quantizer: Quantizer, noise: Noise) -> Quantizer:
        """The inner boundaries of least cost, between the first and the last."""
        first, last = quantizer.boundaries[0], quantizer.boundaries[-1]

        def moved(log_gaps: NDArray) -> Quantizer:
            edges = np.cumsum(np.exp(np.r_[-np.inf, log_gaps]))
            inner = first + (last - first) * edges[1:-1] / edges[-1]
            return dataclasses.replace(quantizer, boundaries=(first, *inner, last))

        start = np.log(np.diff(quantizer.boundaries) / (last - first))
        settings = {"eps": 0.02, "maxiter": 12}
        limits = [(each - 2, each + 2) for each in start]
        found = minimize(
            lambda g: self.cost(moved(g), noise) / self.counts.sum(), start, bounds=limits, options=settings
        )
        return moved(found.x)
