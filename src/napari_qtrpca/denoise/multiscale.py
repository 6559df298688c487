"""Denoise component images from the coarsest scale to the finest."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.denoise import pyramid
from napari_qtrpca.denoise.patches import SMALLEST_SIDE, Filter, filter_patches

SCALES = 5
PATCH_SCALES = 4
MOST_PATCH_COMPONENTS = 16
SPARE_COMPONENTS = 4  # faint ones, which the groups' own spectral axes still draw on
NOISE_IN_DETAILS = 0.85  # the share of white noise that one level of the pyramid holds
STRONG_SHRINK, FAINT_SHRINK = 0.9, 6.0
ALWAYS_STRONG = 3
COARSE_TRUST = 0.8


def _standing_out(details: NDArray, variance: NDArray, bands: int) -> int:
    """How many leading components hold more detail than noise alone would give."""
    power = (details * details).reshape(len(details), -1) @ (1 / variance.ravel()) / variance.size
    found = np.flatnonzero(power > 1.1 * NOISE_IN_DETAILS * (1 + math.sqrt(bands / variance.size)))
    return int(found[-1]) + 1 if len(found) else 0


def denoise(
    noisy: NDArray, pilot: NDArray, variance: NDArray, how: Filter | None, bands: int, scale: int = 0
) -> NDArray:
    """A local Wiener filter on a Laplacian pyramid and, if `how` is given, patch groups on each level.

    `noisy` and its earlier estimate `pilot` are (components, Y, X), drawn from `bands` bands.
    """
    if scale == SCALES or variance.size == 1:
        power = np.mean(noisy**2 / variance, axis=(1, 2), keepdims=True)
        return noisy * np.maximum(1 - 1 / (power + np.float32(1e-30)), 0)
    how = how if scale < PATCH_SCALES and min(variance.shape) >= SMALLEST_SIDE else None
    halves, merged = pyramid.halved(noisy), 2 ** sum(size > 1 for size in variance.shape)
    coarse_variance = pyramid.halved(variance[None])[0] / np.float32(merged)
    coarse = denoise(halves, pyramid.halved(pilot) if how else halves, coarse_variance, how, bands, scale + 1)

    result = pyramid.add_doubled(noisy.copy(), -halves)
    strong = _standing_out(result, variance, bands)
    patched = min(strong + SPARE_COMPONENTS * (1 + scale), MOST_PATCH_COMPONENTS, len(noisy)) if how else 0
    strong = max(strong, ALWAYS_STRONG)
    pyramid.shrink_details(result[patched:strong], variance, STRONG_SHRINK)
    pyramid.shrink_details(result[max(patched, strong) :], variance, FAINT_SHRINK)
    pyramid.add_doubled(result[patched:], coarse[patched:])
    if how:
        # Small patches leave slow ripples, which the coarser scale has removed.
        fine = filter_patches(noisy[:patched], pilot[:patched], variance, how)
        ripples = pyramid.blurred(coarse[:patched] - pyramid.halved(fine))
        result[:patched] = pyramid.add_doubled(fine, ripples * np.float32(COARSE_TRUST))
    return result
