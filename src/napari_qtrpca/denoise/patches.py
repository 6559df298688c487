"""Non-local denoising: match patches, filter the groups, and average them back."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.denoise import groups, matching
from napari_qtrpca.denoise.noisy import Filtered, on_blocks
from napari_qtrpca.observation.correlation import Correlation
from napari_qtrpca.runtime.blocks import entrywise
from napari_qtrpca.runtime.threads import parallel_map, spans
from napari_qtrpca.runtime.vectors import LANES, SIDE
from napari_qtrpca.tensor.cosines import cosines

SMALLEST_SIDE = 12
STRIP_ROWS = 64
STRIP_FRAMES = 36
GUIDES = 2
DEPTH = 0.07  # the power of the components by which a strength grows, as a group's axes are fitted to their noise
TAPER = 2.0  # of the Kaiser window under which large patches are averaged
# Powers of the noise's redundancy, by which the strength of a threshold and of a Wiener filter grow.
REDUNDANT_THRESHOLD, REDUNDANT_WIENER = 0.35, 0.75


class Filter(NamedTuple):
    """One pass over the groups.

    Attributes
    ----------
    rule, strength
        From `groups`: a squared threshold, or the multiple of the noise that a Wiener filter assumes.
    stride, frame_stride : int
        The spacing of the groups.
    search : Search
    adaptive : bool
        Whether each group has axes of its own across components and frames.
    slack : float
        In variances of the noise, as in `matching.similar`.
    """

    rule: int
    strength: float
    search: matching.Search
    group_size: int = 32
    stride: int = 3
    frame_stride: int = 1
    adaptive: bool = True
    slack: float = 0.1


@functools.lru_cache(maxsize=64)
def _transform(side: int, span: int, components: int, correlation: tuple[Correlation, Correlation]) -> groups.Transform:
    halves = side // SIDE
    lanes = np.arange(LANES)
    forward, inverse, power, covariance = [], [], [], []
    for parities in np.ndindex(halves, halves):
        bases = [cosines(side)[parity::halves] for parity in parities]
        power.append(np.outer(*(each.power(basis) for each, basis in zip(correlation, bases, strict=True))))
        bases = [basis[:, :SIDE] * halves**0.5 for basis in bases]
        for basis, along in zip(bases, (lanes // SIDE, lanes % SIDE), strict=True):
            forward.append(basis[along].T)
            inverse.append(basis.T[along].T)
        covariance.append(np.kron(*bases).T * power[-1].ravel() @ np.kron(*bases))
    window = np.kaiser(side, TAPER if halves > 1 else 0)[:SIDE]
    axes = np.zeros((LANES, LANES))
    axes[: span * components, : span * components] = np.kron(np.eye(components), cosines(span))
    parts = forward, inverse, power, covariance, np.outer(window, window), axes
    return groups.Transform._make([*(np.array(part, np.float32).ravel() for part in parts), not any(correlation)])


def _packed(images: NDArray, pitch: int) -> NDArray:
    """(frames, components, Y, X) as (frames, Y, components, pitch)."""
    frames, components, height, width = images.shape
    packed = np.zeros((frames, height, components, pitch), np.float32)
    packed[..., :width] = images.transpose(0, 2, 1, 3)
    return packed


def _starts(size: int, length: int, stride: int) -> NDArray:
    return np.unique(np.r_[0 : size - length : stride, size - length])


def _fitted(how: Filter, shape: tuple[int, ...]) -> Filter:
    """The filter, with patches and groups no larger than the images allow."""
    frames, components, height, width = shape
    search = how.search._replace(span=min(how.search.span, frames, LANES // components))
    if min(height, width) < 4 * search.side:
        search = search._replace(side=SIDE, border=max(search.border, 1))
    rows = min(search.rows, height - search.side) + 1
    candidates = (
        rows * min(width - search.side + 1, search.runs * LANES // 2) * (min(search.frames, frames - search.span) + 1)
    )
    size = min(how.group_size, 1 << (candidates.bit_length() - 1))
    return how._replace(
        search=search,
        group_size=size,
        stride=min(how.stride, search.side),
        frame_stride=min(how.frame_stride, search.span),
    )


def filter_patches(
    noisy: NDArray, pilot: NDArray, variance: NDArray, correlation: tuple[Correlation, Correlation], how: Filter
) -> Filtered:
    """Denoise images (frames, components, Y, X) of at least `SMALLEST_SIDE` pixels a side and at most 16 components.

    `pilot` is an earlier estimate of them. `variance`, which broadcasts to them, and `correlation` along Y and X
    are those of the noise.
    """
    frames, components, height, width = noisy.shape
    how = _fitted(how, noisy.shape)
    # Overlapping patches share a correlated noise, and line up on it, so a group holds more than its coefficients say.
    redundancy = correlation[0].redundancy * correlation[1].redundancy
    power = REDUNDANT_THRESHOLD if how.rule == groups.THRESHOLD else REDUNDANT_WIENER
    how = how._replace(strength=how.strength * redundancy**power * components**DEPTH, slack=how.slack * redundancy)
    if how.rule == groups.THRESHOLD:
        # The first pilot is too smooth to match fine texture by.
        pilot = noisy if redundancy == 1 else pilot + np.float32(1 / redundancy) * (noisy - pilot)
    search = how.search
    guide = matching.guide_for(pilot[:, :GUIDES], search, how.stride)
    transform = _transform(search.side, search.span, components, correlation)
    variance = np.broadcast_to(variance, noisy.shape)
    # An odd number of cache lines a row keeps a patch's rows out of each other's cache sets.
    pitch = (width + LANES - 1) // (2 * LANES) * 2 * LANES + LANES
    times = _starts(frames, search.span, how.frame_stride)
    rows, columns = (_starts(size, search.side, how.stride) for size in (height, width))

    leverage = np.zeros((len(times), len(rows), len(columns), components), np.float32)

    def filter_strip(strip: tuple[slice, slice]) -> tuple[tuple[slice, slice], NDArray, NDArray]:
        own_times, own_rows = times[strip[0]], rows[strip[1]]
        during = slice(max(own_times[0] - search.frames, 0), own_times[-1] + search.frames + search.span)
        across = slice(max(own_rows[0] - search.rows, 0), own_rows[-1] + search.rows + search.side)
        values, guess, spread = (array[during, :, across] for array in (noisy, pilot, variance))
        middles = np.ix_(own_times, own_rows + search.side // 2, columns + search.side // 2)
        slack = variance[:, 0][middles] * np.float32(how.slack)
        found = np.empty((slack.size, how.group_size, 3), np.int32)
        matching.similar(guide, own_times, strip[1].start * how.stride, how.stride, search, slack, found)
        packed = [_packed(array, pitch) for array in (values, guess, spread)]
        summed = np.zeros_like(packed[0])
        weights = np.zeros_like(summed[:, :, 0])
        gains = np.zeros((len(found), components), np.float32)
        options = search.span, how.rule, np.float32(how.strength), how.adaptive, transform
        groups.filter_groups(*packed, found, during.start, across.start, *options, summed, weights, gains)
        leverage[strip] = gains.reshape(leverage[strip].shape)
        return (during, across), summed[..., :width].transpose(0, 2, 1, 3), weights[:, None, :, :width]

    # An even number of strips keeps pairs of threads equally busy.
    strips = spans(len(rows), -(-len(rows) // (2 * -(-height // (2 * STRIP_ROWS)))))
    summed = np.zeros(noisy.shape, np.float32)
    weights = np.zeros((frames, 1, height, width), np.float32)
    for period in spans(len(times), STRIP_FRAMES // how.frame_stride):
        for (during, across), more, more_weight in parallel_map(filter_strip, [(period, strip) for strip in strips]):
            summed[during, :, across] += more
            weights[during, :, across] += more_weight
    middles = times + (search.span - 1) / 2
    leverage = leverage[np.searchsorted((middles[1:] + middles[:-1]) / 2, np.arange(frames))].transpose(0, 3, 1, 2)
    centres = [starts + (search.side - 1) / 2 for starts in (rows, columns)]
    parallel_map(lambda frame: entrywise(np.divide, summed[frame], weights[frame], out=summed[frame]), range(frames))
    return Filtered(summed, on_blocks(leverage, centres, noisy.shape))
