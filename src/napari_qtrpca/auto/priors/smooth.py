"""The best blur, and no filter at all."""

from collections.abc import Mapping

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from napari_qtrpca.auto.priors.base import PASSES, Effort, Estimate, Prior
from napari_qtrpca.denoise.noisy import Noisy
from napari_qtrpca.options import options

AVERAGED = 300  # coefficients behind each value of the spectrum


@options
class Smooth(Prior):
    """A stationary scene: the Wiener filter for the data's smoothed spectrum along every axis."""

    def denoise(self, seen: Noisy, pilot: NDArray, workspace: object) -> Estimate:
        deviation = seen.deviation
        axes = [axis for axis, size in enumerate(seen.shape) if size > 1 and (size >= 6 or axis >= len(seen.sizes))]
        if not axes:
            return Estimate(seen.values.copy())
        centre = seen.values.mean(axis=(1, 2), keepdims=True) if seen.values[0].size > AVERAGED else 0
        spectrum = scipy.fft.dctn(((seen.values - centre) / deviation).reshape(seen.shape), axes=axes, norm="ortho")
        noise = np.ones((), np.float32)
        for axis, (size, along) in enumerate(zip(seen.shape, seen.correlations, strict=True)):
            if along and axis in axes:
                power = along.spectrum(np.pi * np.arange(size) / size).astype(np.float32)
                noise = noise * power.reshape([-1] + [1] * (len(seen.shape) - axis - 1))
        side = round(AVERAGED ** (1 / len(axes))) | 1
        power = uniform_filter(
            np.minimum(spectrum * spectrum / noise, 1e4),
            [min(side, seen.shape[axis] // 6 | 1) for axis in axes],
            axes=axes,
        )
        spectrum *= np.maximum(1 - np.float32(1.1) / np.maximum(power, 1e-6), 0)
        return Estimate(scipy.fft.idctn(spectrum, axes=axes, norm="ortho").reshape(pilot.shape) * deviation + centre)


@options
class Unfiltered(Prior):
    """The data is clean."""

    def denoise(self, seen: Noisy, pilot: NDArray, workspace: object) -> Estimate:
        return Estimate(seen.values.copy())


def stationary(effort: Effort, sizes: Mapping[str, int]) -> list[Prior]:
    return [Smooth()] * PASSES[effort]


def unfiltered(effort: Effort, sizes: Mapping[str, int]) -> list[Prior]:
    return [Unfiltered()] * PASSES[effort]
