"""Noise that follows the light."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.noise.base import Noise, NonNegativePerBand, PerBand, Value, as_option, as_term, in_words
from napari_qtrpca.observation.variance import Variance, variance_at
from napari_qtrpca.options import option, options

MOST_COUNTS = 1e12  # past this, counts are Gaussian, and NumPy draws none


@options
class Poisson(Noise):
    """Noise that follows the light: of cameras, photomultipliers, intensifiers and speckle.

    With ``light = clean - offset``, its variance is ``read_noise**2 + gain * light + curvature * light**2``.
    """

    grows_with_light: ClassVar[bool] = True

    gain: NonNegativePerBand | None = option(
        "Data units for each photon, times any excess noise factor: one number, or one for each band.",
        default=None,
        in_data_units=True,
        per_band=True,
    )
    offset: PerBand | None = option(
        "The value that is recorded in the dark: one number, or one for each band.",
        default=None,
        in_data_units=True,
        per_band=True,
    )
    read_noise: NonNegativePerBand | None = option(
        "The standard deviation in the dark: one number, or one for each band.",
        default=None,
        in_data_units=True,
        per_band=True,
    )
    curvature: PerBand | None = option(
        "One over the number of looks for speckle. Below 0 the variance levels off, as behind a gamma curve.",
        default=None,
        per_band=True,
        kw_only=True,
    )

    def __post_init__(self) -> None:
        if self.complete and not any(np.any(value or 0) for value in (self.gain, self.read_noise, self.curvature)):
            raise ValueError("the gain, the read_noise and the curvature cannot all be 0")

    def log_tails(self, edge: NDArray, clean: NDArray) -> tuple[NDArray, NDArray]:
        from scipy.special import gammainc, gammaincc

        terms = self.variance()
        [floor], [gain], [offset] = terms.floor, terms.gain, terms.offset
        if self.curvature or not gain:
            variance = variance_at(np.maximum(clean - offset, 0), terms.floor, terms.gain, terms.curvature)
            standard = (edge - clean) / np.sqrt(variance + 1e-24)
            return self.log_cdf(standard), self.log_cdf(-standard)
        # Read noise counts as extra photons: the shifted Poisson law, which has the right variance.
        extra = floor / gain**2
        rate = np.maximum((clean - offset) / gain + extra, 1e-12)
        counts = (edge - offset) / gain
        order = np.maximum(counts + extra + 0.5 if extra else np.floor(counts) + 1, 1e-12)
        below, above = (np.log(np.maximum(tail(order, rate), 1e-300)) for tail in (gammaincc, gammainc))
        return below, above

    @classmethod
    def across(cls, low: float, span: float, share: float) -> Self:
        return cls(span * share**2, low, 0)

    def _terms(self) -> Variance:
        curvature = 0.0 if self.complete and self.curvature is None else self.curvature
        return Variance(as_term(self.read_noise) ** 2, as_term(self.gain), as_term(self.offset), as_term(curvature))

    def _fields_for(self, measured: Variance) -> dict[str, Value]:
        return {
            "gain": as_option(measured.gain),
            "offset": as_option(measured.offset),
            "read_noise": as_option(np.sqrt(measured.floor)),
            "curvature": as_option(measured.curvature) or None,
        }

    def _draw_white(self, clean: NDArray, terms: Variance, rng: np.random.Generator) -> NDArray:
        light = np.maximum(clean - terms.offset, 0)
        lit = light
        if (terms.curvature > 0).any():
            looks = 1 / np.maximum(terms.curvature, 1 / MOST_COUNTS)
            lit = light * rng.gamma(looks, 1 / looks, light.shape)
        counted = lit < MOST_COUNTS * terms.gain
        counts = rng.poisson(np.divide(lit, terms.gain, out=np.zeros_like(lit), where=counted))
        noisy = np.where(counted, terms.gain * counts, lit) + np.sqrt(terms.floor) * rng.normal(size=light.shape)
        if (terms.curvature < 0).any():
            unbent = variance_at(light, terms.floor, terms.gain, terms.curvature.clip(0)) + np.finfo(float).tiny
            noisy = light + (noisy - light) * np.sqrt(terms.at(clean) / unbent)
        return terms.offset + noisy

    def _own_words(self) -> str:
        if np.any(self.gain or 0):
            return f"photon noise, gain {in_words(self.gain)}"
        return "noise that follows the light"
