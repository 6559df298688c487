"""The noise of unquantized data, from the finest details of a sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.maths import pyramid
from napari_qtrpca.maths.models.unquantized import ValueModel
from napari_qtrpca.maths.observed import Observed
from napari_qtrpca.options import Gaussian, Noise, Poisson

TRIM = 10.0  # squared deviations past which a detail is an outlier
KEPT_BY_TRIM = 0.983
BLOCK_OF_BANDS = 24
TINY = 1e-24
OWN_SHARE = (6 / 16) ** 2  # of a pixel in its own blur


class Details(NamedTuple):
    """Blocks of 2 x 2 pixels, as (planes, rows, columns): their diagonal detail, mean, and other details."""

    detail: NDArray
    level: NDArray
    activity: NDArray
    usable: NDArray


def finest_details(images: NDArray, usable: NDArray) -> Details:
    axes = [axis for axis in (1, 2) if images.shape[axis] > 1] or [0]
    parts, ok = [images.astype(float)], usable
    for axis in axes:
        pairs = images.shape[axis] // 2
        even, odd = ((slice(None),) * axis + (slice(start, 2 * pairs, 2),) for start in (0, 1))
        parts = [(part[even] + sign * part[odd]) / math.sqrt(2) for sign in (1, -1) for part in parts]
        ok = ok[even] & ok[odd]
    activity = np.mean(np.square(parts[1:-1]), axis=0) if len(parts) > 2 else np.zeros_like(parts[0])
    found = Details(parts[-1], parts[0] / math.sqrt(len(parts)), activity, ok)
    # A lone spectrum has only the differences of its bands, which all bands share.
    return (
        Details(*(np.broadcast_to(a.T, (len(images), *a.T.shape[1:])) for a in found))
        if axes == [0]
        else found
    )


def clipping_limits(values: NDArray) -> tuple[float, float]:
    """The lowest and highest value where entries pile up there, and infinity where they do not."""
    limits = []
    for signed in -values, values:
        top = signed.max()
        piled, below = np.count_nonzero(signed == top), signed[signed < top]
        clipped = (
            below.size > piled / 10 and piled >= 4 and piled > 2 * np.count_nonzero(below == below.max())
        )
        limits.append(float(top) if clipped else math.inf)
    return -limits[0], limits[1]


class Fit(NamedTuple):
    """``variance = floor[plane] + gain * level``."""

    floor: NDArray
    gain: float

    def at(self, level: NDArray) -> NDArray:
        return self.floor[:, None] + self.gain * level


def _pooled(sums: NDArray, channels: NDArray) -> NDArray:
    """Add up the sums of the planes that share a channel."""
    return np.bincount(channels, sums)[channels]


def _fit(
    squares: NDArray, level: NDArray, peak: NDArray, usable: NDArray, channels: NDArray, *, sloped: bool
) -> tuple[Fit, float]:
    """A trimmed, weighted regression of squared details on the light, and the slope's z-score.

    `peak` is each block's own light, which is noisy, so the smooth `level` serves as its instrument.
    """
    count = _pooled(usable.sum(axis=1), channels)
    ordered = np.sort(np.where(usable, squares, np.inf), axis=1)
    medians = ordered[np.arange(len(ordered)), np.maximum(usable.sum(axis=1) - 1, 0) // 2]
    medians = np.where(np.isfinite(medians), medians, 0)
    typical = _pooled(medians * usable.sum(axis=1), channels) / np.maximum(count, 1) / 0.455
    # Where most details are exactly 0, as in coarse or dark data, the median says nothing.
    typical = np.where(
        typical > 0, typical, _pooled((squares * usable).sum(axis=1), channels) / np.maximum(count, 1)
    )
    fit, significance = Fit(typical + TINY, 0.0), 0.0
    for _ in range(8 if sloped else 3):
        least = 0.05 * typical[:, None] + TINY
        variance = np.maximum(fit.at(level), least)
        weights = (usable & (squares <= TRIM * np.maximum(variance, fit.at(peak)))) / variance**2
        total = _pooled(weights.sum(axis=1), channels) + 1e-300
        mean_square, mean_level, mean_peak = (
            _pooled((weights * a).sum(axis=1), channels) / total for a in (squares, level, peak)
        )
        centred = level - mean_level[:, None]
        leverage = max(float((weights * centred * peak).sum()), 0)
        gain = max(float((weights * centred * squares).sum()) / leverage, 0) if sloped and leverage else 0.0
        fit = Fit((mean_square - gain * mean_peak) / KEPT_BY_TRIM + TINY, gain / KEPT_BY_TRIM)
        significance = gain * math.sqrt(leverage / 2)
    floor = np.where(count > 0, fit.floor, np.median(fit.floor[count > 0]) if count.any() else TINY)
    return Fit(floor, fit.gain), significance


def _unexplained(detail: NDArray, usable: NDArray, variance: NDArray) -> NDArray:
    """Squares of the details, less what neighbouring bands predict of them: the scene's own texture."""
    bands, samples = detail.shape
    size = min(BLOCK_OF_BANDS, samples // 8)
    squares = detail**2
    if min(size, bands) < 2:
        return squares
    for part in np.array_split(np.arange(bands), -(-bands // size)):
        scale = np.sqrt(variance[part].mean(axis=1, keepdims=True))
        block = detail[part] / scale
        weights = 1 / (np.mean(variance[part] / scale**2, axis=0) + 0.1 * np.mean(block**2, axis=0))
        weights *= usable[part].any(axis=0)
        moments = (block * weights) @ block.T
        inverse = np.linalg.inv(moments + np.diag(1e-9 * np.diag(moments) + 1e-12 * weights.sum() + TINY))
        filters = inverse / np.diag(inverse)[:, None]
        left = (filters @ block) ** 2 * samples / (samples - len(part) + 1)
        # The prediction brings in the other bands' noise too, which is not this band's.
        power = left @ weights + TINY
        own = np.linalg.lstsq(filters**2, power, rcond=1e-6)[0]
        squares[part] = left * np.clip(own / power, 0.25, 1)[:, None] * scale**2
    return squares


def _as_noise(
    fit: Fit, level: NDArray, usable: NDArray, channels: NDArray, count: int, lowest: float
) -> Noise:
    """The fit in a user's terms, with one number for all bands where they agree."""

    def by_band(variance: NDArray, typical: NDArray) -> float | tuple[float, ...]:
        samples = np.median(_pooled(usable.sum(axis=1), channels)) + 1
        common = np.median(variance)
        if np.all(np.abs(variance - common) <= (0.1 + 5 * math.sqrt(3 / samples)) * typical):
            return math.sqrt(max(common, 0))
        spread = np.full(count, max(common, 0))
        spread[channels] = np.maximum(variance, 0)
        return tuple(np.sqrt(spread).tolist())

    if not fit.gain:
        return Gaussian(by_band(fit.floor, np.minimum(fit.floor, np.median(fit.floor))))
    darkest, vanishing = float(np.quantile(level[usable], 0.02)), -float(np.median(fit.floor)) / fit.gain
    # Only data that reaches the dark, and scatters below it, tells the offset from the read noise.
    scatter = 2 * math.sqrt(fit.gain * max(darkest - vanishing, 0))
    dark = 0 < darkest - vanishing < 3 * fit.gain and darkest - scatter > lowest
    offset = darkest if dark or vanishing < min(lowest, 0) - 3 * fit.gain else vanishing
    typical = np.maximum(fit.at(level).mean(axis=1), TINY)
    read = fit.floor + fit.gain * offset
    return Poisson(
        fit.gain, offset, by_band(np.maximum(read, 0.02 * typical * (offset == vanishing)), typical)
    )


def _dark_counts(found: Details, dark: float) -> Poisson | None:
    """Pure photon noise for data that is often exactly dark, unless its bright parts are too quiet for that."""
    light = found.level[found.usable] - dark
    ratios, light = found.detail[found.usable][light > 0] ** 2 / light[light > 0], light[light > 0]
    if len(light) < 16:
        return None
    gain = float(np.mean(ratios[ratios <= np.quantile(ratios, 0.9)])) * 1.6
    for _ in range(5):
        kept = ratios <= 1.5 * TRIM * gain
        gain = float(np.average(ratios[kept], weights=np.minimum(light[kept], 2 * gain) + TINY))
    bright = light >= np.quantile(light, 0.9)
    noisy = gain > 0 and np.mean(np.minimum(ratios[bright], TRIM * gain)) > 0.5 * gain
    return Poisson(gain, dark, 0.0) if noisy else None


def estimate_noise(sample: Observed, family: type[Noise] | None, channels: int) -> Noise:
    """Gaussian noise by band, or photon noise if the variance grows with the light.

    `family` forces the choice. The result describes one repeat.
    """
    single = Observed(
        sample.data[:1], None if sample.valid is None else sample.valid[:1], channel=sample.channel
    )
    values = single.mean.reshape(single.planes)
    known = np.ones(values.shape, bool) if single.known is None else single.known.reshape(values.shape)
    if values.size < 2 or not known.any():
        return Gaussian(TINY**0.5)
    low, high = sample.limits
    sloped, dark = family in (None, Poisson), float(values[known].min())
    if (
        sloped
        and np.mean(values[known] == dark) > 0.15
        and (counts := _dark_counts(finest_details(values, known & (values < high)), dark))
    ):
        return counts

    def fitted(found: Details, squares: NDArray, level: NDArray, usable: NDArray) -> Noise:
        level, peak, usable = (a.reshape(len(values), -1) for a in (level, found.level, usable))
        centre = float(np.median(level))
        arguments = squares, level - centre, peak - centre, usable, single.channels
        fit, significance = _fit(*arguments, sloped=sloped)
        change = fit.gain * np.mean(
            np.std(level, axis=1) / np.maximum(fit.at(level - centre).mean(axis=1), TINY)
        )
        if sloped and (not fit.gain or (family is None and (significance < 6 or change < 0.2))):
            fit, _ = _fit(*arguments, sloped=False)
        return _as_noise(
            Fit(fit.floor - fit.gain * centre, fit.gain), level, usable, single.channels, channels, dark
        )

    known &= (values > low) & (values < high)
    found = finest_details(values, known)
    rough = fitted(found, found.detail.reshape(len(values), -1) ** 2, found.level, found.usable)

    # With the spikes gone, the bands can predict each other and flat areas can be told from texture.
    model = ValueModel(single.but(noise=rough, limits=sample.limits))
    guess = model.first_guess()
    found = finest_details(
        guess.astype(float) + model.origin,
        known & (np.abs(guess - model.data) <= 3 * model.deviation[:, None, None]),
    )
    centred = found.level - model.origin
    level = (pyramid.blurred(centred) - OWN_SHARE * centred) / (1 - OWN_SHARE) + model.origin
    floor, gain, offset = rough.variance_terms()
    variance = np.maximum(
        single.by_plane(floor)[:, None, None] + gain * np.maximum(level - offset, gain), TINY
    )
    busy = pyramid.blurred((found.activity / variance).clip(max=1e6).mean(axis=0, keepdims=True))
    usable = found.usable & (busy <= max(np.quantile(busy, 0.3 if len(values) < 8 else 0.5), 1.3))
    flat = [a.reshape(len(values), -1) for a in (found.detail, found.usable, variance)]
    return fitted(found, _unexplained(*flat), level, usable) if usable.any() else rough
