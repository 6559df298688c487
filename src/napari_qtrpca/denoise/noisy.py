"""Planes with Gaussian noise of a known variance and correlation: what every filter takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from napari_qtrpca.observation.correlation import Correlation

WHITE = Correlation()


class Filtered(NamedTuple):
    """A filter's answer.

    Attributes
    ----------
    mean : ndarray, (..., Y, X) or (curves, length)
    leverage : ndarray
        The share of its own noisy value that an entry keeps. In images, for each 2 x 2 block or broadcast to those.
        Times the noise's variance, it is the variance of the error (Tweedie's formula).
    """

    mean: NDArray
    leverage: NDArray


def on_blocks(grid: NDArray, centres: Sequence[NDArray], shape: tuple[int, ...]) -> NDArray:
    """A `grid` (..., rows, columns) of values at these `centres`, as the nearest one for each 2 x 2 block."""
    for axis, along, size in zip((-2, -1), centres, shape[-2:], strict=True):
        grid = grid.take(np.searchsorted((along[1:] + along[:-1]) / 2, np.arange(0.5, size + 0.5, 2)), axis)
    return grid


@dataclass(frozen=True)
class Noisy:
    """Clean planes plus noise.

    Attributes
    ----------
    values : ndarray of float32, (planes, Y, X)
    variance : ndarray of float32
        Of the noise: (planes, Y, X), or (planes, 1, 1) if each plane has one.
    sizes : dict
        The length of each axis that the planes run through, of T, Z and C in that order.
    along_c, along_y, along_x : Correlation
    present : ndarray of bool, (Y, X), or None
        The pixels that hold any data, if not all do.
    settled : bool
        Whether these are so like the last pass's that what a prior learned from those still holds.
    """

    values: NDArray
    variance: NDArray
    sizes: dict[str, int]
    along_c: Correlation = WHITE
    along_y: Correlation = WHITE
    along_x: Correlation = WHITE
    present: NDArray | None = None
    settled: bool = False

    @property
    def spatial(self) -> tuple[Correlation, Correlation]:
        return self.along_y, self.along_x

    @property
    def correlations(self) -> list[Correlation]:
        """Along each axis of `shape`."""
        return [*(self.along_c if axis == "C" else WHITE for axis in self.sizes), *self.spatial]

    @property
    def independence(self) -> float:
        """How many independent pixels one pixel is worth, in a sum of squares."""
        return 1 / (self.along_y.redundancy * self.along_x.redundancy)

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.sizes.values(), *self.values.shape[1:]

    @cached_property
    def deviation(self) -> NDArray:
        """Each plane's root mean variance, as (planes, 1, 1)."""
        return np.sqrt(self.variance[:, ::3].mean(axis=(1, 2), keepdims=True))

    def whitened_along_c(self, planes: NDArray, power: float = -0.5) -> NDArray:
        """(planes, ...) filtered along C by this power of the noise's spectrum."""
        bands = self.sizes.get("C", 1)
        if not self.along_c or bands == 1 or list(self.sizes)[-1] != "C":
            return planes
        gains = self.along_c.of_cosines(bands) ** power
        spectrum = scipy.fft.dct(planes.reshape(-1, bands, math.prod(planes.shape[1:])), axis=1, norm="ortho")
        spectrum *= gains[:, None]
        return scipy.fft.idct(spectrum, axis=1, norm="ortho", overwrite_x=True).reshape(planes.shape)

    def draw(self, rng: np.random.Generator) -> NDArray:
        """Fresh noise like that in `values`."""
        noise = rng.standard_normal(self.shape, np.float32)
        for axis, correlation in enumerate(self.correlations):
            noise = correlation.coloured(noise, axis)
        return noise.reshape(self.values.shape) * np.sqrt(self.variance)
