"""Collaborative filtering of groups of similar patches, across a few component images.

Each group is turned to its own spectral axes. Each turned component is then shrunk, either in a
fixed DCT and Haar basis (after Dabov et al. 2007) or with the covariance of the pilot's patches
(after Lebrun et al. 2013).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from napari_qtrpca.runtime.compilation import Scalar, inlined, kernel
from napari_qtrpca.runtime.vectors import (
    LANES,
    SIDE,
    add_patch,
    exceeds,
    load,
    load_patch,
    mix_patch,
    splat,
    store,
    total,
)

THRESHOLD, WIENER, COVARIANCE = range(3)
INVERSE = 2 * SIDE * LANES


def _cosine_weights() -> NDArray:
    line = dct(np.eye(SIDE), axis=0, norm="ortho")
    lanes = np.arange(LANES)
    return np.array([m[along].T for m in (line, line.T) for along in (lanes // SIDE, lanes % SIDE)], np.float32).ravel()


COSINES = _cosine_weights()


@inlined
def _dot(buffer: NDArray, left: int, right: int, count: int) -> float:
    even = odd = splat(0.0)
    for n in range(0, count * LANES, 2 * LANES):
        even += load(buffer, left + n) * load(buffer, right + n)
        odd += load(buffer, left + n + LANES) * load(buffer, right + n + LANES)
    return total(even + odd)


@inlined
def _principal_axes(moments: NDArray, axes: NDArray, depth: int, negligible: float) -> None:
    """Orthonormal rows that nearly diagonalise `moments`, by one-sided Jacobi rotations."""
    for c in range(depth):
        store(axes, c * LANES, 0.0)
        axes[c * LANES + c] = 1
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
def _transform(buffer: NDArray, start: int, count: int, cosines: NDArray, inverse: bool) -> None:
    """The DCT of each patch and the Haar transform across the patches, or their inverse."""
    for n in range(start, start + count * LANES, LANES):
        store(buffer, n, mix_patch(load(buffer, n), cosines, INVERSE if inverse else 0))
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
def _by_covariance(
    values: NDArray, start: int, guess: NDArray, count: int, noise: float, matrix: NDArray, spare: NDArray
) -> Scalar:
    """The Wiener filter of centred patches, with the covariance of the centred `guess`."""
    _combine_covariance(guess, count, noise, matrix)
    # Gauss-Jordan inversion in place, which needs no pivoting for a positive matrix.
    for p in range(LANES):
        pivot = np.float32(1) / matrix[p * LANES + p]
        store(spare, 0, 0.0)
        spare[p] = 1
        unit, row = load(spare, 0), load(matrix, p * LANES)
        row = (row + unit * (np.float32(1) - matrix[p * LANES + p])) * pivot
        for q in range(0, LANES * LANES, LANES):
            factor = matrix[np.uint64(q + p)]
            store(matrix, q, load(matrix, q) * (1.0 - unit) - factor * row)
        store(matrix, p * LANES, row)
    for n in range(start, start + count * LANES, 2 * LANES):
        a = b = splat(0.0)
        for p in range(LANES):
            row = load(matrix, p * LANES)
            a += values[np.uint64(n + p)] * row
            b += values[np.uint64(n + LANES + p)] * row
        store(values, n, load(values, n) - noise * a)
        store(values, n + LANES, load(values, n + LANES) - noise * b)
    energy = np.float32(0)
    for p in range(LANES):
        energy += (np.float32(1) - noise * matrix[p * LANES + p]) ** 2
    return count * energy


@inlined
def _combine_covariance(guess: NDArray, count: int, noise: float, matrix: NDArray) -> None:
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
    for p in range(LANES):
        matrix[p * LANES + p] += noise + np.float32(1e-5) * matrix[p * LANES + p]


@kernel
def filter_groups(
    noisy: NDArray, pilot: NDArray, variance: NDArray, groups: NDArray, rule: int, strength: float,
    cosines: NDArray, summed: NDArray, weights: NDArray,
) -> None:  # fmt: skip
    """Add each group's filtered patches to `summed`, and their weight to `weights`.

    Images are (rows, components, columns) with at most 16 components; `variance` and `weights` are
    (rows, columns). A group's size is a power of two, at least 4.
    """
    depth, width, count = noisy.shape[1], noisy.shape[2], groups.shape[1]
    stride, pitch = depth * width, (count + 1) * LANES
    noisy, pilot, summed = noisy.reshape(-1), pilot.reshape(-1), summed.reshape(-1)
    variance, weights = variance.reshape(-1), weights.reshape(-1)
    store_ = np.zeros(4 * depth * pitch + 5 * LANES * LANES + LANES, np.float32)
    aligned = store_[-(np.int64(store_.ctypes.data) // 4) % LANES :]
    raw, guide, values, guess = (
        aligned,
        aligned[depth * pitch :],
        aligned[2 * depth * pitch :],
        aligned[3 * depth * pitch :],
    )
    small = aligned[4 * depth * pitch :]
    moments, axes, matrix, spare = small, small[LANES**2 :], small[2 * LANES**2 :], small[3 * LANES**2 :]
    corners = np.empty(count, np.int64)

    for group in groups:
        spread = splat(0.0)
        for n in range(count):
            corners[n] = group[n, 0] * stride + group[n, 1]
            spread += load_patch(variance, group[n, 0] * width + group[n, 1], width)
        noise = total(spread) / np.float32(count * LANES)
        for c in range(depth):
            for n in range(count):
                store(raw, c * pitch + n * LANES, load_patch(noisy, corners[n] + c * width, stride))
                store(guide, c * pitch + n * LANES, load_patch(pilot, corners[n] + c * width, stride))
            level = total(_mean_patch(guide, c * pitch, count)) / np.float32(LANES)
            spare[LANES + c] = level
            for n in range(c * pitch, c * pitch + count * LANES, LANES):
                store(guide, n, load(guide, n) - level)
                store(raw, n, load(raw, n) - level)
            store(moments, c * LANES, 0.0)
            for other in range(c + 1):
                moment = _dot(guide, c * pitch, other * pitch, count)
                moments[c * LANES + other] = moments[other * LANES + c] = moment
        _principal_axes(moments, axes, depth, np.float32(0.3) * noise)

        energy = np.float32(1)
        for c in range(depth):
            start = c * pitch
            _combine(raw, depth, pitch, axes, c * LANES, 1, count, values, start)
            if rule == THRESHOLD:
                _transform(values, start, count, cosines, False)
                kept = splat(0.0)
                for n in range(start, start + count * LANES, LANES):
                    value = load(values, n)
                    gain = exceeds(value * value, strength * noise)
                    store(values, n, gain * value)
                    kept += gain
                energy += total(kept)
                _transform(values, start, count, cosines, True)
                continue
            _combine(guide, depth, pitch, axes, c * LANES, 1, count, guess, 0)
            if rule == WIENER:
                _transform(values, start, count, cosines, False)
                _transform(guess, 0, count, cosines, False)
                kept = splat(0.0)
                for n in range(0, count * LANES, LANES):
                    power = load(guess, n) * load(guess, n)
                    gain = power / (power + strength * noise)
                    store(values, start + n, gain * load(values, start + n))
                    kept += gain * gain
                energy += total(kept)
                _transform(values, start, count, cosines, True)
                continue
            mean, guessed = _mean_patch(values, start, count), _mean_patch(guess, 0, count)
            for n in range(0, count * LANES, LANES):
                store(values, start + n, load(values, start + n) - mean)
                store(guess, n, load(guess, n) - guessed)
            energy += _by_covariance(values, start, guess, count, np.float32(strength * noise), matrix, spare)
            power = mix_patch(guessed, cosines, 0)
            power *= power
            gain = power / (power + strength * noise / count)
            mean = mix_patch(gain * mix_patch(mean, cosines, 0), cosines, INVERSE)
            for n in range(start, start + count * LANES, LANES):
                store(values, n, load(values, n) + mean)

        weight = np.float32(1) / (energy * noise)
        for c in range(depth):
            _combine(values, depth, pitch, axes, c, LANES, count, raw, 0)
            level = spare[LANES + c]
            for n in range(count):
                add_patch(summed, corners[n] + c * width, stride, (load(raw, n * LANES) + level) * weight)
        for n in range(count):
            add_patch(weights, group[n, 0] * width + group[n, 1], width, weight)
