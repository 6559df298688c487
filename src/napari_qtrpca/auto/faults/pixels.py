"""Faults whose support is one pixel through all planes."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter

from napari_qtrpca.auto.faults.spikes import FEWEST_BANDS, SHOULDER


def hot_pixels(stack: NDArray, deviation: float) -> NDArray:
    """Single pixels (Y, X) that are stuck, or stand far from all their neighbours alike in every plane."""
    ring = np.ones((3, 3), bool)
    ring[1, 1] = False
    if len(stack) < FEWEST_BANDS or min(stack.shape[1:]) < 3:
        return np.zeros(stack.shape[1:], bool)
    mean = stack.mean(axis=0)
    low, high = (each(mean, footprint=ring, mode="mirror") for each in (minimum_filter, maximum_filter))
    beyond = np.maximum(mean - high, low - mean) - 6 * deviation / math.sqrt(len(stack))
    nearest = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)
    shoulder = minimum_filter(mean, footprint=nearest, mode="mirror") - maximum_filter(
        mean, footprint=ring & ~nearest, mode="mirror"
    )
    hot = beyond > 3 * (high - low) + 2 * SHOULDER * shoulder.clip(0)
    stuck = (beyond > 0) & (stack[0] == stack[-1]) & (stack[0] == stack[len(stack) // 2])
    rows, columns = np.nonzero(hot | stuck)
    tubes, beside = stack[:, rows, columns], stack[:, rows, np.abs(columns - 1)]
    excess = tubes - beside
    even = hot[rows, columns] & (excess.std(axis=0) < 0.5 * np.abs(excess.mean(axis=0)) + 2 * deviation)
    hot[rows, columns] = even | ((np.ptp(tubes, axis=0) == 0) & (np.ptp(beside, axis=0) > 0))
    return hot
