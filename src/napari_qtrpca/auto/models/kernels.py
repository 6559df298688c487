"""The mixture likelihood of unquantized entries, one row of pixels at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.faults.screening import CLIPPED_HIGH, GAP, VALUE
from napari_qtrpca.runtime.compilation import Scalar, inlined, kernel

FEWEST_BANDS_TO_WIDEN = 8
ONE, HALF = np.float32(1), np.float32(0.5)
PLAINLY_CLEAN = np.float32(4)  # a squared deviation below which no entry is worth an exponential


class Law(NamedTuple):
    """What the kernels know besides the data, as float32.

    Attributes
    ----------
    floor : (planes,)
        With `gain` and `offset`, ``variance = floor + gain * max(clean - offset, dark)``.
    odds : (planes, 3)
        The prior odds of an outlier for each kind of entry: a density for values, a mass at a limit.
    columns, rows : (planes, X) and (planes, Y)
        Stripes.
    """

    floor: NDArray
    gain: np.float32
    offset: np.float32
    dark: NDArray
    odds: NDArray
    columns: NDArray
    rows: NDArray
    quantile: np.float32


@inlined
def _widening(squares: NDArray, quantile: float, out: NDArray, above: NDArray) -> None:
    """How much wider than the noise the bulk of each pixel's residuals is, by bisection; at least 1."""
    out[:] = 1
    if len(squares) < FEWEST_BANDS_TO_WIDEN:
        return
    out[:] = 2.0**7.5
    for power in 4.0, 2.0, 1.0, 0.5, 0.25:
        factor = np.float32(2.0**power)
        above[:] = 0
        for band in range(len(squares)):
            for x in range(len(out)):
                above[x] += np.float32(squares[band, x] > out[x])
        for x in range(len(out)):
            out[x] = out[x] * factor if above[x] > (ONE - quantile) * len(squares) else out[x] / factor
    for x in range(len(out)):
        out[x] = max(out[x] / np.float32(1.07), ONE)


@inlined
def _clipped(inside: float, odds: float) -> tuple[Scalar, Scalar]:
    """For an entry at a limit that lies `inside` deviations past the estimate: its pull and clean share."""
    tail = 0.5 * math.erfc(inside * 0.5**0.5) + 1e-300
    pull = math.exp(-0.5 * inside * inside) / (tail * math.sqrt(2 * math.pi)) if inside < 20 else inside
    return np.float32(pull), np.float32(tail / (tail + odds))


@kernel
def weigh(
    first: int, last: int, data: NDArray, kinds: NDArray, mean: NDArray, error_variance: float, law: Law,
    score: NDArray, information: NDArray, clean: NDArray, widths: NDArray,
) -> None:  # fmt: skip
    """Fill rows of `score`, `information`, `clean` (the chance of being no outlier) and `widths` (Y, X)."""
    bands, _, width = data.shape
    squares, spare = np.empty((bands, width), np.float32), np.empty(width, np.float32)
    for y in range(first, last):
        for band in range(bands):
            seen, at, kind, stripe = data[band, y], mean[band, y], kinds[band, y], law.columns[band]
            residual, precision, square = score[band, y], information[band, y], squares[band]
            floor, dark, row = law.floor[band] + error_variance, law.dark[band], law.rows[band, y]
            for x in range(width):
                residual[x] = seen[x] - stripe[x] - row - at[x]
                precision[x] = ONE / (floor + law.gain * max(at[x] - law.offset, dark))
                square[x] = residual[x] * residual[x] * precision[x] * np.float32(kind[x] == VALUE)
        # Where much of a pixel's spectrum misses, the estimate is wrong, not the data.
        wide = widths[y]
        _widening(squares, law.quantile, wide, spare)
        for band in range(bands):
            residual, precision, square = score[band, y], information[band, y], squares[band]
            kind, odds, share = kinds[band, y], law.odds[band], clean[band, y]
            for x in range(width):
                square[x] /= wide[x]
                spare[x] = odds[VALUE] * np.sqrt(np.float32(2 * math.pi) * wide[x] / precision[x])
                half = HALF * min(square[x], PLAINLY_CLEAN)
                share[x] = ONE / (ONE + spare[x] * (ONE + half * (ONE + half * (HALF + half * np.float32(0.28)))))
            for x in range(width):
                if (square[x] <= PLAINLY_CLEAN) & (kind[x] == VALUE):
                    continue
                if kind[x] == VALUE:
                    deviance = square[x]
                    ratio = residual[x] * precision[x] * law.gain
                    if ratio > np.float32(0.05):
                        # Poisson's upper tail is far heavier than a Gaussian's of the same variance.
                        deviance *= np.float32(2) * ((ONE + ratio) * np.log(ONE + ratio) - ratio) / (ratio * ratio)
                    share[x] = ONE / (ONE + spare[x] * np.exp(min(HALF * deviance, np.float32(60))))
                elif kind[x] >= GAP:
                    residual[x], share[x] = 0, kind[x] == GAP
                else:
                    deviation = np.sqrt(wide[x] / precision[x]) * (ONE if kind[x] == CLIPPED_HIGH else -ONE)
                    pull, share[x] = _clipped(residual[x] / deviation, odds[kind[x]])
                    residual[x] = pull * deviation
            for x in range(width):
                residual[x] *= share[x] * precision[x]
