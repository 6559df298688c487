"""The spectral subspace of a noisy stack."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.denoise import pyramid
from napari_qtrpca.denoise.curves import SHORTEST_CURVE, denoise_curves
from napari_qtrpca.denoise.multiscale import halved_noise
from napari_qtrpca.denoise.noisy import Noisy
from napari_qtrpca.tensor.subspace import gram, product

PIXEL_WEIGHT, BLOCK_WEIGHT = 0.04, 1 / 16
SCARCITY = 0.6  # how fast the blocks' weight falls with the number of bands for each block
SPARE = 8
CROWDED = 10  # pixels for each band at which half as many are kept
MOST_EXACT_BANDS = 100
MANY_BANDS, MOST_EXCESS = 100, 1.6
DENSE_RUN, DENSE = 5, 0.88
COLD_STEPS, WARM_STEPS = 4, 1


class Spectra(NamedTuple):
    """The leading spectra of whitened bands.

    Attributes
    ----------
    basis : ndarray, (bands, components)
        Orthonormal. It holds a few components more than `rank`, for features of small areas.
    values : ndarray
        Singular values, in units of the largest that noise alone would give.
    excess : float
        The factor, 1 or more, by which the rest holds more noise than was stated.
    noise_left : ndarray, (rank, bands or 1)
        The share of the noise in the leading spectra that smoothing has left.
    """

    basis: NDArray
    values: NDArray
    rank: int
    excess: float
    noise_left: NDArray


def _with_block_means(seen: Noisy) -> tuple[NDArray, float]:
    """The weighted pixels and means of 4 x 4 blocks as columns, and the largest singular value of their noise.

    The blocks show faint, smooth components, and the pixels sharp ones.
    """
    bands, height, width = seen.values.shape
    variance = np.broadcast_to(seen.variance.mean(axis=0), (1, height, width)).copy()
    present = np.ones_like(variance) if seen.present is None else seen.present[None].astype(np.float32)
    block_variance, (along_y, along_x) = halved_noise(*halved_noise(variance, seen.spatial))
    covered = pyramid.halved(pyramid.halved(present))
    pixels, blocks = max(float(present.sum()), 1), max(float(covered.sum()), 1)
    # With few blocks for each band, their noise would hide more than they show.
    block_weight = BLOCK_WEIGHT / (1 + SCARCITY * bands / blocks) ** 2 * (min(height, width) >= 4)
    matrix = np.empty((bands, present.size + covered.size), np.float32)
    weights = np.sqrt(PIXEL_WEIGHT / pixels * present / variance).ravel()
    np.multiply(seen.values.reshape(bands, -1), weights, out=matrix[:, : present.size])
    weights = np.sqrt(block_weight / blocks * covered / block_variance).ravel()
    np.multiply(pyramid.halved(pyramid.halved(seen.values)).reshape(bands, -1), weights, out=matrix[:, present.size :])
    edge = PIXEL_WEIGHT * (1 + math.sqrt(bands / pixels / seen.independence)) ** 2
    edge += block_weight * (1 + math.sqrt(bands / blocks * along_y.redundancy * along_x.redundancy)) ** 2
    return matrix, math.sqrt(edge)


def _leading(matrix: NDArray, edge: float, start: NDArray | None) -> tuple[NDArray, NDArray]:
    """The left singular vectors above `edge` and at least `SPARE` more, and their values in units of `edge`."""
    bands = len(matrix)
    basis = np.zeros((bands, 0), np.float32) if start is None else start
    width = max(basis.shape[1] + 2, 3 * SPARE * (start is None))
    rng = np.random.default_rng(0)
    while True:
        exact = bands <= MOST_EXACT_BANDS or 3 * width > bands
        reduced = matrix
        if not exact:
            steps = WARM_STEPS if width <= basis.shape[1] + 2 else COLD_STEPS
            basis = np.hstack([basis, rng.standard_normal((bands, width - basis.shape[1]), np.float32)])
            for _ in range(steps):
                basis = np.linalg.qr(matrix @ product(basis.T, matrix).T).Q
            reduced = product(basis.T, matrix)
        squares, vectors = np.linalg.eigh(gram(reduced))
        values = np.sqrt(np.maximum(squares[::-1], 0)) / edge
        vectors = vectors[:, ::-1].astype(np.float32)
        basis = vectors if exact else basis @ vectors
        if exact or np.count_nonzero(values > 1) + SPARE <= width:
            return basis, values
        width *= 2


def _smoothed(basis: NDArray, rank: int, seen: Noisy) -> tuple[NDArray, NDArray]:
    """The basis with its leading spectra denoised along the bands, and the share of their noise that is left.

    Bands in no order keep theirs, which are rough.
    """
    bands = len(basis)
    maps = product(basis[:, :rank].T, seen.values.reshape(bands, -1))
    variance = seen.variance.reshape(bands, -1)
    # Each spectrum is a regression on its map.
    weights = maps / variance.mean(axis=0)
    weights /= np.einsum("kp,kp->k", weights, maps)[:, None] + np.float32(1e-30)
    squares = np.square(weights, out=weights)
    errors = (squares if variance.shape[1] > 1 else squares.sum(axis=1, keepdims=True)) @ variance.T
    errors = errors / seen.independence + 1e-20
    spectra, left = denoise_curves(basis[:, :rank].T, errors)
    return np.linalg.qr(np.hstack([spectra.T, basis[:, rank:]]).astype(np.float32)).Q, left


def _excess(values: NDArray) -> float:
    """Noise shows as a dense run of singular values, even where its variance was stated too low.

    With many bands, a variance that is a tenth too low would lift dozens of its components over the edge.
    """
    dense = (values[DENSE_RUN:] > DENSE * values[:-DENSE_RUN]) & (values[:-DENSE_RUN] ** 2 < MOST_EXCESS)
    return max(float(values[np.argmax(dense)]) ** 2, 1) if dense.any() else 1.0


def leading_spectra(seen: Noisy, start: NDArray | None = None) -> Spectra:
    """Of centred bands whose noise has a mean variance of 1 and is white along them. `start` is an earlier basis."""
    vectors, values = _leading(*_with_block_means(seen), start)
    excess = _excess(values) if len(vectors) >= MANY_BANDS else 1.0
    values = values / math.sqrt(excess)
    rank = int(np.count_nonzero(values > 1))
    # With few pixels for each band, the next vectors follow the noise and hold nothing else.
    pixels = seen.values[0].size * seen.independence
    spare = max(round(SPARE / (1 + CROWDED * len(vectors) / pixels)), 1)
    basis = np.ascontiguousarray(vectors[:, : rank + spare])
    noise_left = np.ones((rank, 1), np.float32)
    if len(basis) >= SHORTEST_CURVE and 0 < rank < len(basis) // 2:
        basis, noise_left = _smoothed(basis, rank, seen)
    return Spectra(basis, values[: rank + 3 * SPARE], rank, excess, noise_left)


def noise_inflation(power: NDArray, aspect: float) -> NDArray:
    """The noise in components of this mean square, whose spectra were fitted to that same noise.

    It is 1 for a strong one, and all of a component below the noise's edge (Baik and Silverstein 2006).
    `aspect` is the number of bands for each pixel.
    """
    power = power.astype(float)
    excess = np.maximum(power - aspect - 1, 2 * math.sqrt(aspect))
    signal = (excess + np.sqrt(np.maximum(excess**2 - 4 * aspect, 0))) / 2
    return np.maximum(power * (signal + aspect) / (signal * (signal + 1)), 1)
