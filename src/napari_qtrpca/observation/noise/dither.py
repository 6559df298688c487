"""Additive noise whose size does not depend on the light."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.noise.base import Noise, PositivePerBand, Value, as_option, as_term, in_words
from napari_qtrpca.observation.variance import Variance
from napari_qtrpca.options import option, options


@options
class Dither(Noise):
    """Symmetric additive noise with one scale. A new law gives its shape at unit scale, and inherits the rest."""

    scale: PositivePerBand | None = option(
        "The noise's scale: one number or, for unquantized data, one for each band.",
        default=None,
        in_data_units=True,
        per_band=True,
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

    @classmethod
    def across(cls, low: float, span: float, share: float) -> Self:
        return cls(span * share)

    def _terms(self) -> Variance:
        return Variance(self.variance_of_unit_scale * as_term(self.scale) ** 2)

    def _fields_for(self, measured: Variance) -> dict[str, Value]:
        return {"scale": as_option(np.sqrt(measured.floor / self.variance_of_unit_scale))}

    def _draw_white(self, clean: NDArray, terms: Variance, rng: np.random.Generator) -> NDArray:
        return clean + np.sqrt(terms.floor / self.variance_of_unit_scale) * self.draw_standard(rng, clean.shape)

    def _own_words(self) -> str:
        return f"{type(self).__name__} noise, scale {in_words(self.scale)}"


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
        return (lower - upper) / self.scale, curvature / as_term(self.scale) ** 2


@options
class Gaussian(Dither):
    """Gaussian noise, whose standard deviation is `scale`."""

    def level_derivatives(self, gaps: NDArray, log_chance: NDArray) -> tuple[NDArray, NDArray]:
        standard = gaps / self.scale
        lower, upper = self._densities_at_ends(standard, log_chance)
        curvature = (lower - upper) ** 2 + np.pad(standard, _ENDS[1]) * upper - np.pad(standard, _ENDS[0]) * lower
        return (lower - upper) / self.scale, curvature / as_term(self.scale) ** 2
