"""Unmixing, against SciPy's `nnls` pixel by pixel."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import nnls

import napari_qtrpca as q
from measure import header, peak_bytes, row, timed

PIXELS_FOR_SCIPY = 50_000


def lambda_stack(dyes, bands, side):
    """Photon counts of overlapping dyes, and their spectra."""
    rng = np.random.default_rng(0)
    peaks = np.linspace(0.15, 0.85, dyes)[:, None]
    spectra = np.exp(-0.5 * ((np.linspace(0, 1, bands) - peaks) * dyes / 0.5) ** 2)
    spectra /= spectra.sum(axis=1, keepdims=True)
    maps = gaussian_filter(rng.normal(size=(dyes, side, side)).astype(np.float32), (0, 4, 4))
    maps = 100 * np.maximum(maps / maps.std(), 0)
    return np.array([rng.poisson(np.tensordot(band, maps, 1)).astype(np.uint16) for band in spectra.T]), spectra


def _case(dyes, bands, side):
    data, spectra = lambda_stack(dyes, bands, side)
    pixels = data.reshape(bands, -1).T[:: side**2 // PIXELS_FOR_SCIPY].astype(float)
    design = np.ascontiguousarray(spectra.T)
    scipy = timed(lambda: [nnls(design, pixel) for pixel in pixels], 3)[1] * side**2 / len(pixels)
    one, every = (timed(lambda threads=threads: q.unmix(data, spectra, threads=threads), 3)[1] for threads in (1, None))
    peak = peak_bytes(lambda: q.unmix(data, spectra))
    row(f"{dyes} dyes, {bands} × {side} × {side}", scipy, every, scipy / every, scipy / one, round(peak / 1e6))


def unmix(_):
    """The whole call, with the noise measured and the weighted fit, against SciPy's unweighted fit alone."""
    header("Stack", "SciPy, s", "unmix, s", "Times as fast", "On one thread", "Peak MB")
    for case in (3, 8, 2048), (5, 28, 2048), (10, 32, 2048):
        _case(*case)
