"""Statistics that outliers do not move."""

import numpy as np
from numpy.typing import NDArray

MEDIAN_SQUARE = 0.4549  # of unit Gaussian noise
SAMPLES_A_PREDICTOR = 8


def quantile(values: NDArray, share: float | list[float], axis: int | None = None, keepdims: bool = False) -> NDArray:
    """`numpy.quantile` of finite values, several times faster: NumPy sorts with vector instructions."""
    ordered, axis = np.sort(values, axis), (axis or 0) % max(values.ndim, 1)
    last = ordered.shape[axis] - 1

    def one(share: float) -> NDArray:
        below, fraction = divmod(float(share) * last, 1)
        low, high = (
            ordered.take([place] if keepdims else place, axis) for place in (int(below), min(int(below) + 1, last))
        )
        return low + (high - low) * fraction

    return np.array([one(each) for each in share]) if isinstance(share, list) else one(share)


def median(values: NDArray, axis: int | None = None, keepdims: bool = False) -> NDArray:
    return quantile(values, 0.5, axis, keepdims)


def robust_variance(values: NDArray, axis: int | None = None) -> NDArray:
    """The variance of Gaussian values about 0, from their median square."""
    return median(values * values, axis) / MEDIAN_SQUARE


def residual_filters(samples: NDArray) -> NDArray:
    """The matrix that takes from each row of centred `samples` its regression on the others.

    A column with a wild entry counts for less.
    """
    unit = quantile(np.abs(samples), 0.9, axis=1) + np.float64(1e-30)
    standard = samples / unit[:, None]
    standard /= np.sqrt(1 + np.max(standard**2, axis=0) / 4)
    moments = standard @ standard.T
    inverse = np.linalg.inv(moments + np.diag(1e-6 * np.diag(moments) + 1e-12))
    return (inverse / np.diag(inverse)[:, None] * unit[:, None] / unit).astype(np.float32)


def resolution(values: NDArray) -> float:
    """The step between the values that the data can take."""
    steps = np.diff(np.unique(values.ravel()[:: values.size // 20_000 | 1]))
    return float(quantile(steps, 0.1)) if len(steps) > 2 else 0.0
