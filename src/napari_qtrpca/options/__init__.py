"""Frozen, validated options. Declaring them loads neither numba, scipy nor dask."""

from napari_qtrpca.options.noise import NOISES, Gaussian, Logistic, Noise, Poisson
from napari_qtrpca.options.quantizer import Quantizer

__all__ = ["NOISES", "Gaussian", "Logistic", "Noise", "Poisson", "Quantizer"]
