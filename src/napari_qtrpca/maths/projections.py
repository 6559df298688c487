"""Proximal maps, and projections onto the l1, l0 and nuclear balls."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.maths.slices import FourierSlices


def prox_l1(values: NDArray, threshold: float) -> NDArray:
    """Shrink entries toward zero: the minimizer of ``threshold * |x| + (x - values)**2 / 2``.

    Examples
    --------
    >>> prox_l1(np.array([-3.0, 0.5, 2.0]), 1.0)
    array([-2.,  0.,  1.])
    """
    return values - np.clip(values, -threshold, threshold)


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


def project_l1(values: NDArray, radius: float) -> NDArray:
    """The nearest array whose l1 norm is at most `radius`.

    Examples
    --------
    >>> project_l1(np.array([-3.0, 0.5, 2.0]), 3.0)
    array([-2.,  0.,  1.])
    """
    return prox_l1(values, ball_threshold(np.abs(values), radius))


def largest(scores: NDArray, count: int) -> NDArray:
    """A mask of exactly `count` of the largest scores; ties go to the earliest."""
    if not 0 < count < scores.size:
        return np.full(scores.shape, count > 0)
    cut = np.partition(scores, -count, axis=None)[-count]
    chosen = scores > cut
    chosen.flat[np.flatnonzero(scores == cut)[: count - np.count_nonzero(chosen)]] = True
    return chosen


def project_l0(values: NDArray, count: int) -> NDArray:
    """The nearest array with at most `count` entries that are not zero.

    Examples
    --------
    >>> project_l0(np.array([-3.0, 0.5, 2.0]), 1)
    array([-3.,  0.,  0.])
    """
    return np.where(largest(np.abs(values), count), values, 0)


def nuclear_threshold(slices: FourierSlices, radius: float) -> float:
    """The shrinkage that brings decomposed slices into the nuclear ball, Eq. (55) of Wang et al. (2023)."""
    values, shares = slices.spectrum()
    return ball_threshold(values, radius, shares)


def _exactly_decomposed(tensor: NDArray) -> FourierSlices:
    slices = FourierSlices(tensor.shape, np.result_type(tensor, np.float32), rank=min(tensor.shape[-2:]))
    slices.decompose(np.ascontiguousarray(tensor, slices.dtype))
    return slices


def prox_nuclear(tensor: NDArray, threshold: float) -> NDArray:
    """The minimizer of ``threshold * nuclear_norm(x) + sum((x - tensor)**2) / 2``."""
    return _exactly_decomposed(tensor).shrunk(threshold)


def project_nuclear(tensor: NDArray, radius: float) -> NDArray:
    """The nearest tensor whose tensor nuclear norm is at most `radius`."""
    slices = _exactly_decomposed(tensor)
    return slices.shrunk(nuclear_threshold(slices, radius))


def noise_edge(shape: tuple[int, ...]) -> float:
    """The tensor spectral norm of white noise of unit variance, in the limit of large slices."""
    return math.sqrt(math.prod(shape[:-2])) * (math.sqrt(shape[-2]) + math.sqrt(shape[-1]))
