"""The thresholds that project onto the l1, l0 and nuclear balls."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.tensor.slices import FourierSlices


def ball_threshold(magnitudes: NDArray, radius: float, weights: NDArray | None = None) -> float:
    """The least t >= 0 with ``sum(weights * max(magnitudes - t, 0)) <= radius`` (Michelot 1986)."""
    magnitudes = magnitudes.ravel().astype(float)
    weights = np.ones_like(magnitudes) if weights is None else weights.ravel()
    if weights @ magnitudes <= radius:
        return 0.0
    while True:
        threshold = (weights @ magnitudes - radius) / weights.sum()
        above = magnitudes > threshold
        if above.all() or not above.any():
            return float(threshold)
        magnitudes, weights = magnitudes[above], weights[above]


def largest(scores: NDArray, count: int) -> NDArray:
    """A mask of exactly `count` of the largest scores; ties go to the earliest."""
    if not 0 < count < scores.size:
        return np.full(scores.shape, count > 0)
    cut = np.partition(scores, -count, axis=None)[-count]
    chosen = scores > cut
    chosen.flat[np.flatnonzero(scores == cut)[: count - np.count_nonzero(chosen)]] = True
    return chosen


def nuclear_threshold(slices: FourierSlices, radius: float) -> float:
    """The shrinkage that brings decomposed slices into the nuclear ball, Eq. (55) of Wang et al. (2023)."""
    values, shares = slices.spectrum()
    return ball_threshold(values, radius, shares)


def noise_edge(shape: tuple[int, ...]) -> float:
    """The tensor spectral norm of white noise of unit variance, in the limit of large slices."""
    return math.sqrt(math.prod(shape[:-2])) * (math.sqrt(shape[-2]) + math.sqrt(shape[-1]))
