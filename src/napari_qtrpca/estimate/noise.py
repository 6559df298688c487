"""The noise of unquantized data, from the finest details of a sample."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from napari_qtrpca.auto.faults import spikes
from napari_qtrpca.auto.models.values import ValueModel
from napari_qtrpca.denoise import pyramid
from napari_qtrpca.observation import Gaussian, Noise, Poisson
from napari_qtrpca.observation.noise import Variance
from napari_qtrpca.observation.observed import Observed

TRIM = 10.0  # squared deviations past which a detail is an outlier
KEPT_BY_TRIM = 0.983
BLOCK_OF_BANDS = 24
TINY = 1e-24
CROWDED = 0.1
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
    return Details(*(np.broadcast_to(a.T, (len(images), *a.T.shape[1:])) for a in found)) if axes == [0] else found


def clipping_limits(values: NDArray) -> tuple[float, float]:
    """The lowest and highest value where entries pile up there, and infinity where they do not."""
    limits = []
    for signed in -values, values:
        top = signed.max()
        piled, below = np.count_nonzero(signed == top), signed[signed < top]
        clipped = below.size > piled / 10 and piled >= 4 and piled > 2 * np.count_nonzero(below == below.max())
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
    quartiles = ordered[np.arange(len(ordered)), np.maximum(usable.sum(axis=1) - 1, 0) // 4]
    quartiles = np.where(np.isfinite(quartiles), quartiles, 0)
    typical = _pooled(quartiles * usable.sum(axis=1), channels) / np.maximum(count, 1) / 0.1015
    # Where most details are exactly 0, as in coarse or dark data, the quartile says nothing.
    typical = np.where(typical > 0, typical, _pooled((squares * usable).sum(axis=1), channels) / np.maximum(count, 1))
    fit, significance = Fit(typical + TINY, 0.0), 0.0
    if sloped and usable.any():
        # The noise of a small, bright object would be trimmed as outliers, unless the first slope allows for it.
        sure = np.where(usable, peak - 2 * np.sqrt(squares), -np.inf)  # a spike's block is not surely bright
        bright = usable & (sure >= np.quantile(sure[usable], 0.98))
        rise, light = np.median(squares[bright]) / 0.455 - np.median(typical), np.median(peak[bright])
        fit = fit._replace(gain=float(rise / light) if rise > 9 * np.median(typical) and light > 0 else 0.0)
    for _ in range(8):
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


def _quietest_pattern(image: NDArray) -> float:
    """The variance of the weakest principal component of 5 x 5 patches, corrected for its bias on pure noise."""
    if min(image.shape) < 32:
        return math.inf
    patches = np.lib.stride_tricks.sliding_window_view(image, (5, 5))[::2, ::2].reshape(-1, 25)
    # Flatness is judged on a blurred copy, which says little of the finest patterns' noise.
    smooth = np.lib.stride_tricks.sliding_window_view(pyramid.blurred(image[None])[0], (5, 5))[::2, ::2]
    patches = patches[np.argsort(smooth.var(axis=(2, 3)), axis=None)[: max(len(patches) // 8, 200)]]
    return float(np.linalg.eigvalsh(np.cov(patches.T))[0]) / (1 - math.sqrt(25 / len(patches))) ** 2


def _narrow_lines(stack: NDArray, squares: NDArray) -> NDArray:
    """Bands that look far noisier than those beside them, but only ever to one side: a line of varying strength."""
    if len(stack) < spikes.FEWEST_BANDS:
        return np.zeros(len(stack), bool)
    power, highpass = (
        np.abs(np.median(squares, axis=1)) / 0.455,
        spikes.spectral_highpass(stack).reshape(len(stack), -1),
    )
    beside = median_filter(power, 5, mode="mirror")
    reach = 3 * np.sqrt(beside)[:, None]
    above, below = np.mean(highpass > reach, axis=1), np.mean(highpass < -reach, axis=1)
    # A band that is merely brighter shows the scene, which varies far more than its noise.
    sceneless = np.var(highpass, axis=1) < 3 * power
    return sceneless & (power > 4 * beside) & (np.minimum(above, below) < 0.1 * np.maximum(above, below))


def _as_noise(fit: Fit, level: NDArray, usable: NDArray, channels: NDArray, count: int, lowest: float) -> Noise:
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
    return Poisson(fit.gain, offset, by_band(np.maximum(read, 0.02 * typical * (offset == vanishing)), typical))


def _dark_counts(found: Details, dark: float) -> Poisson | None:
    """Pure photon noise for data that is often exactly dark, unless its bright parts are too quiet for that."""
    light, detail, usable = (a.reshape(len(a), -1) for a in (found.level - dark, found.detail, found.usable))
    lit = usable & (light > 0)
    ratios, light = (
        _unexplained(detail, usable, np.abs(light) + np.abs(light).mean() + TINY)[lit] / light[lit],
        light[lit],
    )
    if len(light) < 16:
        return None
    gain = float(np.mean(ratios[ratios <= np.quantile(ratios, 0.9)])) * 1.6
    for _ in range(5):
        kept = ratios <= 1.5 * TRIM * gain
        gain = float(np.average(ratios[kept], weights=np.minimum(light[kept], 2 * gain) + TINY))
    bright = light >= np.quantile(light, 0.9)
    noisy = gain > 0 and np.mean(np.minimum(ratios[bright], TRIM * gain)) > 0.5 * gain
    return Poisson(gain, dark, 0.0) if noisy else None


class _Estimator:
    """Fits the noise of one repeat's values (planes, Y, X), as the law that it was given allows."""

    def __init__(self, single: Observed, channels: int) -> None:
        self.single, self.given, self.channels = single, single.noise, channels
        self.may_grow = not self.given or self.given.grows_with_light
        self.values, self.known = single.mean.reshape(single.planes), single.known_planes
        self.lowest = float(self.values[self.known].min())
        self.unclipped = self.known & (self.values > single.limits[0]) & (self.values < single.limits[1])

    def dark_counts(self) -> Poisson | None:
        if not self.may_grow or np.mean(self.values[self.known] == self.lowest) < 0.15:
            return None
        return _dark_counts(
            finest_details(self.values, self.known & (self.values < self.single.limits[1])), self.lowest
        )

    def _fitted(self, found: Details, squares: NDArray, level: NDArray, usable: NDArray) -> Noise:
        level, peak, usable = (a.reshape(len(self.values), -1) for a in (level, found.level, usable))
        centre, sloped = float(np.median(level)), self.may_grow
        arguments = squares, level - centre, peak - centre, usable, self.single.channels
        fit, significance = _fit(*arguments, sloped=sloped)
        typical = np.maximum(fit.at(level - centre).mean(axis=1), TINY)
        growth = fit.gain * np.mean(np.std(level, axis=1) / typical)
        if sloped and (not fit.gain or (self.given is None and (significance < 6 or growth < 0.2))):
            fit, _ = _fit(*arguments, sloped=False)
        fit = Fit(fit.floor - fit.gain * centre, fit.gain)
        return _as_noise(fit, level, usable, self.single.channels, self.channels, self.lowest)

    def rough(self) -> Noise:
        found = finest_details(self.values, self.unclipped)
        noise = self._fitted(found, found.detail.reshape(len(self.values), -1) ** 2, found.level, found.usable)
        # Where outliers spoil most blocks of four, the quietest pairs still tell the noise.
        pairs = np.diff(self.values)[self.unclipped[..., 1:] & self.unclipped[..., :-1]]
        deviation = float(np.quantile(np.abs(pairs), 0.15)) / 0.267 if pairs.size > 100 else 0
        floor, gain, _ = noise.variance()
        return Gaussian(deviation) if deviation and not gain and np.median(floor) > 4 * deviation**2 else noise

    def refined(self, rough: Noise) -> tuple[Noise, float]:
        """With the spikes gone, the bands predict each other and flat areas can be told from texture.

        Also returns the share of spikes.
        """
        model, guess = ValueModel.of(replace(self.single, noise=rough)).screened()
        untouched = np.abs(guess - model.planes.data) <= 3 * model.planes.deviation[:, None, None]
        found = finest_details(guess, self.unclipped & untouched)
        level = (pyramid.blurred(found.level) - OWN_SHARE * found.level) / (1 - OWN_SHARE) + model.origin
        found = found._replace(level=found.level + model.origin)
        floor, gain, offset = rough.variance()
        variance = self.single.by_plane(floor)[:, None, None] + gain * np.maximum(level - offset, gain) + TINY
        busy = pyramid.blurred((found.activity / variance).clip(max=1e6).mean(axis=0, keepdims=True))
        squares = _unexplained(*(a.reshape(len(guess), -1) for a in (found.detail, found.usable, variance)))
        usable, noise = found.usable.copy(), variance.mean(axis=0, keepdims=True)
        # Bright blocks compete among themselves, or an object's texture would leave only the background.
        for group in filter(np.any, (bright := noise > 4 * np.median(noise), ~bright)):
            usable &= ~group | (busy <= max(np.quantile(busy[group], 0.3 if len(guess) < 8 else 0.5), 1.3))
        usable &= ~_narrow_lines(guess, squares)[:, None, None]
        if len(guess) < 3 and model.rates[0] < 0.01:
            # With no other band to predict it, fine texture fills the details; it leaves some patterns empty.
            for plane, flat in enumerate(usable.reshape(len(guess), -1)):
                own = np.minimum(squares[plane], TRIM * variance[plane].ravel())[flat]
                squares[plane] *= min(_quietest_pattern(guess[plane]) / (own.mean() + TINY), 1) if own.size else 1
        return self._fitted(found, squares, level, usable) if usable.any() else rough, float(model.rates[0])


def estimate_noise(sample: Observed, channels: int) -> Variance:
    """One repeat's variance: a floor for each band, and a gain if it grows with the light."""
    single = sample.richest_repeat()
    if single.data.size < 2:
        return Variance(np.array([TINY]))
    planes = single.data.reshape(single.planes)
    if len(planes) > 1 and all(np.array_equal(plane, planes[0]) for plane in planes[1:]) and np.ptp(planes[0]):
        # Grey saved as colour: the copies share their noise, so averaging them must gain nothing.
        floor, gain, offset = estimate_noise(single.plane(0), channels)
        return Variance(len(planes) * floor[:1], len(planes) * gain, offset)
    estimator = _Estimator(single, channels)
    if counts := estimator.dark_counts():
        return counts.variance()
    noise, rate = estimator.refined(estimator.rough())
    return (estimator.refined(noise)[0] if rate > CROWDED else noise).variance()
