"""The mean spectra of a sample's darkest and brightest pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

DARKEST, BRIGHTEST = (0.0, 0.05), (0.8, 1.0)
"""Ranges of the pixels' ranks in brightness."""
NEIGHBOURHOOD = 5
SPIKE = 10  # times the spread of the dark values, beyond which one is a fault


class MeanSpectrum(NamedTuple):
    """Each band's mean, which is NaN without a value, and the number of values behind it."""

    mean: NDArray
    counts: NDArray


def _brightness(sample: NDArray) -> NDArray:
    """Each pixel's as its neighbours tell, since a choice by a pixel's own noise would bias its mean."""
    known = np.isfinite(sample)
    window = (1, 1, NEIGHBOURHOOD, NEIGHBOURHOOD)
    own = np.where(known, sample, 0).sum(axis=0), known.sum(axis=0, dtype=float)
    total, count = (NEIGHBOURHOOD**2 * uniform_filter(each, window, mode="constant") - each for each in own)
    alone = count < 0.5
    brightness = np.where(alone, own[0], total) / np.maximum(np.where(alone, own[1], count), 1)
    return np.where(own[1] > 0, brightness, np.nan)


def mean_spectrum(sample: NDArray, ranks: tuple[float, float]) -> MeanSpectrum:
    """Of the pixels within `ranks`. The sample is (C, T, Z, Y, X), with NaN in gaps."""
    brightness = _brightness(sample).ravel()
    order = np.argsort(brightness, kind="stable")[: np.isfinite(brightness).sum()]
    first, last = (round(rank * len(order)) for rank in ranks)
    first = max(min(first, len(order) - 1), 0)
    chosen = sample.reshape(len(sample), -1)[:, order[first : max(last, first + 1)]]
    # A pixel that lacks a band would change the balance between the bands.
    known = np.isfinite(chosen)
    whole = known[known.any(axis=1)].all(axis=0)
    chosen = np.ma.masked_invalid(chosen[:, whole] if 2 * whole.sum() >= len(whole) else chosen)
    if ranks == DARKEST and chosen.count():
        middle, decile = np.quantile(chosen.compressed(), [0.5, 0.9])
        reach = SPIKE * max(decile - middle, np.ptp(np.ma.median(chosen, axis=1).compressed()))
        chosen = np.ma.masked_outside(chosen, middle - reach, middle + reach) if reach else chosen
    return MeanSpectrum(np.ma.filled(chosen.mean(axis=1), np.nan), chosen.count(axis=1))
