"""Low rank in local blocks: each block of pixels, through all planes, is a matrix with few singular values."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.threads import parallel_map


def optimal_gains(squares: NDArray, aspect: float) -> NDArray:
    """The factors on singular values that give the least squared error (Gavish and Donoho 2017).

    `squares` are in units of the noise's variance times the longer side, and `aspect` is at most 1.
    """
    squares = np.maximum(squares, (1 + math.sqrt(aspect)) ** 2)
    return np.sqrt(np.maximum((squares - aspect - 1) ** 2 - 4 * aspect, 0)) / squares


def _shrunk(noisy: NDArray, pilot: NDArray | None, independent: float) -> tuple[NDArray, NDArray]:
    """Blocks (count, planes, pixels) with unit noise, and the sum of each one's squared gains."""
    planes, pixels = noisy.shape[1:]
    guide = noisy if pilot is None else pilot
    if planes > pixels:
        noisy, guide = noisy.mT, guide.mT
    squares, vectors = np.linalg.eigh(guide @ guide.mT)
    squares = np.maximum(squares, 0)
    # Correlated pixels are like fewer and stronger ones.
    sides = sorted((planes, pixels * independent))
    squares *= independent / sides[1]
    gains = optimal_gains(squares, sides[0] / sides[1]) if pilot is None else squares / (squares + 1)
    rank = max(int(np.count_nonzero(gains.max(axis=0) > 0.01)), 1)
    vectors, gains = vectors[..., -rank:], gains[..., -rank:].astype(np.float32)
    kept = (vectors * gains[:, None]) @ (vectors.mT @ noisy)
    return kept.mT if planes > pixels else kept, np.sum(gains**2, axis=1)


def denoise_blocks(
    noisy: NDArray, pilot: NDArray | None, variance: NDArray, independent: float, pixels: int
) -> NDArray:
    """Shrink overlapping blocks of about this many pixels of (planes, Y, X), with the pilot's vectors if given.

    `independent` is the number of independent pixels that one pixel is worth.
    """
    planes, height, width = noisy.shape
    rows = min(math.isqrt(pixels), height)
    columns = min(pixels // rows, width)
    tops, lefts = (
        np.unique(np.r_[0 : size - side : -(-side // 2), size - side])
        for size, side in ((height, rows), (width, columns))
    )
    taper = np.outer(*(np.sin(np.pi * (np.arange(side) + 0.5) / side) for side in (rows, columns))).astype(np.float32)
    places = lefts[:, None] + np.arange(columns)

    def strip(top: int) -> tuple[NDArray, NDArray]:
        def cut(images: NDArray) -> NDArray:
            blocks = np.broadcast_to(images, noisy.shape)[:, top : top + rows][..., places]
            return blocks.transpose(2, 0, 1, 3).reshape(len(lefts), planes, -1)

        values = cut(noisy)
        scale = np.sqrt(cut(variance).mean(axis=2, keepdims=True)) if variance[0].size > 1 else np.sqrt(variance[:, 0])
        guide = None if pilot is None else cut(pilot)
        centre = (values if guide is None else guide).mean(axis=2, keepdims=True)
        kept, energy = _shrunk(
            (values - centre) / scale, None if guide is None else (guide - centre) / scale, independent
        )
        kept = (kept * scale + centre).reshape(len(lefts), planes, rows, columns)
        summed, weights = np.zeros((planes, rows, width), np.float32), np.zeros((rows, width), np.float32)
        for left, block, weight in zip(lefts, kept, taper / (1 + energy)[:, None, None], strict=True):
            summed[..., left : left + columns] += block * weight
            weights[:, left : left + columns] += weight
        return summed, weights

    summed, weights = np.zeros_like(noisy), np.zeros((height, width), np.float32)
    for some in np.array_split(tops, -(-len(tops) // 16)):
        for top, (more, more_weight) in zip(some, parallel_map(strip, some), strict=True):
            summed[:, top : top + rows] += more
            weights[top : top + rows] += more_weight
    return np.divide(summed, weights, out=summed)
