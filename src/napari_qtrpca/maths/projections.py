"""Proximal maps, and projections onto the l1, l0 and nuclear balls."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.tensor.projections import ball_threshold, largest, nuclear_threshold
from napari_qtrpca.tensor.slices import FourierSlices


def prox_l1(values: NDArray, threshold: float) -> NDArray:
    """Shrink entries toward zero: the minimizer of ``threshold * |x| + (x - values)**2 / 2``.

    Examples
    --------
    >>> prox_l1(np.array([-3.0, 0.5, 2.0]), 1.0)
    array([-2.,  0.,  1.])
    """
    return values - np.clip(values, -threshold, threshold)


def project_l1(values: NDArray, radius: float) -> NDArray:
    """The nearest array whose l1 norm is at most `radius`.

    Examples
    --------
    >>> project_l1(np.array([-3.0, 0.5, 2.0]), 3.0)
    array([-2.,  0.,  1.])
    """
    return prox_l1(values, ball_threshold(np.abs(values), radius))


def project_l0(values: NDArray, count: int) -> NDArray:
    """The nearest array with at most `count` entries that are not zero.

    Examples
    --------
    >>> project_l0(np.array([-3.0, 0.5, 2.0]), 1)
    array([-3.,  0.,  0.])
    """
    return np.where(largest(np.abs(values), count), values, 0)


def _exactly_decomposed(tensor: NDArray) -> FourierSlices:
    slices = FourierSlices(tensor.shape, np.result_type(tensor, np.float32), rank=min(tensor.shape[-2:]))
    slices.decompose(np.ascontiguousarray(tensor, slices.dtype))
    return slices


def prox_nuclear(tensor: NDArray, threshold: float) -> NDArray:
    """The minimizer of ``threshold * nuclear_norm(x) + sum((x - tensor)**2) / 2``."""
    return _exactly_decomposed(tensor).shrunk(threshold)


def project_nuclear(tensor: NDArray, radius: float) -> NDArray:
    """The nearest tensor whose tensor nuclear norm is at most `radius`."""
    slices = _exactly_decomposed(tensor)
    return slices.shrunk(nuclear_threshold(slices, radius))
