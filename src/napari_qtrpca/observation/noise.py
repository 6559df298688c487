"""Noise laws. Each owns its variance, its tails, its fit, its description and its random draws."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from napari_qtrpca.errors import InputError
from napari_qtrpca.options import chosen, option, options, replaced

if TYPE_CHECKING:
    from numpy.typing import NDArray

PerBand = PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]
PerBandOrZero = NonNegativeFloat | Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)]


class Variance(NamedTuple):
    """``floor + gain * max(clean - offset, 0)``, with one floor or one for each band."""

    floor: NDArray
    gain: float = 0.0
    offset: float = 0.0

    def deviation_at_light(self, light: float) -> float:
        return math.sqrt(self.floor[0] + self.gain * light)


def _as_option(values: NDArray) -> float | tuple[float, ...]:
    return float(values[0]) if len(values) == 1 else tuple(values.tolist())


def _along_bands(value: float | tuple[float, ...] | None) -> NDArray:
    """One number, or one for each band along the third axis from the end."""
    return np.array(value, float).reshape((-1, 1, 1) if isinstance(value, tuple) else ())


def _in_words(value: float | tuple[float, ...] | None) -> str:
    if isinstance(value, tuple):
        return f"{min(value):.3g} to {max(value):.3g} by band"
    return f"{value:.3g}"


@options
class Noise:
    """What is added to a value before it is quantized or recorded. A field left `None` is estimated."""

    variance_of_unit_scale: ClassVar[float] = 1.0
    """The variance of the law that `log_cdf` and `log_density` describe."""
    grows_with_light: ClassVar[bool] = False

    @property
    def complete(self) -> bool:
        return all(getattr(self, field.name) is not None for field in dataclasses.fields(self))

    @property
    def by_band(self) -> bool:
        return any(isinstance(value, tuple) for value in vars(self).values())

    @staticmethod
    def log_cdf(standard: NDArray) -> NDArray:
        """The log of the distribution function at unit scale, for unquantized data. Gaussian by default."""
        from scipy.special import log_ndtr

        return log_ndtr(standard)

    @staticmethod
    def log_density(standard: NDArray) -> NDArray:
        """The log of the density that goes with `log_cdf`."""
        return -(standard**2 + math.log(2 * math.pi)) / 2

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        """``log P(noisy <= edge)`` and ``log P(noisy > edge)`` for a clean value."""
        raise NotImplementedError

    def level_derivatives(self, gaps: NDArray, log_chance: NDArray) -> tuple[NDArray, NDArray]:
        """The slope and the curvature of each level's cost, where the boundaries lie `gaps` above the clean value."""
        raise InputError("The link needs Logistic or Gaussian noise with one scale, and an alpha above 0.")

    def variance(self) -> Variance:
        raise NotImplementedError

    def fitted(self, measured: Variance) -> Self:
        """This law, with its open fields set to give the variance that was measured."""
        raise NotImplementedError

    @classmethod
    def across(cls, low: float, span: float, share: float) -> Self:
        """The law for values from `low` to ``low + span``, whose scale at the top is this share of `span`."""
        raise NotImplementedError

    def draw(self, clean: NDArray, rng: np.random.Generator) -> NDArray:
        """One noisy copy of (..., C, Y, X)."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


@options
class Dither(Noise):
    """Symmetric additive noise with one scale. A new law gives its shape at unit scale, and inherits the rest."""

    scale: PerBand | None = option(
        "The noise's scale: one number or, for unquantized data, one for each band.", default=None, in_data_units=True
    )

    @staticmethod
    def draw_standard(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
        return rng.normal(size=shape)

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        standard = (edge - clean) / self.scale
        return self.log_cdf(standard), self.log_cdf(-standard)

    def _densities_at_ends(self, standard: NDArray, log_chance: NDArray) -> list[NDArray]:
        """The density at each level's lower and upper end, over the level's chance."""
        densities = (np.pad(self.log_density(standard), end, constant_values=-np.inf) for end in _ENDS)
        return [np.exp(density - log_chance) for density in densities]

    def variance(self) -> Variance:
        return Variance(self.variance_of_unit_scale * np.array(self.scale, float, ndmin=1) ** 2)

    def fitted(self, measured: Variance) -> Self:
        return replaced(self, {"scale": _as_option(np.sqrt(measured.floor / self.variance_of_unit_scale))})

    @classmethod
    def across(cls, low: float, span: float, share: float) -> Self:
        return cls(span * share)

    def draw(self, clean: NDArray, rng: np.random.Generator) -> NDArray:
        return clean + _along_bands(self.scale) * self.draw_standard(rng, clean.shape)

    def describe(self) -> str:
        return f"{type(self).__name__} noise, scale {_in_words(self.scale)}"


_ENDS = ((1, 0), (0, 0)), ((0, 1), (0, 0))
"""The paddings that turn boundaries into the levels' lower and upper ends."""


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

    @staticmethod
    def draw_standard(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
        return rng.logistic(size=shape)

    def level_derivatives(self, gaps: NDArray, log_chance: NDArray) -> tuple[NDArray, NDArray]:
        standard = gaps / self.scale
        lower, upper = self._densities_at_ends(standard, log_chance)
        # In closed form, because the general difference cancels in this law's straight tails.
        curvature = sum(np.pad(np.exp(self.log_density(standard)), end) for end in _ENDS)
        return (lower - upper) / self.scale, curvature / _along_bands(self.scale) ** 2


@options
class Gaussian(Dither):
    """Gaussian noise, whose standard deviation is `scale`."""

    def level_derivatives(self, gaps: NDArray, log_chance: NDArray) -> tuple[NDArray, NDArray]:
        standard = gaps / self.scale
        lower, upper = self._densities_at_ends(standard, log_chance)
        curvature = (lower - upper) ** 2 + np.pad(standard, _ENDS[1]) * upper - np.pad(standard, _ENDS[0]) * lower
        return (lower - upper) / self.scale, curvature / _along_bands(self.scale) ** 2


@options
class Poisson(Noise):
    """Photon noise: ``offset + gain * counts``, plus Gaussian read noise."""

    grows_with_light: ClassVar[bool] = True

    gain: PositiveFloat | None = option("Data units for each photon.", default=None, in_data_units=True)
    offset: float | None = option("The value that is recorded in the dark.", default=None, in_data_units=True)
    read_noise: PerBandOrZero | None = option(
        "The standard deviation in the dark: one number, or one for each band.", default=None, in_data_units=True
    )

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        from scipy.special import gammainc, gammaincc

        floor, gain, offset = self.variance()
        # Read noise counts as extra photons: the shifted Poisson law, which has the right variance.
        extra = floor[0] / gain**2
        rate = np.maximum((clean - offset) / gain + extra, 1e-12)
        counts = (edge - offset) / gain
        order = np.maximum(counts + extra + 0.5 if extra else np.floor(counts) + 1, 1e-12)
        below, above = (np.log(np.maximum(tail(order, rate), 1e-300)) for tail in (gammaincc, gammainc))
        return below, above

    def variance(self) -> Variance:
        assert self.gain is not None
        assert self.offset is not None
        return Variance(np.array(self.read_noise, float, ndmin=1) ** 2, self.gain, self.offset)

    def fitted(self, measured: Variance) -> Self:
        if not measured.gain:
            raise InputError("The noise does not grow with the signal. Give Poisson's three fields, or use Gaussian.")
        found = {"gain": measured.gain, "offset": measured.offset, "read_noise": _as_option(np.sqrt(measured.floor))}
        return replaced(self, found | chosen(self))

    @classmethod
    def across(cls, low: float, span: float, share: float) -> Self:
        return cls(span * share**2, low, 0)

    def draw(self, clean: NDArray, rng: np.random.Generator) -> NDArray:
        _, gain, offset = self.variance()
        counts = rng.poisson(np.maximum(clean - offset, 0) / gain)
        return offset + gain * counts + _along_bands(self.read_noise) * rng.normal(size=clean.shape)

    def describe(self) -> str:
        read = f", read noise {_in_words(self.read_noise)}" if self.read_noise else ""
        return f"photon noise, gain {self.gain:.3g}" + (f", offset {self.offset:.4g}" if self.offset else "") + read


NOISES: dict[str, type[Noise]] = {noise.__name__: noise for noise in (Gaussian, Logistic, Poisson)}
DITHERS: tuple[Noise, ...] = Logistic(), Gaussian()
"""The laws that are tried behind a quantizer."""


def fitted_law(given: Noise | None, measured: Variance) -> Noise:
    """The given law with its open fields measured, or else the simplest law that has this variance."""
    return (given or (Poisson() if measured.gain else Gaussian())).fitted(measured)
