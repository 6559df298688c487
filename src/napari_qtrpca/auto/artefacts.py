"""First looks for spikes, stripes, dead lines and hot pixels, before any estimate exists.

Each must be out of the data before the spectral subspace is learned, or it becomes a component.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, median_filter, minimum_filter

from napari_qtrpca.denoise.pyramid import blurred, by_planes
from napari_qtrpca.runtime.threads import inlined, kernel, over_range

SHORTEST_LINE = 12
LINE_SAMPLES = 64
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


def bumps(stack: NDArray) -> NDArray:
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
    """How far each suspect lies from the median of its eight neighbours in `images`, or 0 inside their fences.

    The fences lie past the neighbours by a multiple of their spread and of the noise, whose
    variance comes from `light` and each plane's `terms`: floor, gain and offset. `share` is that of
    the spikes found so far; at 0, only those beyond any doubt are found.
    """
    padded, out = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="reflect"), np.empty_like(images)
    # Common spikes come in clusters, which hide each other from wide fences, and make a suspect likelier guilty.
    # With many bands the fences may close in further, as a false suspect's spectrum will clear it later.
    many_bands = len(images) >= FEWEST_BANDS
    order = 3 if share > CLUSTERED else 2 if share > RARE or (many_bands and share) else 1
    margin = np.interp(math.log10(share + 1e-9), (-3, -2, -1.3), (3, 1.5, 0.1 if many_bands else 0.8))
    by_planes(_excess, (padded, suspects, out, terms, light), order, np.float32(margin if share else 2))
    return out


def own_scatter(stack: NDArray) -> NDArray:
    """Each band's variance from pixel to pixel that the bands beside it lack, by the quietest quarter."""
    flat = stack.reshape(len(stack), -1)
    picks = np.linspace(0, max(flat.shape[1] - 2, 0), min(flat.shape[1], 500)).astype(int)
    steps = bumps(flat.take(picks + 1, axis=1, mode="clip")) - bumps(flat.take(picks, axis=1))
    return (np.quantile(np.abs(steps), 0.25, axis=1) / 0.45) ** 2


def unlike_their_pixel(spikes: NDArray, stack: NDArray) -> NDArray:
    """The spikes that are far larger than the rest of their pixel's spectrum stands out: not a bright spot."""
    some = np.ascontiguousarray(stack[:: len(stack) // 15 + 1])
    return spikes * (np.abs(spikes) > 4 * np.median(np.abs(some - blurred(some)), axis=0))


def _middle_mean(samples: NDArray) -> tuple[NDArray, NDArray]:
    """The interquartile mean along the last axis, and a robust standard deviation."""
    ordered, quarter = np.sort(samples, axis=-1), samples.shape[-1] // 4
    middle = ordered[..., quarter : ordered.shape[-1] - quarter]
    return middle.mean(axis=-1), (middle[..., -1] - middle[..., 0]) / np.float32(1.3)


def along_lines(images: NDArray, axis: int) -> NDArray | None:
    """A few entries of each line that runs along `axis`, as (planes, lines, entries), if there is room."""
    if min(images.shape[axis], 2 * images.shape[3 - axis]) < SHORTEST_LINE:
        return None
    picks = np.linspace(0, images.shape[axis] - 1, min(images.shape[axis], LINE_SAMPLES)).astype(int)
    return np.ascontiguousarray(np.moveaxis(np.take(images, picks, axis), axis, 2))


def _standing_out(profile: NDArray, window: int = 7) -> NDArray:
    return profile - median_filter(profile, (1, window), mode="mirror")


def _all_along(offsets: NDArray, lines: NDArray, against_neighbours: bool) -> NDArray:
    """The offsets that every quarter of their line shows. A real line in the scene seldom spans it evenly."""
    planes, places = np.nonzero(offsets)
    last, found = lines.shape[1] - 1, offsets[planes, places]
    excess = lines[planes, places]
    if against_neighbours:
        around = (last - np.abs(last - np.abs(places + shift)) for shift in (-5, -3, -2, -1, 1, 2, 3, 5))
        excess = excess - np.median([lines[planes, place] for place in around], axis=0)
    for quarter in np.array_split(excess, 4, axis=1):
        offsets[planes, places] *= np.median(quarter, axis=1) / found > 0.3
    return offsets


def stripes(lines: NDArray, deviation: NDArray, spectral: bool) -> NDArray:
    """The offset of each line (planes, lines) from those beside it, where that is even along the line.

    With `spectral`, the neighbouring bands take the scene out first, so that fainter and wider ones show.
    """
    lines = bumps(lines) if spectral else lines
    steps, spread = _middle_mean(np.diff(lines, axis=1))
    offsets = _standing_out(np.cumsum(np.pad(steps, ((0, 0), (1, 0))), axis=1), 15 if spectral else 7)
    # With nothing beyond it, in space or along the bands, a line at the border may as well be a step.
    for planes in (slice(2), slice(-2, None)) if spectral else (slice(None),):
        offsets[planes, :2] = offsets[planes, -2:] = 0
    spread = np.pad(spread, ((0, 0), (1, 1)), mode="edge")
    spread = np.maximum(np.maximum(spread[:, 1:], spread[:, :-1]), deviation[:, None])
    offsets *= np.abs(offsets) > spread * (0.4 + 5 / math.sqrt(lines.shape[-1]))
    return _all_along(offsets, lines, against_neighbours=True)


def leftover_stripes(lines: NDArray, deviation: NDArray) -> NDArray:
    """The offset of each line of a residual, where it is larger than chance."""
    offsets, spread = _middle_mean(lines)
    offsets -= np.median(offsets, axis=1, keepdims=True)
    offsets *= np.abs(offsets) > np.maximum(spread, deviation[:, None]) * 5 / math.sqrt(lines.shape[-1])
    return _all_along(offsets, lines, against_neighbours=False)


def dead_lines(lines: NDArray, deviation: NDArray) -> NDArray:
    """Lines that hold one value while those beside them vary, and lie elsewhere."""
    flat = (lines == lines[..., :1]).all(axis=-1)
    flat &= flat.mean(axis=1, keepdims=True) < 0.3
    return flat & (np.abs(_standing_out(lines.mean(axis=-1))) > deviation[:, None]) if flat.any() else flat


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
