"""Weighted non-negative least squares for many pixels, by block principal pivoting (Kim and Park, 2011).

Pixels are solved in groups that take the same steps, so that each innermost loop runs over pixels in vector registers.
"""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.compilation import inlined, kernel

GROUP = 64
RIDGE = 1e-12  # of the diagonal; it makes equal spectra share their light
SLACK = 1e-11  # of the terms of a gradient, which rounding could give either sign
FULL_EXCHANGES = 3  # that may fail to help, before Murty's rule of one at a time, which always ends
MOST_PIVOTS = 2000


@inlined
def _solve_free(gram: NDArray, moment: NDArray, free: NDArray, lower: NDArray, inverse: NDArray, out: NDArray) -> None:
    """Least squares over the dyes where `free` is 1, by ``L D L'``. A zero in `inverse`, 1 / D, drops a dye.

    `lower` holds ``L D`` below its diagonal, and ``L'`` above it.
    """
    dyes, count = moment.shape
    for dye in range(dyes):
        for other in range(dye + 1):
            for pixel in range(count):
                lower[dye, other, pixel] = gram[dye, other, pixel]
            for earlier in range(other):
                for pixel in range(count):
                    lower[dye, other, pixel] -= lower[dye, earlier, pixel] * lower[earlier, other, pixel]
            if other < dye:
                for pixel in range(count):
                    lower[other, dye, pixel] = lower[dye, other, pixel] * inverse[other, pixel]
        for pixel in range(count):
            pivot = max(lower[dye, dye, pixel], 0.0) + RIDGE * gram[dye, dye, pixel] + 1e-300
            inverse[dye, pixel] = free[dye, pixel] / pivot
            out[dye, pixel] = moment[dye, pixel]
        for other in range(dye):
            for pixel in range(count):
                out[dye, pixel] -= lower[other, dye, pixel] * out[other, pixel]
    for dye in range(dyes - 1, -1, -1):
        for pixel in range(count):
            out[dye, pixel] *= inverse[dye, pixel]
        for other in range(dye + 1, dyes):
            for pixel in range(count):
                out[dye, pixel] -= lower[dye, other, pixel] * out[other, pixel]


@inlined
def _mark_wrong(gram: NDArray, moment: NDArray, free: NDArray, found: NDArray, wrong: NDArray) -> None:
    """1 where a free amount is negative, or the cost falls as an amount that is held at zero rises."""
    dyes, count = moment.shape
    for dye in range(dyes):
        for pixel in range(count):
            wrong[dye, pixel] = SLACK * abs(moment[dye, pixel]) - moment[dye, pixel]
        for other in range(dyes):
            row, column = max(dye, other), min(dye, other)
            for pixel in range(count):
                wrong[dye, pixel] += gram[row, column, pixel] * found[other, pixel]
        for pixel in range(count):
            wrong[dye, pixel] = (found[dye, pixel] if free[dye, pixel] else wrong[dye, pixel]) < 0


@inlined
def _exchange(free: NDArray, wrong: NDArray, total: NDArray, fewest: NDArray, tries: NDArray) -> bool:
    """Free or hold the wrong amounts, and tell whether there were any."""
    dyes, count = free.shape
    total[:] = 0
    for dye in range(dyes):
        for pixel in range(count):
            total[pixel] += wrong[dye, pixel]
    if not total.sum():
        return False
    for pixel in range(count):
        tries[pixel] = FULL_EXCHANGES if total[pixel] < fewest[pixel] else tries[pixel] - 1
        fewest[pixel] = min(fewest[pixel], total[pixel])
        total[pixel] = total[pixel] if tries[pixel] >= 0 else 1
    for dye in range(dyes - 1, -1, -1):
        for pixel in range(count):
            flip = wrong[dye, pixel] * (total[pixel] > 0)
            free[dye, pixel] = abs(free[dye, pixel] - flip)
            total[pixel] -= flip
    return True


@kernel
def _pivot(triangles: NDArray, moments: NDArray, amounts: NDArray) -> None:
    """Solve from ``S W S'``, as its lower triangle row by row, and ``S W y``."""
    dyes, pixels = amounts.shape
    gram, lower = np.empty((dyes, dyes, GROUP)), np.empty((dyes, dyes, GROUP))
    moment, inverse, found = np.empty((dyes, GROUP)), np.empty((dyes, GROUP)), np.empty((dyes, GROUP))
    free, wrong = np.empty((dyes, GROUP)), np.empty((dyes, GROUP))
    total, fewest, tries = np.empty(GROUP), np.empty(GROUP), np.zeros(GROUP)
    for start in range(0, pixels, GROUP):
        count = min(GROUP, pixels - start)
        if count < GROUP:
            gram[:], moment[:], free[:] = 0, 0, 0
        for dye in range(dyes):
            given, first = moments[dye, start:], amounts[dye, start:]
            for pixel in range(count):
                moment[dye, pixel], free[dye, pixel] = given[pixel], first[pixel] > 0
            for other in range(dye + 1):
                given = triangles[dye * (dye + 1) // 2 + other, start:]
                for pixel in range(count):
                    gram[dye, other, pixel] = given[pixel]
        fewest[:] = dyes + 1
        for _ in range(MOST_PIVOTS):
            _solve_free(gram, moment, free, lower, inverse, found)
            _mark_wrong(gram, moment, free, found, wrong)
            if not _exchange(free, wrong, total, fewest, tries):
                break
        for dye in range(dyes):
            out = amounts[dye, start:]
            for pixel in range(count):
                out[pixel] = max(found[dye, pixel], 0.0)


def fit_nonnegative(
    spectra: NDArray, values: NDArray, weights: NDArray, amounts: NDArray, penalties: NDArray | None = None
) -> None:
    """For each pixel, minimize ``sum(weights * (values - amounts @ spectra)**2)`` over ``amounts >= 0``.

    Parameters
    ----------
    spectra : ndarray
        (dyes, bands).
    values, weights : ndarray
        (bands, pixels), finite. A weight of 0 leaves a value out.
    amounts : ndarray
        (dyes, pixels), which gets the result. The search starts from the dyes that are above 0 in it.
    penalties : ndarray, optional
        (dyes,). Adds twice each penalty times its amount, in units of that amount's error if it were fitted alone.
    """
    triangles = np.concatenate([spectrum * spectra[: dye + 1] for dye, spectrum in enumerate(spectra)])
    moments = spectra @ (weights * values)
    if penalties is not None:
        moments -= penalties[:, None] * np.sqrt(spectra**2 @ weights)
    _pivot(triangles @ weights, moments, amounts)
    np.abs(amounts, out=amounts)  # no negative zeros
