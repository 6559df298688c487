"""Noise models. Each gives its two tails, which make every level's chance, and its variance."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from napari_qtrpca.options import option, options

if TYPE_CHECKING:
    from numpy.typing import NDArray

PerBand = PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]
PerBandOrZero = NonNegativeFloat | Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)]


@options
class Noise:
    """What is added to a value before it is quantized or recorded. A field left `None` is estimated."""

    variance_of_unit_scale: ClassVar[float] = 1.0

    @property
    def complete(self) -> bool:
        return all(getattr(self, field.name) is not None for field in dataclasses.fields(self))

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        """``log P(noisy <= edge)`` and ``log P(noisy > edge)`` for a clean value."""
        raise NotImplementedError

    def variance_terms(self) -> tuple[NDArray, float, float]:
        """(floor of each band, gain, offset) of ``variance = floor + gain * max(clean - offset, 0)``."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


def _in_words(value: float | tuple[float, ...] | None) -> str:
    if isinstance(value, tuple):
        return f"{min(value):.3g} to {max(value):.3g} by band"
    return f"{value:.3g}"


@options
class Dither(Noise):
    """Symmetric additive noise with one scale."""

    scale: PerBand | None = option(
        "The noise's scale: one number or, for unquantized data, one for each band.", default=None, in_data_units=True
    )

    @staticmethod
    def log_cdf(standard: NDArray) -> NDArray:
        raise NotImplementedError

    @staticmethod
    def log_density(standard: NDArray) -> NDArray:
        raise NotImplementedError

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        standard = (edge - clean) / self.scale
        return self.log_cdf(standard), self.log_cdf(-standard)

    def variance_terms(self) -> tuple[NDArray, float, float]:
        import numpy as np

        return self.variance_of_unit_scale * np.array(self.scale, float, ndmin=1) ** 2, 0.0, 0.0

    def describe(self) -> str:
        return f"{type(self).__name__} noise, scale {_in_words(self.scale)}"


@options
class Logistic(Dither):
    """Logistic dither, with the distribution function ``1 / (1 + exp(-x / scale))``."""

    variance_of_unit_scale: ClassVar[float] = math.pi**2 / 3

    @staticmethod
    def log_cdf(standard: NDArray) -> NDArray:
        from scipy.special import log_expit

        return log_expit(standard)

    @staticmethod
    def log_density(standard: NDArray) -> NDArray:
        return Logistic.log_cdf(standard) + Logistic.log_cdf(-standard)


@options
class Gaussian(Dither):
    """Gaussian noise, whose standard deviation is `scale`."""

    @staticmethod
    def log_cdf(standard: NDArray) -> NDArray:
        from scipy.special import log_ndtr

        return log_ndtr(standard)

    @staticmethod
    def log_density(standard: NDArray) -> NDArray:
        return -(standard**2 + math.log(2 * math.pi)) / 2


@options
class Poisson(Noise):
    """Photon noise: ``offset + gain * counts``, plus Gaussian read noise."""

    gain: PositiveFloat | None = option("Data units for each photon.", default=None, in_data_units=True)
    offset: float | None = option("The value that is recorded in the dark.", default=None, in_data_units=True)
    read_noise: PerBandOrZero | None = option(
        "The standard deviation in the dark: one number, or one for each band.", default=None, in_data_units=True
    )

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        import numpy as np
        from scipy.special import gammainc, gammaincc

        floor, gain, offset = self.variance_terms()
        # Read noise counts as extra photons: the shifted Poisson law, which has the right variance.
        extra = floor[0] / gain**2
        rate = np.maximum((clean - offset) / gain + extra, 1e-12)
        counts = (edge - offset) / gain
        order = np.maximum(counts + extra + 0.5 if extra else np.floor(counts) + 1, 1e-12)
        below, above = (np.log(np.maximum(tail(order, rate), 1e-300)) for tail in (gammaincc, gammainc))
        return below, above

    def variance_terms(self) -> tuple[NDArray, float, float]:
        import numpy as np

        assert self.gain is not None
        assert self.offset is not None
        return np.array(self.read_noise, float, ndmin=1) ** 2, self.gain, self.offset

    def describe(self) -> str:
        read = f", read noise {_in_words(self.read_noise)}" if self.read_noise else ""
        return f"photon noise, gain {self.gain:.3g}" + (f", offset {self.offset:.4g}" if self.offset else "") + read


NOISES: dict[str, type[Noise]] = {noise.__name__: noise for noise in (Gaussian, Logistic, Poisson)}
