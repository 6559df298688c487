"""What is left after a fit: is it noise?"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from napari_qtrpca.denoise import pyramid
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import over_range, spans

SIGNIFICANT = 5.2


@kernel
def _mark_runs(start: int, stop: int, standard: NDArray, length: int, limit: float, found: NDArray) -> None:
    total = np.zeros(stop - start, np.float32)
    for band in range(len(standard)):
        entering, leaving = standard[band, start:stop], standard[max(band - length, 0), start:stop]
        leaves, hits = np.float32(band >= length), 0
        for i in range(stop - start):
            total[i] += entering[i] - leaves * leaving[i]
            hits += abs(total[i]) > limit
        for i in range(stop - start if hits else 0):
            if abs(total[i]) > limit:
                found[max(band - length + 1, 0) : band + 1, start + i] = True


def _spread(sample: NDArray) -> float:
    """A standard deviation read far out in the tails, so that it allows for correlated or heavy noise."""
    return float(np.quantile(np.abs(sample), 0.99)) / 2.58


def faint_features(residual: NDArray, information: NDArray, gain: float) -> NDArray:
    """Entries in a run of bands, or a spot of pixels, that is significant only as a whole."""
    standard = np.reciprocal(information)
    if gain:
        # A stray photon in the dark is many deviations high, yet no feature.
        standard += gain * (gain + np.abs(residual) / 3)
    np.divide(residual, np.sqrt(standard, out=standard), out=standard)
    flat, found = standard.reshape(len(standard), -1), np.zeros(standard.shape, bool)
    sums = np.cumsum(flat[:, :: (flat.size // 50_000) | 1], axis=0)
    for length in 3, 7, 15:
        if 2 * length <= len(flat):
            limit = np.float32(SIGNIFICANT * max(length**0.5, _spread(sums[length:] - sums[:-length])))
            over_range(_mark_runs, flat.shape[1], 2048, flat, length, limit, found.reshape(flat.shape))
    if min(standard.shape[1:]) >= 5:
        spots = np.abs(pyramid.blurred(standard), out=standard)
        white = 70 / 256  # the blur's standard deviation on white noise
        spots[:, [0, -1]] *= 0.7  # repeated edges count their own noise twice
        spots[:, :, [0, -1]] *= 0.7
        height = SIGNIFICANT * max(white, _spread(spots.ravel()[:: (spots.size // 50_000) | 1]))
        for plane in np.flatnonzero(spots.max(axis=(1, 2)) > height):
            found[plane] |= binary_dilation(
                spots[plane] > height, np.ones((3, 3), bool), mask=spots[plane] > height / 2
            )
    return found


def leftover_structure(residual: NDArray, cell: int) -> NDArray:
    """For each square of `cell` pixels, the correlation of a residual (planes, Y, X) with itself 2 pixels on.

    A lag of 2 passes over the smear that detectors leave between neighbours.
    """
    scale = np.sqrt(np.einsum("pyx,pyx->p", residual, residual) + np.float32(1e-30))[:, None, None]
    unit = residual / scale
    power, paired = np.einsum("pyx,pyx->yx", unit, unit), np.zeros(unit.shape[1:], np.float32)
    paired[:, 2:] += np.einsum("pyx,pyx->yx", unit[:, :, 2:], unit[:, :, :-2]) / 2
    paired[2:] += np.einsum("pyx,pyx->yx", unit[:, 2:], unit[:, :-2]) / 2

    def by_cell(image: NDArray) -> NDArray:
        for axis, size in enumerate(image.shape):
            image = np.add.reduceat(image, [part.start for part in spans(size, cell)], axis)
        return image

    return by_cell(paired) / (by_cell(power) + 1e-30)
