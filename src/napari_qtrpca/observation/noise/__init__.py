"""Noise laws. Each owns its variance, its tails, its fit, its description and its random draws."""

from napari_qtrpca.observation.noise.base import Noise
from napari_qtrpca.observation.noise.dither import Dither, Gaussian, Logistic
from napari_qtrpca.observation.noise.photons import Poisson
from napari_qtrpca.observation.variance import Variance

__all__ = ["DITHERS", "NOISES", "Dither", "Gaussian", "Logistic", "Noise", "Poisson", "fitted_law"]

NOISES: dict[str, type[Noise]] = {noise.__name__: noise for noise in (Gaussian, Logistic, Poisson)}
DITHERS: tuple[Noise, ...] = Logistic(), Gaussian()
"""The laws that are tried behind a quantizer."""


def fitted_law(given: Noise | None, measured: Variance) -> Noise:
    """The given law with its open fields measured, or else the simplest law that has this variance."""
    return (given or (Poisson() if measured.follows_light else Gaussian())).fitted(measured)
