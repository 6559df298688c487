"""The mixing model of one stack, and its fit to a batch of pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.variance import Variance
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.unmixing.nnls import fit_nonnegative

LEAST_VARIANCE = 0.02  # of the pixel's mean variance, so that a small error in a spectrum's tail cannot rule the fit
LEAST_PHOTONS = 0.02
RUN = 16  # pixels that are averaged, so that what the spectra miss stands above the noise


@kernel
def _weigh(light: NDArray, usable: NDArray, terms: NDArray, least: float) -> None:
    """Replace the light (bands, pixels) with one over its variance, as `variance_at` has it, and with 0 in gaps."""
    bands, pixels = light.shape
    added = np.full(pixels, least)
    for band in range(bands):
        floor, gain, dark, curvature = terms[0, band], terms[1, band], terms[2, band], terms[3, band]
        row = light[band]
        for pixel in range(pixels):
            lit = max(row[pixel] - dark, LEAST_PHOTONS * gain)
            linear, bend = floor + gain * lit, curvature * lit * lit
            row[pixel] = linear + bend if curvature >= 0 else linear * linear / (linear - bend + 1e-300)
            added[pixel] += LEAST_VARIANCE / bands * row[pixel]
    for band in range(bands):
        row, kept = light[band], usable[band]
        for pixel in range(pixels):
            row[pixel] = kept[pixel] / (row[pixel] + added[pixel])


class Leftover(NamedTuple):
    """Sums over the means of runs of pixels. The light and the residual are by band."""

    light: NDArray
    residual: NDArray
    squared_light: float
    squared_residual: float
    variance: float


@dataclass(frozen=True)
class Model:
    """``values = offset + amounts @ spectra + noise``.

    Attributes
    ----------
    spectra : ndarray
        (dyes, bands), and 0 in the bands that are not `used`.
    offset, used : ndarray
        (bands, 1).
    variance : Variance
        With the terms of each band.
    resolution : float
        The smallest deviation that is believed, which matters only for data without noise.
    penalties : ndarray or None
        As in `fit_nonnegative`.
    """

    spectra: NDArray
    offset: NDArray
    used: NDArray
    variance: Variance
    resolution: float
    penalties: NDArray | None = None

    @cached_property
    def _terms(self) -> NDArray:
        """(4, bands), for light that is counted from `offset`."""
        law = self.variance
        return np.array([law.floor, law.gain, law.offset - self.offset[..., None], law.curvature], float)[..., 0, 0]

    def _weights(self, light: NDArray, usable: NDArray) -> NDArray:
        """In place of the light."""
        _weigh(light, usable, np.ascontiguousarray(self._terms), float(self.resolution) ** 2)
        return light

    def solved(self, light: NDArray, usable: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """The amounts, the residual and its weights.

        The weights come from a first fit: the pixel's own values would favour those that fell low, and lose flux.
        """
        amounts = np.ones((len(self.spectra), light.shape[1]))
        weights = self._weights(np.broadcast_to(light.mean(axis=0), light.shape).copy(), usable)
        if self.variance.follows_light:
            fit_nonnegative(self.spectra, light, weights, amounts)
            weights = self._weights(self.spectra.T @ amounts, usable)
        fit_nonnegative(self.spectra, light, weights, amounts, self.penalties)
        return amounts, light - self.spectra.T @ amounts, weights

    def light_of(self, values: NDArray, usable: NDArray) -> tuple[NDArray, NDArray]:
        """The values less the offset, which are 0 in gaps, and where they count."""
        usable = np.logical_and(usable, self.used, order="C")
        light = np.array(values if usable.all() else np.where(usable, values, self.offset), float, order="C")
        light -= self.offset
        return light, usable

    def fit(self, values: NDArray, usable: NDArray) -> tuple[NDArray, NDArray]:
        """The amounts (dyes, pixels) and the misfit of values (bands, pixels). Both are NaN where gaps hide them."""
        light, usable = self.light_of(values, usable)
        amounts, residual, weights = self.solved(light, usable)
        complete = usable.all()
        bands = len(usable) if complete else usable.sum(axis=0)
        squares = np.einsum("cp,cp,cp->p", residual, residual, weights)
        misfit = np.sqrt(squares / np.maximum(bands - len(amounts), 1))
        if not complete:
            amounts[((self.spectra != 0).astype(np.float32) @ usable == 0) | (bands < len(amounts))] = np.nan
            misfit[bands < len(amounts)] = np.nan
        return amounts, misfit

    def leftover(self, values: NDArray, usable: NDArray) -> Leftover:
        """What the spectra miss of values (bands, pixels), in the bands that a whole run of pixels has."""
        length = min(RUN, values.shape[1])
        whole = values.shape[1] // length * length
        values, usable = (array[:, :whole].reshape(len(array), -1, length) for array in (values, usable))
        complete = usable.all()
        means = np.einsum("crp->cr", values if complete else np.where(usable, values, 0), dtype=float, casting="unsafe")
        light, known = self.light_of(means / length, usable[..., 0] if complete else np.min(usable, axis=2))
        residual = self.solved(light, known)[1] * known
        noise = np.sum(self.variance.at((light + self.offset)[:, None])[:, 0] * known) / length
        return Leftover(light.sum(axis=1), residual.sum(axis=1), np.sum(light**2), np.sum(residual**2), noise)
