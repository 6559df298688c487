"""Collaborative filtering of groups of similar patches, across a few components and frames.

A patch is 4 x 4 pixels, which is one vector, or 8 x 8, which is four: its even and odd parts along Y and X. The group
is turned to its own axes across components and frames. Each row of the result is then shrunk, either in the DCT and
a Haar basis across the group (Dabov et al. 2007) or with the covariance of the pilot's patches (Lebrun, Buades and
Morel 2013). Each DCT coefficient has its own noise (Makinen, Azzari and Foi 2020).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.compilation import Scalar, inlined, kernel
from napari_qtrpca.runtime.vectors import (
    LANES,
    SIDE,
    add_patch,
    exceeds,
    load,
    load_patch,
    mirrored,
    mix_patch,
    splat,
    store,
    total,
)

THRESHOLD, COVARIANCE = range(2)
FLAT = 0.6  # of one entry's noise: patches whose pilots differ by less in all are one patch
EVEN_WEIGHTS = np.float32(30)  # added to the noise that a group keeps, as even a flat one has some error
MIX = 2 * SIDE * LANES  # the weights of one separable transform


class Transform(NamedTuple):
    """A patch's basis, flat, with one part for each of its vectors.

    Attributes
    ----------
    forward, inverse : ndarray
        The weights of `mix_patch`.
    power : ndarray
        The variance of each coefficient, for noise of unit variance.
    covariance : ndarray
        That of the same noise among the lanes.
    window : ndarray
        The weight of each pixel of the first quadrant, when patches are averaged back.
    axes : ndarray, (LANES * LANES)
        The basis across frames and components that each group starts from.
    """

    forward: NDArray
    inverse: NDArray
    power: NDArray
    covariance: NDArray
    window: NDArray
    axes: NDArray
    white: bool


@inlined
def _dot(buffer: NDArray, left: int, right: int, count: int) -> float:
    even = odd = splat(0.0)
    for n in range(0, count * LANES, 2 * LANES):
        even += load(buffer, left + n) * load(buffer, right + n)
        odd += load(buffer, left + n + LANES) * load(buffer, right + n + LANES)
    return total(even + odd)


@inlined
def _principal_axes(moments: NDArray, axes: NDArray, depth: int, negligible: float) -> None:
    """Turn the rows `axes` until they nearly diagonalise a matrix, of which `moments` is their product."""
    for _ in range(2):
        for p in range(0, depth * LANES, LANES):
            for q in range(p + LANES, depth * LANES, LANES):
                a, b, u, v = load(moments, p), load(moments, q), load(axes, p), load(axes, q)
                cross = total(a * v)
                if abs(cross) <= negligible:
                    continue
                half_gap = np.float32(0.5) * total(a * u - b * v)
                tangent = cross / (abs(half_gap) + np.sqrt(half_gap * half_gap + cross * cross))
                cosine = np.float32(1) / np.sqrt(np.float32(1) + tangent * tangent)
                sine = cosine * (tangent if half_gap >= 0 else -tangent)
                store(moments, p, cosine * a + sine * b)
                store(moments, q, cosine * b - sine * a)
                store(axes, p, cosine * u + sine * v)
                store(axes, q, cosine * v - sine * u)


@inlined
def _combine(
    source: NDArray, terms: int, pitch: int, weights: NDArray, first: int, step: int, count: int,
    target: NDArray, start: int,
) -> None:  # fmt: skip
    """Store the weighted sum of `terms` rows of `count` patches."""
    for n in range(0, count * LANES, 4 * LANES):
        a = b = c = d = splat(0.0)
        for term in range(terms):
            weight, at = weights[np.uint64(first + term * step)], term * pitch + n
            a += weight * load(source, at)
            b += weight * load(source, at + LANES)
            c += weight * load(source, at + 2 * LANES)
            d += weight * load(source, at + 3 * LANES)
        store(target, start + n, a)
        store(target, start + n + LANES, b)
        store(target, start + n + 2 * LANES, c)
        store(target, start + n + 3 * LANES, d)


@inlined
def _haar(buffer: NDArray, start: int, count: int, inverse: bool) -> None:
    """The Haar transform across `count` vectors, or its inverse."""
    gap = count // 2 if inverse else 1
    while 0 < gap < count:
        for n in range(start, start + count * LANES, 2 * gap * LANES):
            a, b = load(buffer, n), load(buffer, n + gap * LANES)
            store(buffer, n, (a + b) * 0.5**0.5)
            store(buffer, n + gap * LANES, (a - b) * 0.5**0.5)
        gap = gap // 2 if inverse else gap * 2


@inlined
def _mean_patch(buffer: NDArray, start: int, count: int) -> Scalar:
    mean = splat(0.0)
    for n in range(start, start + count * LANES, LANES):
        mean += load(buffer, n)
    return mean * (1 / count)


@inlined
def _covariance(guess: NDArray, count: int, matrix: NDArray) -> None:
    for p in range(0, LANES, 4):
        a = b = c = d = splat(0.0)
        for n in range(0, count * LANES, LANES):
            patch, at = load(guess, n), np.uint64(n + p)
            a += guess[at] * patch
            b += guess[at + np.uint64(1)] * patch
            c += guess[at + np.uint64(2)] * patch
            d += guess[at + np.uint64(3)] * patch
        store(matrix, p * LANES, a * (1 / count))
        store(matrix, (p + 1) * LANES, b * (1 / count))
        store(matrix, (p + 2) * LANES, c * (1 / count))
        store(matrix, (p + 3) * LANES, d * (1 / count))


@inlined
def _invert(matrix: NDArray, identity: NDArray) -> None:
    """Gauss-Jordan inversion in place, which needs no pivoting for a positive matrix."""
    for p in range(LANES):
        diagonal = matrix[np.uint64(p * LANES + p)]
        unit = load(identity, p * LANES)
        others = 1.0 - unit
        row = (load(matrix, p * LANES) * others + unit) * (np.float32(1) / diagonal)
        for q in range(0, LANES * LANES, LANES):
            store(matrix, q, load(matrix, q) * others - matrix[np.uint64(q + p)] * row)
        store(matrix, p * LANES, row)


@inlined
def _multiply(rows: NDArray, start: int, count: int, matrix: NDArray, first: int, added: Scalar) -> None:
    """Replace each of `count` rows by its product with a matrix, plus a vector."""
    for n in range(start, start + count * LANES, 4 * LANES):
        a = b = c = d = added
        for p in range(LANES):
            row, at = load(matrix, first + p * LANES), np.uint64(n + p)
            a += rows[at] * row
            b += rows[at + np.uint64(LANES)] * row
            c += rows[at + np.uint64(2 * LANES)] * row
            d += rows[at + np.uint64(3 * LANES)] * row
        store(rows, n, a)
        store(rows, n + LANES, b)
        store(rows, n + 2 * LANES, c)
        store(rows, n + 3 * LANES, d)


@inlined
def _by_covariance(
    values: NDArray, start: int, guess: NDArray, count: int, strength: float, transform: Transform, block: int,
    matrix: NDArray, identity: NDArray,
) -> tuple[Scalar, Scalar]:  # fmt: skip
    """The Wiener filter of one row of `count` vectors, in place.

    Returns the sum of the squared gains, and the noise that each vector keeps of its own.
    """
    first, noise = block * count * LANES, block * LANES * LANES
    mean, guessed, spread = _mean_patch(values, start, count), _mean_patch(guess, first, count), splat(0.0)
    for n in range(0, count * LANES, LANES):
        centred = load(guess, first + n) - guessed
        store(guess, n, centred)
        spread += centred * centred
    power, guessed = load(transform.power, block * LANES), mix_patch(guessed, transform.forward, block * MIX)
    gain = guessed * guessed / (guessed * guessed + power * (strength / np.float32(count)))
    shared = mix_patch(gain * mix_patch(mean, transform.forward, block * MIX), transform.inverse, block * MIX)
    if total(spread) < FLAT * strength * count:
        for n in range(start, start + count * LANES, LANES):
            store(values, n, shared)
        # The little that the filter would have kept is an error all the same.
        return np.float32(0), total(gain * power + spread / strength) / np.float32(count)

    _covariance(guess, count, matrix)
    for p in range(0, LANES * LANES, LANES):
        ridge = 1.0 + 1e-5 * load(identity, p)
        store(matrix, p, load(matrix, p) * ridge + strength * load(transform.covariance, noise + p))
    _invert(matrix, identity)
    if not transform.white:
        _multiply(matrix, 0, LANES, transform.covariance, noise, splat(0.0))
    energy = kept = splat(0.0)
    for p in range(0, LANES * LANES, LANES):
        gains = load(identity, p) - strength * load(matrix, p)
        store(matrix, p, gains)
        energy += gains * gains
        kept += gains * load(transform.covariance, noise + p)
    for n in range(start, start + count * LANES, LANES):
        store(values, n, load(values, n) - mean)
    _multiply(values, start, count, matrix, 0, shared)
    return count * total(energy), total(kept + (gain * power - kept) * (1 / count))


@inlined
def _by_threshold(
    values: NDArray, start: int, count: int, strength: float, transform: Transform, block: int
) -> tuple[Scalar, Scalar]:
    """As `_by_covariance`, but a coefficient is kept whole or not at all."""
    power, kept = load(transform.power, block * LANES), splat(0.0)
    _haar(values, start, count, False)
    for n in range(start, start + count * LANES, LANES):
        value = mix_patch(load(values, n), transform.forward, block * MIX)
        gain = exceeds(value * value, strength * power)
        store(values, n, gain * value)
        kept += gain
    for n in range(start, start + count * LANES, LANES):
        store(values, n, mix_patch(load(values, n), transform.inverse, block * MIX))
    _haar(values, start, count, True)
    return total(kept), total(kept * power) / np.float32(count)


@inlined
def _gather(
    image: NDArray, corners: NDArray, offset: int, stride: int, blocks: int, factor: float, buffer: NDArray, start: int
) -> Scalar:
    """Store each patch times `factor`, and give the sum of their first vectors."""
    row, summed = len(corners) * LANES, splat(0.0)
    scale = splat(factor) * (1.0 if blocks == 1 else 0.5)
    for n in range(len(corners)):
        at, to = corners[n] + offset, start + n * LANES
        a = load_patch(image, at, stride) * scale
        if blocks == 1:
            store(buffer, to, a)
            summed += a
            continue
        b = mirrored(load_patch(image, at + SIDE, stride)) * scale
        c = load_patch(image, at + 7 * stride, -stride) * scale
        d = mirrored(load_patch(image, at + 7 * stride + SIDE, -stride)) * scale
        a, b, c, d = a + b, a - b, c + d, c - d
        store(buffer, to, a + c)
        store(buffer, to + row, b + d)
        store(buffer, to + 2 * row, a - c)
        store(buffer, to + 3 * row, b - d)
        summed += a + c
    return summed


@inlined
def _add_quadrants(image: NDArray, at: int, stride: int, a: Scalar, b: Scalar, c: Scalar, d: Scalar) -> None:
    add_patch(image, at, stride, a)
    add_patch(image, at + SIDE, stride, mirrored(b))
    add_patch(image, at + 7 * stride, -stride, c)
    add_patch(image, at + 7 * stride + SIDE, -stride, mirrored(d))


@inlined
def _scatter(
    image: NDArray, corners: NDArray, offset: int, stride: int, blocks: int, window: Scalar, level: float,
    buffer: NDArray,
) -> None:  # fmt: skip
    """The inverse of `_gather`, with the `level` put back, added to `image` under the `window`."""
    row = len(corners) * LANES
    window = window if blocks == 1 else 0.5 * window
    for n in range(len(corners)):
        at = n * LANES
        a = (load(buffer, at) + level) * window
        if blocks == 1:
            add_patch(image, corners[n] + offset, stride, a)
            continue
        b, c, d = (
            load(buffer, at + row) * window,
            load(buffer, at + 2 * row) * window,
            load(buffer, at + 3 * row) * window,
        )
        a, b, c, d = a + c, b + d, a - c, b - d
        _add_quadrants(image, corners[n] + offset, stride, a + b, a - b, c + d, c - d)


@inlined
def _group_deviation(variance: NDArray, corners: NDArray, offset: int, stride: int, side: int) -> Scalar:
    """The noise's deviation over every fourth patch of a group.

    Each entry counts by its own variance: detail is kept where the light is, and so is its noise.
    """
    summed = squared = splat(0.0)
    for n in range(0, len(corners), 4):
        for y in range(0, side, SIDE):
            for x in range(0, side, SIDE):
                patch = load_patch(variance, corners[n] + offset + y * stride + x, stride)
                summed += patch
                squared += patch * patch
    return np.sqrt(total(squared) / total(summed) + np.float32(1e-12))


@kernel
def filter_groups(
    noisy: NDArray, pilot: NDArray, variance: NDArray, groups: NDArray, first_frame: int, first_row: int, span: int,
    rule: int, strength: float, adaptive: bool, transform: Transform, summed: NDArray, weights: NDArray,
    leverages: NDArray,
) -> None:  # fmt: skip
    """Add each group's filtered patches to `summed`, and their weight to `weights`.

    `leverages` (groups, components) gets the mean gain on the noise.
    Images are (frames, rows, components, columns), and `weights` is (frames, rows, columns). `groups` holds the
    frame, row and column of each patch, where the images start at `first_frame` and `first_row`. A patch runs through
    `span` frames. A group's size is a power of two, at least 4, and components times `span` is at most 16.
    If `adaptive`, each group has its own axes.
    """
    _, height, components, width = noisy.shape
    count, blocks = groups.shape[1], len(transform.power) // LANES
    depth, side, length = span * components, SIDE if blocks == 1 else 2 * SIDE, blocks * count
    stride, pitch = components * width, (length + 1) * LANES
    noisy, pilot, variance = noisy.reshape(-1), pilot.reshape(-1), variance.reshape(-1)
    summed, weights = summed.reshape(-1), weights.reshape(-1)
    memory = np.zeros((3 * depth + 1) * pitch + 5 * LANES * LANES + LANES, np.float32)
    raw = memory[-(np.int64(memory.ctypes.data) // 4) % LANES :]
    guide = raw[depth * pitch :]
    values = raw[2 * depth * pitch :] if depth > 1 else raw
    guess = raw[3 * depth * pitch :] if depth > 1 else guide
    moments = raw[(3 * depth + 1) * pitch :]
    axes, matrix, identity = moments[LANES**2 :], moments[2 * LANES**2 :], moments[3 * LANES**2 :]
    corners, places = np.empty(count, np.int64), np.empty(count, np.int64)
    deviations, levels = np.empty(components, np.float32), np.empty(components, np.float32)
    adaptive = adaptive and depth > 1
    guided = rule != THRESHOLD
    guide = guide if guided else raw
    identity[: LANES * LANES : LANES + 1] = 1

    for number, group in enumerate(groups):
        for n in range(count):
            row = (group[n, 0] - first_frame) * height + group[n, 1] - first_row
            corners[n], places[n] = row * stride + group[n, 2], row * width + group[n, 2]
        for c in range(components):
            deviations[c] = _group_deviation(variance, corners, span // 2 * height * stride + c * width, stride, side)
            brightness, factor = splat(0.0), np.float32(1) / deviations[c]
            for frame in range(span):
                offset, start = frame * height * stride + c * width, (c * span + frame) * pitch
                if guided:
                    _gather(noisy, corners, offset, stride, blocks, factor, raw, start)
                brightness += _gather(pilot if guided else noisy, corners, offset, stride, blocks, factor, guide, start)
            levels[c] = level = total(brightness) / np.float32(span * count * LANES)
            for start in range(c * span * pitch, (c + 1) * span * pitch, pitch):
                for n in range(start, start + count * LANES, LANES):
                    store(raw, n, load(raw, n) - level)
                    if guided:
                        store(guide, n, load(guide, n) - level)

        for d in range(depth):
            store(axes, d * LANES, load(transform.axes, d * LANES))
        if adaptive:
            for d in range(depth):
                for other in range(d + 1):
                    matrix[d * LANES + other] = matrix[other * LANES + d] = _dot(
                        guide, d * pitch, other * pitch, length
                    )
            for d in range(depth):
                product = splat(0.0)
                for other in range(depth):
                    product += axes[d * LANES + other] * load(matrix, other * LANES)
                store(moments, d * LANES, product)
            _principal_axes(moments, axes, depth, np.float32(0.3))

        energy = EVEN_WEIGHTS
        for d in range(depth):
            if depth > 1:
                _combine(raw, depth, pitch, axes, d * LANES, 1, length, values, d * pitch)
            if guided and depth > 1:
                _combine(guide, depth, pitch, axes, d * LANES, 1, length, guess, 0)
            kept = np.float32(0)
            for block in range(blocks):
                at = d * pitch + block * count * LANES
                if guided:
                    more, own = _by_covariance(values, at, guess, count, strength, transform, block, matrix, identity)
                else:
                    more, own = _by_threshold(values, at, count, strength, transform, block)
                energy, kept = energy + more, kept + own
            for other in range(depth):
                leverages[number, other // span] += kept * axes[d * LANES + other] ** 2 / (span * blocks * LANES)

        noise = np.float32(0)
        for deviation in deviations:
            noise += deviation * deviation / np.float32(components)
        window = load(transform.window, 0) * (np.float32(1) / (energy * noise))
        for d in range(depth):
            c, offset = d // span, d % span * height * stride + d // span * width
            if depth > 1:
                _combine(values, depth, pitch, axes, d, LANES, length, raw, 0)
            _scatter(summed, corners, offset, stride, blocks, window * deviations[c], levels[c], raw)
        for frame in range(span):
            for n in range(count):
                at = places[n] + frame * height * width
                if blocks == 1:
                    add_patch(weights, at, width, window)
                else:
                    _add_quadrants(weights, at, width, window, window, window, window)
