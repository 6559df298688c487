"""The spectral subspace of a noisy stack."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.denoise import pyramid
from napari_qtrpca.tensor.subspace import Subspace

PIXEL_WEIGHT = 0.04
SPARE = 7


class Spectra:
    """Follows the leading spectra of whitened bands from pass to pass.

    Attributes
    ----------
    basis : ndarray, (bands, components)
        Orthonormal. It holds a few components more than `rank`, for features of small areas.
    values : ndarray
        Singular values, in units of the largest that noise alone would give.
    """

    def __init__(self, present: NDArray | None = None) -> None:
        """`present` (Y, X) marks the pixels that hold any data."""
        self.present = present
        self.subspace, self.rank = Subspace(12), 0
        self.basis = self.values = np.zeros((0, 0), np.float32)

    def fit(self, noisy: NDArray, variance: NDArray) -> None:
        """Learn from centred bands (bands, Y, X) whose noise has the `variance` (Y, X)."""
        bands = len(noisy)
        # Means of 4 x 4 blocks show faint, smooth components; the pixels themselves show sharp ones.
        blocks = pyramid.halved(pyramid.halved(noisy)).reshape(bands, -1)
        present = np.ones(variance.shape, np.float32) if self.present is None else self.present.astype(np.float32)
        spread, filled = pyramid.halved(pyramid.halved(np.stack([variance, present]))).reshape(2, -1)
        pixels, squares, merged = float(present.sum()), float(filled.sum()), variance.size / spread.size
        matrix = np.empty((bands, variance.size + spread.size), np.float32)
        weights = np.sqrt(PIXEL_WEIGHT / pixels * present / variance).ravel()
        np.multiply(noisy.reshape(bands, -1), weights, out=matrix[:, : variance.size])
        np.multiply(blocks, np.sqrt(filled / (squares * spread)), out=matrix[:, variance.size :])
        edge = PIXEL_WEIGHT * (1 + math.sqrt(bands / pixels)) ** 2 + (1 + math.sqrt(bands / squares)) ** 2 / merged
        tall, complete = bands > matrix.shape[1], False
        while not complete:
            self.subspace.update((matrix.T if tall else matrix)[None])
            self.values = self.subspace.values[0] / math.sqrt(edge)
            complete = self.subspace.follow((self.values > 1)[None])
        self.rank = int(np.count_nonzero(self.values > 1))
        kept = self.subspace.rank = min(self.rank + SPARE, len(self.values))
        vectors = self.subspace.projected[0, :kept].T if tall else self.subspace.left[0, :, :kept]
        self.basis = np.linalg.qr(vectors).Q
