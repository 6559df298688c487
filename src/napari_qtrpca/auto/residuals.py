"""Signal that an estimate has left in its residual, and its return."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, convolve1d

from napari_qtrpca.denoise import pyramid
from napari_qtrpca.observation.robust import median, quantile
from napari_qtrpca.observation.variance import Variance
from napari_qtrpca.runtime.blocks import entrywise, plane_means
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import over_range

SIGNIFICANT = 5.2
SIGNIFICANT_EVENT = 4.3  # lower, as only the smooth part of its residual returns
MOST_FROM_ESTIMATE, AROUND_EVENT = 1.5, 8  # deviations, and the frames either way that are its baseline
BLURRED_NOISE = 70 / 256  # the blur's standard deviation on white noise
SHORTEST_FOR_EVENTS = 12
EVENT = np.array([1, 2, 2, 2, 1], np.float32)
FEWEST_FOR_FLUX = 16  # pixels; the sum of fewer holds too much of their noise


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
    return float(quantile(np.abs(sample), 0.99)) / 2.58


def _faint_features(standard: NDArray, lone_pixels: bool) -> NDArray:
    """Entries in a run of bands, or a spot of pixels, that is significant only as a whole. It spoils `standard`."""
    flat, found = standard.reshape(len(standard), -1), np.zeros(standard.shape, bool)
    sums = np.cumsum(flat[:, :: (flat.size // 50_000) | 1], axis=0)
    for length in (3, 7, 15) if lone_pixels else ():
        if 2 * length <= len(flat):
            limit = np.float32(SIGNIFICANT * max(length**0.5, _spread(sums[length:] - sums[:-length])))
            over_range(_mark_runs, flat.shape[1], 2048, flat, length, limit, found.reshape(flat.shape))
    if min(standard.shape[1:]) >= 5:
        spots = entrywise(np.abs, pyramid.blurred(standard), out=standard)
        spots[:, [0, -1]] *= 0.7  # repeated edges count their own noise twice
        spots[:, :, [0, -1]] *= 0.7
        height = SIGNIFICANT * max(BLURRED_NOISE, _spread(spots.ravel()[:: (spots.size // 50_000) | 1]))
        for plane in np.flatnonzero(spots.max(axis=(1, 2)) > height):
            found[plane] |= binary_dilation(
                spots[plane] > height, np.ones((3, 3), bool), mask=spots[plane] > height / 2
            )
    return found


def _brief_events(standard: NDArray, estimate: NDArray, variance: NDArray, sizes: dict[str, int]) -> NDArray | None:
    """Where a few frames or slices of a small area are significant together."""
    axis = max("TZ", key=lambda name: sizes.get(name, 0))
    if min(sizes.get(axis, 0), *standard.shape[1:]) < SHORTEST_FOR_EVENTS:
        return None
    along = list(sizes).index(axis)

    def smoothed(planes: NDArray) -> NDArray:
        coarse = pyramid.blurred(pyramid.halved(planes))
        return coarse.reshape(*sizes.values(), *coarse.shape[1:])

    sums = convolve1d(smoothed(standard), EVENT, along, mode="constant")
    sums[..., [0, -1], :] *= 0.7
    sums[..., [0, -1]] *= 0.7
    white = np.linalg.norm(EVENT) * BLURRED_NOISE / 2 * min(np.std(standard[:, ::3]), 1) + 1e-30
    signs, unit = np.sign(sums), max(white, _spread(sums.ravel()[:: (sums.size // 50_000) | 1]))
    sums *= signs / np.float32(unit)
    # The more of an event the estimate has kept, the less is left to show it. So that part is evidence too.
    places = np.nonzero(sums > SIGNIFICANT_EVENT - MOST_FROM_ESTIMATE)
    frames = (places[along][:, None] + np.arange(-AROUND_EVENT, AROUND_EVENT + 1)).clip(0, sizes[axis] - 1)
    courses = smoothed(estimate)[*(frames if n == along else at[:, None] for n, at in enumerate(places))]
    calm = np.maximum(np.ptp(courses[:, :3], axis=1), np.ptp(courses[:, -3:], axis=1)) + np.abs(
        courses[:, 0] - courses[:, -1]
    )
    kept = signs[places] * (courses[:, AROUND_EVENT] - courses[:, [0, -1]].mean(axis=1)) - calm
    deviation = np.sqrt(variance.reshape(*sizes.values(), *variance.shape[1:])[..., ::2, ::2][places])
    sums[places] += np.clip(kept / deviation * EVENT.sum() / unit, 0, MOST_FROM_ESTIMATE)
    if sums.max() <= SIGNIFICANT_EVENT:
        return None
    touching = np.ones([3 if number == along else 1 for number in range(len(sizes))] + [3, 3], bool)
    found = binary_dilation(sums > SIGNIFICANT_EVENT, touching, iterations=3, mask=sums > SIGNIFICANT_EVENT / 2.5)
    return pyramid.add_doubled(np.zeros_like(standard), found.reshape(-1, *found.shape[-2:]).astype(np.float32))


def regained(
    estimate: NDArray, residual: NDArray, variance: NDArray, noise: Variance, sizes: dict[str, int]
) -> NDArray:
    """The part of a residual (planes, Y, X) that is signal which no prior could express."""
    # A stray photon in the dark is many deviations high, yet no feature.
    gain = noise.gain.astype(np.float32)
    standard = entrywise(
        lambda left, noise, gain: left / np.sqrt(noise + gain * (gain + np.abs(left) / 3)), residual, variance, gain
    )
    power = np.einsum("pyx,pyx->yx", standard, standard) / len(standard)
    chance = max(median(power), 1) * (1 + SIGNIFICANT * np.sqrt(2 * noise.along_c.redundancy / len(standard))) ** 2
    # Nothing but a blinking pixel of the detector is one pixel wide in all slices.
    lone_pixels = sizes.get("Z", 1) < len(standard) or len(standard) == 1
    share = np.where(lone_pixels & (power > chance), 1 - 1 / np.maximum(power, 1), 0).astype(np.float32)
    entrywise(np.multiply, standard, 1 - share[None], out=standard)
    events = _brief_events(standard, estimate, variance, sizes)
    features = _faint_features(standard, lone_pixels)
    missed = entrywise(
        lambda left, share, whole: left * np.maximum(share, whole), residual, share[None], features, out=standard
    )
    if events is not None:
        smooth = pyramid.blurred(residual)
        entrywise(
            lambda so_far, event, left, share, whole: so_far + event * left * (1 - np.maximum(share, whole)),
            missed,
            events,
            smooth,
            share[None],
            features,
            out=missed,
        )
    return missed


def keep_flux(low_rank: NDArray, residual: NDArray, measured: NDArray, dark: NDArray | None) -> None:
    """Give each plane the sum of its clean entries, in place: in proportion to the light above `dark`, or evenly."""
    if low_rank[0].size < FEWEST_FOR_FLUX:
        return
    share = np.maximum(plane_means(np.asarray, measured), 1e-30)
    missing = plane_means(np.asarray, residual) / share
    if dark is None:
        low_rank += missing
        return
    dark = dark.astype(np.float32)
    above = plane_means(lambda clean, dark, kept: np.maximum(clean - dark, 0) * kept, low_rank, dark, measured) / share
    scaled = np.abs(missing) < above
    factor, shift = scaled * missing / np.where(scaled, above, 1), missing * ~scaled
    entrywise(
        lambda clean, dark, factor, shift: clean + factor * np.maximum(clean - dark, 0) + shift,
        *(low_rank, dark, factor, shift),
        out=low_rank,
    )
