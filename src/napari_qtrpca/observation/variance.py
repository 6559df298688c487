"""The second moments of any detector's noise."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.correlation import Correlation
from napari_qtrpca.runtime.blocks import entrywise

TERMS = "floor", "gain", "offset", "curvature"


def variance_at(light: NDArray, floor: NDArray, gain: NDArray, curvature: NDArray) -> NDArray:
    """``floor + gain * light + curvature * light**2`` to first order in the curvature, and never negative.

    A negative curvature makes the variance level off or fall, as a gamma curve or a soft ceiling does.
    """
    linear = floor + gain * light
    if not np.any(curvature):
        return linear
    bend = curvature * light * light
    variance = linear + np.maximum(bend, 0)
    if np.any(curvature < 0):
        variance *= np.divide(linear, linear - bend, out=np.ones_like(variance), where=bend < 0)
    return variance


def _zero() -> NDArray:
    return np.zeros(1)


@dataclass(frozen=True)
class Variance:
    """A smooth function of the light above `offset`, and a short correlation along each axis.

    Attributes
    ----------
    floor, gain, offset, curvature : ndarray
        As in `variance_at`. Each has one entry, or one for each band.
    drift : tuple of float
        Factors on the deviation, at equal steps from the first frame or slice to the last.
    """

    floor: NDArray
    gain: NDArray = field(default_factory=_zero)
    offset: NDArray = field(default_factory=_zero)
    curvature: NDArray = field(default_factory=_zero)
    along_c: Correlation = Correlation()
    along_y: Correlation = Correlation()
    along_x: Correlation = Correlation()
    drift: tuple[float, ...] = ()

    @property
    def follows_light(self) -> bool:
        return bool(self.gain.any() or self.curvature.any())

    def deviation_at_light(self, light: float) -> float:
        """Of the first band."""
        return float(np.sqrt(variance_at(np.array(light), self.floor, self.gain, self.curvature)[0]))

    def drift_at(self, times: NDArray) -> NDArray:
        factors = self.drift or (1.0,)
        return np.interp(times, np.linspace(0, 1, len(factors)), factors)

    def of_planes(self, channels: NDArray, times: NDArray, repeats: int = 1) -> Self:
        """The terms (planes, 1, 1) for the mean of some repeats, with the drift at `times` from 0 to 1 in them."""
        factor = self.drift_at(times) ** 2
        terms = []
        for name in TERMS:
            term = getattr(self, name)
            term = term[channels] if len(term) > 1 else np.full(len(channels), term[0])
            terms.append((term if name == "offset" else term * factor / repeats)[:, None, None])
        floor, gain, offset, curvature = terms
        return replace(self, floor=floor, gain=gain, offset=offset, curvature=curvature, drift=())

    def times(self, factor: float) -> Self:
        return replace(self, floor=factor * self.floor, gain=factor * self.gain, curvature=factor * self.curvature)

    def at(self, clean: NDArray, least_light: NDArray | float = 0.0) -> NDArray:
        """For clean values (planes, Y, X), once the terms are `of_planes`."""
        floor, gain, offset, curvature = (getattr(self, name).astype(clean.dtype) for name in TERMS)
        if not self.follows_light:
            return floor
        return variance_at(np.maximum(clean - offset, least_light, dtype=clean.dtype), floor, gain, curvature)

    def at_each(self, clean: NDArray, least_light: NDArray) -> NDArray:
        """`at` as a whole float32 array, for large ones."""

        def of_block(clean: NDArray, least_light: NDArray, *terms: NDArray) -> NDArray:
            floor, gain, offset, curvature = terms
            return Variance(floor, gain, offset, curvature).at(clean, least_light)

        return entrywise(of_block, clean, least_light, *(getattr(self, name) for name in TERMS))
