"""The correlation of the noise along Y, X and the spectrum."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from napari_qtrpca.estimate.blocks import Blocks, unpredicted
from napari_qtrpca.observation.correlation import LEAST_POWER, WEAK_POWER, Correlation
from napari_qtrpca.observation.robust import median
from napari_qtrpca.tensor.cosines import cosines

MOST_LAGS = 5
DECAYS = np.linspace(0.1, 0.7, 31)
TAILS = 0.0, 0.3, 0.55
CALM_SHARE = 0.25
FEWEST_CALM = 24
CHANCE, CERTAIN = 0.06, 0.16  # first lags that texture or chance can give, and that they hardly can
FEWEST_BANDS, MANY_BANDS = 4 * (MOST_LAGS + 2), 200
NEGLIGIBLE = 0.01
LOW = 0.45
WEAK = 0.5  # of the strongest frequency: the fit must be right where most of the noise is


def coefficient_power(blocks: Blocks, along_y: Correlation, along_x: Correlation) -> NDArray:
    """The variance of each coefficient of a block of noise of unit variance."""
    return np.outer(along_y.power(cosines(blocks.shape[0])), along_x.power(cosines(blocks.shape[1]))).ravel()


def _believed(lags: NDArray, error: float) -> Correlation:
    """The lags, faded out where chance or texture could explain them."""
    lags = lags * np.clip((lags[0] - CHANCE - error) / (CERTAIN - CHANCE), 0, 1)
    kept = np.flatnonzero(np.abs(lags) > NEGLIGIBLE)
    return Correlation(tuple(np.round(lags[: kept[-1] + 1], 4).tolist())) if lags[0] > 4 * NEGLIGIBLE else Correlation()


def _families() -> Iterator[NDArray]:
    """Patterns of lags from 0 on, of which a correlation may be any sum: one decay, or two free lags and a tail."""
    for rate in DECAYS:
        yield rate ** np.arange(MOST_LAGS + 1)[None]
    for tail in TAILS:
        lags = np.eye(3, MOST_LAGS + 1)
        lags[2, 2:] = tail ** np.arange(MOST_LAGS - 1)
        yield lags


def _fit_axis(power: NDArray, weights: NDArray) -> NDArray:
    """The lags that give this profile of power in the DCT, by Akaike's criterion."""
    size, fits = len(power), []
    gaps = np.abs(np.subtract.outer(np.arange(size), np.arange(size))) == np.arange(MOST_LAGS + 1)[:, None, None]
    by_lag = np.einsum("fi,kij,fj->fk", cosines(size), gaps, cosines(size))
    root = np.sqrt(weights) / np.maximum(power, LEAST_POWER * power.max())
    for lags in _families():
        factors, misfit = nnls(by_lag @ lags.T * root[:, None], power * root)
        fits.append((misfit**2 + 2 * (len(lags) > 1) * (1 + lags[-1, -1].astype(bool)), factors @ lags))
    best = min(fits, key=lambda fit: fit[0])[1]
    return best[1:] / max(best[0], 1e-300)


def spatial(blocks: Blocks, variance: NDArray, before: NDArray, stride: int) -> tuple[Correlation, Correlation]:
    """From the spectrum of the calmest blocks, at frequencies that are high along the other axis.

    `before` is the last estimate of `coefficient_power`.
    """
    if min(blocks.shape) < 6:
        return Correlation(), Correlation()
    usable = blocks.coverage > 0.9
    if usable.sum() < 2 * FEWEST_CALM:
        return Correlation(), Correlation()
    radius = blocks.radius
    # The regression would fit the noise of the strongest frequencies by chance, and so flatten the spectrum.
    before = np.maximum(before, WEAK_POWER).astype(np.float32)
    left, own = unpredicted(blocks.coefficients / before**0.5, blocks.inner, variance, usable, stride, blocks.overlap)
    squares = (left * left * before * (own[:, None] / variance).astype(np.float32)[..., None])[usable]
    along_y, along_x = blocks.frequencies
    # Calm blocks are told by frequencies that the measurement does not use, or the choice would bias it.
    low = (np.maximum(along_y, along_x) < LOW) & (radius > 0)
    roughness = squares[:, low] @ (1 / median(squares[:, low], axis=0).astype(float).clip(1e-30))
    count = max(int(CALM_SHARE * len(squares)), FEWEST_CALM)
    calm = squares[np.argsort(roughness)[:count]]
    measured = blocks.inner & ~low
    level = calm[:, measured].mean(axis=1, keepdims=True)
    power = np.mean(calm / np.maximum(level, 2 * median(level) + 1e-30), axis=0).reshape(blocks.shape).astype(float)
    measured = measured.reshape(blocks.shape)
    if not power[measured].all():
        return Correlation(), Correlation()
    rows, columns = np.ones(blocks.shape[0]), np.ones(blocks.shape[1])
    for _ in range(6):
        model = np.outer(rows, columns)
        weights = measured * (model / (model + WEAK * model[measured].max())) ** 2
        rows = (weights * power / columns).sum(axis=1) / weights.sum(axis=1).clip(1e-30) + (~measured.any(axis=1))
        columns = (weights * power / rows[:, None]).sum(axis=0) / weights.sum(axis=0).clip(1e-30) + (
            ~measured.any(axis=0)
        )
    rows[0], columns[0] = rows[1], columns[1]
    samples = count / blocks.overlap / 2
    lags = _fit_axis(rows, samples * weights.sum(axis=1)), _fit_axis(columns, samples * weights.sum(axis=0))
    error = 1 / np.sqrt(samples * measured.sum())
    return _believed(lags[0], error), _believed(lags[1], error)


def spectral(blocks: Blocks, variance: NDArray) -> Correlation:
    """From what far bands do not predict of neighbouring ones. The planes are one run of bands."""
    usable = blocks.coverage > 0
    if len(variance) < FEWEST_BANDS:
        return Correlation()
    details = blocks.coefficients[..., blocks.fine]
    stride = 2 * MOST_LAGS + 3 if len(variance) > MANY_BANDS else MOST_LAGS + 2
    left, _ = unpredicted(details, np.ones(details.shape[2], bool), variance, usable, stride, blocks.overlap)
    energy = np.einsum("pbi,pbi->pb", left, left) / left.shape[2]
    typical = median(energy / variance, axis=1, keepdims=True) * variance
    left *= (usable / np.sqrt(np.maximum(energy / 3, typical) + 1e-30)).astype(np.float32)[..., None]
    flat = left.reshape(len(left), -1)
    flat /= np.sqrt(np.einsum("pi,pi->p", flat, flat))[:, None] + 1e-30
    lags = np.array([median(np.einsum("pi,pi->p", flat[lag:], flat[:-lag])) for lag in range(1, MOST_LAGS + 2)])
    # What is left of the scene is alike over many bands.
    scene = max(lags[-2:].min(), 0)
    lags = (lags[:-1] - scene) / max(1 - scene, 1e-3)
    return _believed(np.minimum.accumulate(lags.clip(0)), 1 / np.sqrt(flat.size))
