"""A sample as the DCT coefficients of small blocks, in which noise is flat and a scene is not."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.robust import SAMPLES_A_PREDICTOR, quantile
from napari_qtrpca.tensor.cosines import cosines

SIDE, LINE_SIDE = 8, 24
FINE = 0.42  # of the highest frequency; those below tell how much scene a block holds
ENOUGH_BLOCKS = 2000  # with fewer, blocks overlap by half
PREDICTORS = 32
LEAST_OWN_SHARE = 0.2


def block_starts(places: NDArray, side: int, step: int) -> NDArray:
    """Where blocks begin along one axis of a sample. None lies across a join between the stack's `places`."""
    ends = np.r_[0, np.flatnonzero(np.diff(places) != 1) + 1, len(places)]
    starts = [
        np.linspace(a, b - side, (b - a - side + step // 2) // step + 1) for a, b in pairwise(ends) if b - a >= side
    ]
    return (
        np.unique(np.concatenate(starts).round().astype(int)) if starts else np.arange(0, len(places) - side + 1, step)
    )


@dataclass(frozen=True)
class Blocks:
    """Each plane's blocks.

    Attributes
    ----------
    coefficients : ndarray, (planes, blocks, rows * columns)
    light, spread : ndarray, (planes, blocks)
        The mean of each block, and its variance.
    coverage : ndarray, (planes, blocks)
        The share of each block that was measured rather than filled in. It is 0 for a block that tells nothing.
    overlap : float
        The number of blocks that share a pixel.
    """

    coefficients: NDArray
    light: NDArray
    spread: NDArray
    coverage: NDArray
    shape: tuple[int, int]
    overlap: float

    @classmethod
    def of(cls, values: NDArray, measured: NDArray, clipped: NDArray, rows: NDArray, columns: NDArray) -> Self:
        planes, height, width = values.shape
        # A line has no second axis to give its blocks entries.
        side = SIDE if min(height, width) > 1 else LINE_SIDE
        shape = min(side, height), min(side, width)
        halved = planes * (height // shape[0]) * (width // shape[1]) < ENOUGH_BLOCKS
        ys, xs = (
            block_starts(places, side, max(side // (1 + halved), 1))[:, None] + np.arange(side)
            for places, side in zip((rows, columns), shape, strict=True)
        )
        picks = (ys[:, None, :, None] * width + xs[None, :, None, :]).reshape(len(ys) * len(xs), -1)

        def cut(array: NDArray) -> NDArray:
            return array.reshape(planes, -1).take(picks, axis=1)

        pixels = cut(values)
        light = pixels.mean(axis=2)
        pixels -= light[..., None]
        spread = np.einsum("pbi,pbi->pb", pixels, pixels) / picks.shape[1]
        coverage = np.ones(light.shape) if measured.all() else cut(measured).mean(axis=2)
        coverage *= coverage >= 0.5 * quantile(coverage, 0.9, axis=1, keepdims=True)
        if clipped.any():
            coverage *= cut(clipped).mean(axis=2) <= 2 / SIDE**2
        # A blank or saturated area is no evidence of a quiet detector. A flat one at any other level is.
        flat = np.ptp(pixels, axis=2) == 0
        extremes = values.min(axis=(1, 2))[:, None], values.max(axis=(1, 2))[:, None]
        coverage *= ~(flat & (np.isclose(light, extremes[0]) | np.isclose(light, extremes[1])))
        basis = np.kron(cosines(shape[0]), cosines(shape[1])).astype(np.float32)
        return cls(
            pixels @ basis.T,
            light.astype(float),
            spread.astype(float),
            coverage,
            shape,
            max(picks.size / (height * width), 1),
        )

    def first_planes(self, count: int) -> Self:
        names = "coefficients", "light", "spread", "coverage"
        return replace(self, **{name: getattr(self, name)[:count] for name in names})

    @property
    def finest_energy(self) -> NDArray:
        return np.mean(self.coefficients[..., self.radius > 0.6] ** 2, axis=2, dtype=float)

    @property
    def frequencies(self) -> tuple[NDArray, NDArray]:
        """Along Y and X, of each coefficient: from 0 up to nearly 1."""
        rows, columns = np.indices(self.shape).reshape(2, -1)
        return rows / self.shape[0], columns / self.shape[1]

    @property
    def radius(self) -> NDArray:
        """The size of each coefficient's frequency, with 1 for the highest."""
        radius = np.hypot(*self.frequencies)
        return radius / radius.max()

    @property
    def inner(self) -> NDArray:
        """The coefficients that vary along every axis, and so are blind to stripes and to straight edges."""
        along_y, along_x = self.frequencies
        return ((along_y > 0) | (self.shape[0] < 4)) & ((along_x > 0) | (self.shape[1] < 4)) & (self.radius > 0)

    @property
    def fine(self) -> NDArray:
        """The coefficients that measure the noise. The rows of a table are in no order, so there all do."""
        table = min(self.shape) == 1 and len(self.light) > PREDICTORS
        return self.inner & (table | (self.radius > FINE))


def unpredicted(
    details: NDArray, fitted: NDArray, variance: NDArray, usable: NDArray, stride: int, overlap: float
) -> tuple[NDArray, NDArray]:
    """Each plane's details (planes, blocks, count) less what other planes predict, and the share that is its noise.

    The regression is fitted to the coefficients `fitted`, among planes that lie multiples of `stride` apart and so
    share no noise. `variance` (planes, blocks) is a guess of the noise's, and `overlap` is as in `Blocks`.
    """
    planes, blocks, _ = details.shape
    left, own = details.copy(), np.ones(planes)
    size = min(PREDICTORS, int(blocks * np.count_nonzero(fitted) / overlap) // SAMPLES_A_PREDICTOR)
    for first in range(stride if size > 1 else 0):
        members = np.arange(first, planes, stride)
        members = members[usable[members].any(axis=1)]
        for group in np.array_split(members, -(-len(members) // size)) if len(members) > 1 else ():
            typical = variance[group].mean(axis=1)
            scaled = details[group] / np.sqrt(typical).astype(np.float32)[:, None, None]
            samples = scaled[..., fitted]
            # Neither a few bright blocks nor a few spikes may decide the fit.
            energy = np.einsum("pbi,pbi->pb", samples, samples) / samples.shape[2]
            noise = np.mean(variance[group] / typical[:, None], axis=0)
            weights = usable[group].mean(axis=0) ** 2 / (noise + 0.3 * energy.mean(axis=0))
            flat = (samples * np.sqrt(weights)[:, None]).reshape(len(group), -1)
            moments = flat @ flat.T
            inverse = np.linalg.inv(moments + np.diag(1e-9 * np.diag(moments) + 1e-9 * weights.sum() + 1e-30))
            filters = inverse / np.diag(inverse)[:, None]
            count = samples.shape[2] * weights.sum() ** 2 / (np.sum(weights**2) + 1e-300) / overlap
            freedom = max(1 - (len(group) - 1) / max(count, 1), 0.5)
            # The prediction brings in the other planes' noise too, less what chance alone puts in the filters.
            power = 1 / np.diag(inverse) / freedom
            chance = np.outer(power, np.diag(inverse)) / max(count, 1) * (1 - np.eye(len(group)))
            mixing = filters**2 - chance
            noises = power.copy()
            for _ in range(20):
                noises = np.clip(
                    noises * np.sqrt(power / np.maximum(mixing @ noises, 1e-300)), LEAST_OWN_SHARE * power, power * 1.05
                )
            own[group] = noises / power / freedom
            left[group] = np.tensordot((filters * np.sqrt(typical)[:, None]).astype(np.float32), scaled, 1)
    return left, own
