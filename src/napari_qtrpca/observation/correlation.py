"""The correlation of noise between neighbours along one axis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

WEAK_POWER = 0.3
"""Real spectra are not separable, so a frequency that is given less than this may hold far more."""
LEAST_POWER = 0.01
"""The spectrum's floor. Rounding leaves some noise at every frequency, and no filter may count on there being none."""


@dataclass(frozen=True)
class Correlation:
    """The correlation coefficients at lags 1, 2 and so on. White noise has none."""

    lags: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.lags)

    def at(self, gaps: NDArray) -> NDArray:
        return np.array((1, *self.lags, 0.0))[np.minimum(np.abs(gaps), len(self.lags) + 1)]

    def matrix(self, size: int) -> NDArray:
        return self.at(np.subtract.outer(np.arange(size), np.arange(size)))

    def spectrum(self, frequencies: NDArray) -> NDArray:
        """The power at angular frequencies from 0 to pi."""
        cosines = np.cos(np.multiply.outer(frequencies, np.arange(1, len(self.lags) + 1)))
        return np.maximum(1 + 2 * cosines @ np.array(self.lags), LEAST_POWER)

    def of_cosines(self, size: int) -> NDArray:
        """The power at each frequency of the DCT of this many neighbours, as float32."""
        return self.spectrum(np.pi * np.arange(size) / size).astype(np.float32)

    def power(self, filters: NDArray) -> NDArray:
        """The variance that each filter, along the last axis, gives of noise of unit variance."""
        energy = np.sum(filters * filters, axis=-1)
        shared = (
            value * np.sum(filters[..., lag:] * filters[..., :-lag], axis=-1) for lag, value in enumerate(self.lags, 1)
        )
        return np.maximum(energy + 2 * sum(shared), LEAST_POWER * energy)

    def coloured(self, white: NDArray, axis: int) -> NDArray:
        """White noise, given this correlation along one axis."""
        size = white.shape[axis]
        if not self.lags or size == 1:
            return white
        gains = np.sqrt(self.spectrum(2 * np.pi * np.fft.rfftfreq(size))).astype(white.dtype)
        return np.fft.irfft(
            np.fft.rfft(white, axis=axis) * gains.reshape([-1] + [1] * (white.ndim - axis % white.ndim - 1)), size, axis
        )

    @property
    def redundancy(self) -> float:
        """How many neighbours are worth one independent entry, in a sum of squares."""
        return 1 + 2 * sum(lag**2 for lag in self.lags)

    def halved(self) -> tuple[float, "Correlation"]:
        """The variance and the correlation of the means of pairs."""
        if not self.lags:
            return 0.5, self
        gaps = 2 * np.arange((len(self.lags) + 1) // 2 + 1)
        covariance = (2 * self.at(gaps) + self.at(gaps - 1) + self.at(gaps + 1)) / 4
        variance = max(float(covariance[0]), LEAST_POWER)
        return variance, Correlation(tuple((covariance[1:] / variance).tolist()))
