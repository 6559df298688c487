"""The image prior: few spectral components, each an image whose patches resemble their neighbours."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.models import Belief, Model
from napari_qtrpca.auto.priors.base import Effort, Pass
from napari_qtrpca.denoise import multiscale, pyramid
from napari_qtrpca.denoise.groups import COVARIANCE, THRESHOLD, WIENER
from napari_qtrpca.denoise.patches import Filter
from napari_qtrpca.denoise.spectra import Spectra
from napari_qtrpca.runtime.threads import kernel, over_range
from napari_qtrpca.tensor.subspace import product

FILTERS: dict[Effort, tuple[Filter, ...]] = {
    "trial": (),
    "fast": (Filter(THRESHOLD, 9, 32, 4, 0), Filter(COVARIANCE, 0.45, 32, 4, 0)),
    "balanced": (
        Filter(THRESHOLD, 9, 64),
        Filter(WIENER, 0.6),
        Filter(COVARIANCE, 0.4, 64),
        Filter(COVARIANCE, 0.6),
    ),
    "best": (
        Filter(THRESHOLD, 9, 64, 2, 2),
        Filter(THRESHOLD, 9, 64, 2),
        Filter(WIENER, 0.7, 32, 2),
        Filter(COVARIANCE, 0.5, 32, 2),
    ),
}
WARM_PASSES, LINEAR_WARM_PASSES = 5, 3
RELAXATION = 0.9
CAUTION, LINEAR_CAUTION = 0.65, 0.85
STEP_LIMIT = 5.0
DOUBT = 0.035


class Whitened(NamedTuple):
    """Pseudo-observations and the belief behind them, (bands, Y, X), each band times its `scale`."""

    noisy: NDArray
    pilot: NDArray
    variance: NDArray
    scale: NDArray


@kernel
def _newton_steps(
    start: int, stop: int, mean: NDArray, score: NDArray, information: NDArray, scales: NDArray,
    least: NDArray, floor: float, variance: NDArray,
) -> None:  # fmt: skip
    """Overwrite `score` with whitened pseudo-observations, and `information` with the whitened mean."""
    weights, spread, least = (
        np.zeros(stop - start, np.float32),
        np.zeros(stop - start, np.float32),
        least[start:stop],
    )
    for band in range(len(mean)):
        known, slope, at = information[band, start:stop], score[band, start:stop], mean[band, start:stop]
        scale, inverse = scales[band], np.float32(1) / scales[band]
        for i in range(stop - start):
            relative = known[i] * inverse * inverse
            weight = max(relative, least[i] + floor * inverse * inverse)
            spread[i] += (relative / (weight * weight)) ** 2
            known[i] = at[i] * scale
            slope[i] = known[i] + slope[i] * inverse / weight
            weights[i] += weight
    for i in range(stop - start):
        variance[start + i] = max(np.float32(len(mean)) / weights[i], np.sqrt(spread[i] / np.float32(len(mean))))


def pseudo_observations(model: Model, belief: Belief) -> Whitened:
    """``mean + score / information``, with shorter steps for entries that say less than those around them."""
    score, information = model.score(belief)
    bands, height, width = score.shape
    flat = [array.reshape(bands, -1) for array in (belief.mean, score, information)]
    floor = 0 if model.linear else STEP_LIMIT / (model.bounds[1] - model.bounds[0]) ** 2
    typical = flat[2][:, :: (height * width // 1000) | 1].astype(float) + floor
    scale = np.exp(np.log(typical).mean(axis=1) / 2).astype(np.float32)
    caution = LINEAR_CAUTION if model.linear else CAUTION
    least = pyramid.blurred((caution / bands * scale**-2 @ flat[2]).reshape(1, height, width))
    variance = np.empty((height, width), np.float32)
    arguments = *flat, scale, least.reshape(-1), np.float32(floor), variance.reshape(-1)
    over_range(_newton_steps, variance.size, 2048, *arguments)
    return Whitened(score, information, variance, scale[:, None])


def _denoised(seen: Whitened, spectra: Spectra, how: Filter | None) -> NDArray:
    """The new estimate, written over `seen.noisy`."""
    bands, height, width = seen.noisy.shape
    noisy, precision = seen.noisy.reshape(bands, -1), 1 / seen.variance.ravel()
    centre = (noisy @ (precision / precision.sum()))[:, None]
    noisy -= centre
    spectra.fit(seen.noisy, seen.variance)
    basis = spectra.basis
    components = product(basis.T, noisy).reshape(-1, height, width)
    pilot = product(basis.T, seen.pilot.reshape(bands, -1)) - basis.T @ centre if how else components
    components = multiscale.denoise(components, pilot.reshape(components.shape), seen.variance, how, bands)
    product(basis / seen.scale, components.reshape(len(components), -1), noisy)
    noisy += centre / seen.scale
    return seen.noisy


def image_passes(model: Model, shape: tuple[int, ...], effort: Effort) -> Iterator[Pass]:
    known = model.observed.known
    belief, spectra = (
        model.rough(),
        Spectra(None if known is None else np.max(model.observed.known_planes, axis=0)),
    )
    bands, stride = len(belief.mean), (belief.mean[0].size // 1000) | 1
    plan = [
        *[None] * (LINEAR_WARM_PASSES if model.linear and known is None else WARM_PASSES),
        *FILTERS[effort],
    ]
    if model.linear and effort == "balanced":
        del plan[-2]  # its pseudo-observations hardly change, so one pass fewer does as well
    for number, how in enumerate(plan, start=1):
        seen = pseudo_observations(model, belief)
        mean = _denoised(seen, spectra, how)
        mean.clip(*model.bounds, out=mean)
        moved = (mean.reshape(bands, -1)[:, ::stride] - belief.mean.reshape(bands, -1)[:, ::stride]) * seen.scale
        # Few bands leave more of the noise in the estimate.
        settled = 0 if model.linear else DOUBT * min(1, 3 / bands) * float(np.mean(seen.scale**-2))
        del seen
        doubt = max(belief.doubt / 2, min(settled, ((model.bounds[1] - model.bounds[0]) / 30) ** 2))
        model.learn(Belief(mean, doubt))
        if not how and not model.linear:
            mean -= belief.mean
            mean *= np.float32(RELAXATION)
            mean += belief.mean
        belief = Belief(mean, doubt)
        yield Pass(belief, math.sqrt(np.mean(moved**2)), number / len(plan), False, spectra.values, spectra.rank)
