"""Faults whose support is a row or a column: stripes and dead lines."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from napari_qtrpca.auto.faults.spikes import spectral_highpass

SHORTEST_LINE = 12
LINE_SAMPLES = 64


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
    lines = spectral_highpass(lines) if spectral else lines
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
