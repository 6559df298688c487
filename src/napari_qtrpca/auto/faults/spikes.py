"""Faults whose support is one entry."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.denoise.pyramid import blurred, by_planes
from napari_qtrpca.runtime.compilation import inlined, kernel
from napari_qtrpca.runtime.threads import over_range

FEWEST_BANDS = 5
CLUSTERED, RARE = 0.03, 0.003
SHOULDER = np.float32(6)


@inlined
def _sorted4(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    return a, min(b, c), max(b, c), d


@kernel
def _median_of_five(a: NDArray, b: NDArray, c: NDArray, d: NDArray, e: NDArray, out: NDArray) -> None:
    for i in range(len(out)):
        _, low, high, _ = _sorted4(a[i], b[i], d[i], e[i])
        out[i] = min(max(c[i], low), high)


def spectral_highpass(stack: NDArray) -> NDArray:
    """Each entry less the median of the five bands around it."""
    flat, out, last = stack.reshape(len(stack), -1), np.empty_like(stack), len(stack) - 1

    def subtract(start: int, stop: int) -> None:
        for band in range(start, stop):
            around = (last - abs(last - abs(band + shift)) for shift in range(-2, 3))
            _median_of_five(*(flat[index] for index in around), out[band].reshape(-1))
        np.subtract(stack[start:stop], out[start:stop], out=out[start:stop])

    over_range(subtract, len(stack), 16)
    return out


@kernel
def _excess(
    padded: NDArray,
    suspects: NDArray,
    out: NDArray,
    terms: NDArray,
    light: NDArray,
    order: int,
    margin: float,
) -> None:
    for plane in range(len(out)):
        floor, gain, offset = terms[plane]
        for y in range(out.shape[1]):
            top, middle, bottom = padded[plane, y], padded[plane, y + 1], padded[plane, y + 2]
            row, level, own = out[plane, y], light[plane, y], suspects[plane, y]
            for x in range(len(row)):
                a, b, c, d = _sorted4(top[x], top[x + 1], top[x + 2], middle[x])
                e, f, g, h = _sorted4(bottom[x], bottom[x + 1], bottom[x + 2], middle[x + 2])
                # Merging two sorted fours gives the order of the eight neighbours.
                first, second, third, fourth = _sorted4(min(a, h), min(b, g), min(c, f), min(d, e))
                fifth, sixth, seventh, eighth = _sorted4(max(a, h), max(b, g), max(c, f), max(d, e))
                low, high = (third, sixth) if order == 3 else (second, seventh) if order == 2 else (first, eighth)
                excess = own[x] - np.float32(0.5) * (fourth + fifth)
                photons = max(level[x] - excess - offset, np.float32(0))
                reach = margin * (high - low) + np.float32(4) * np.sqrt(floor + gain * (photons + 3 * gain))
                # Light that came through a lens lifts the four nearest pixels above the corners; a spike does not.
                dimmest, _, _, brightest = _sorted4(top[x + 1], middle[x], middle[x + 2], bottom[x + 1])
                darkest, _, _, lightest = _sorted4(top[x], top[x + 2], bottom[x], bottom[x + 2])
                above = own[x] > high + reach + SHOULDER * max(dimmest - lightest, np.float32(0))
                outside = above | (own[x] < low - reach - SHOULDER * max(darkest - brightest, np.float32(0)))
                row[x] = excess if outside else np.float32(0)


def spikes(suspects: NDArray, images: NDArray, light: NDArray, terms: NDArray, share: float) -> NDArray:
    """How far each suspect lies from the median of its eight neighbours in `images`, or 0 within their range.

    The thresholds lie past the neighbours by a multiple of their spread and of the noise, whose
    variance comes from `light` and each plane's `terms`: floor, gain and offset. `share` is that of
    the spikes found so far; at 0, only those beyond any doubt are found.
    """
    padded, out = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="reflect"), np.empty_like(images)
    # The threshold falls as the estimated outlier rate rises, since spikes then hide each other.
    # With many bands it falls further, as the rest of the spectrum clears a false alarm later.
    many_bands = len(images) >= FEWEST_BANDS
    order = 3 if share > CLUSTERED else 2 if share > RARE or (many_bands and share) else 1
    margin = np.interp(math.log10(share + 1e-9), (-3, -2, -1.3), (3, 1.5, 0.1 if many_bands else 0.8))
    by_planes(_excess, (padded, suspects, out, terms, light), order, np.float32(margin if share else 2))
    return out


def own_scatter(stack: NDArray) -> NDArray:
    """Each band's variance from pixel to pixel that the bands beside it lack, by the quietest quarter."""
    flat = stack.reshape(len(stack), -1)
    picks = np.linspace(0, max(flat.shape[1] - 2, 0), min(flat.shape[1], 500)).astype(int)
    steps = spectral_highpass(flat.take(picks + 1, axis=1, mode="clip")) - spectral_highpass(flat.take(picks, axis=1))
    return (np.quantile(np.abs(steps), 0.25, axis=1) / 0.45) ** 2


def unlike_their_pixel(spikes: NDArray, stack: NDArray) -> NDArray:
    """The spikes that are far larger than the rest of their pixel's spectrum stands out: not a bright spot."""
    some = np.ascontiguousarray(stack[:: len(stack) // 15 + 1])
    return spikes * (np.abs(spikes) > 4 * np.median(np.abs(some - blurred(some)), axis=0))
