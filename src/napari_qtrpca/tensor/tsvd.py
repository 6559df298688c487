"""The t-SVD algebra of Kilmer and Martin (2011), for tensors of any order.

Tensors are (*tubes, rows, columns). The product is circular convolution along every tube axis.
"""

import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray


def to_fourier(tensor: NDArray) -> NDArray:
    """The Fourier slices that are not conjugates of others along the last tube axis."""
    return scipy.fft.rfftn(tensor, axes=range(tensor.ndim - 2)) if tensor.ndim > 2 else tensor


def from_fourier(slices: NDArray, tubes: tuple[int, ...]) -> NDArray:
    """The inverse of `to_fourier`, for a tensor whose tube axes have the sizes `tubes`."""
    return scipy.fft.irfftn(slices, tubes, axes=range(len(tubes))) if tubes else slices


def _each_slice(tensor: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """All Fourier slices, flat; each one's index; and the index of its conjugate."""
    tubes = tensor.shape[:-2]
    slices = scipy.fft.fftn(tensor, axes=range(len(tubes))).reshape(-1, *tensor.shape[-2:])
    index = np.arange(math.prod(tubes))
    return slices, index, conjugate_index(tubes)


def conjugate_index(tubes: tuple[int, ...]) -> NDArray:
    """For each flat frequency k, the flat index of -k."""
    index = np.arange(math.prod(tubes)).reshape(tubes)
    for axis in range(len(tubes)):
        index = np.roll(np.flip(index, axis), 1, axis)
    return index.reshape(-1)


def t_product(left: NDArray, right: NDArray) -> NDArray:
    """The t-product, Definition 1 of Wang et al. (2023).

    Examples
    --------
    >>> t_product(np.array([[[1.0]], [[2.0]]]), np.array([[[3.0]], [[4.0]]])).ravel()
    array([11., 10.])
    """
    return from_fourier(to_fourier(left) @ to_fourier(right), left.shape[:-2])


def t_transpose(tensor: NDArray) -> NDArray:
    """Transpose each frontal slice, and reverse the order of all but the first."""
    slices = tensor.reshape(-1, *tensor.shape[-2:])[conjugate_index(tensor.shape[:-2])]
    return slices.reshape(tensor.shape).swapaxes(-1, -2)


def t_identity(size: int, tubes: tuple[int, ...]) -> NDArray:
    """The tensor whose first frontal slice is the identity matrix, and whose others are zero."""
    identity = np.zeros((*tubes, size, size))
    identity[(0,) * len(tubes)] = np.eye(size)
    return identity


def t_svd(tensor: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The skinny t-SVD: U, S and V with ``tensor = U * S * t_transpose(V)``.

    U and V have orthonormal lateral slices and S is f-diagonal. All three are real.
    """
    slices, index, conjugate = _each_slice(tensor)
    left, values, right = np.linalg.svd(slices, full_matrices=False)
    # The factors are real only if they have the tensor's own conjugate symmetry.
    real, mirrored = index == conjugate, index > conjugate
    left[real], _, right[real] = np.linalg.svd(slices[real].real, full_matrices=False)
    left[mirrored], right[mirrored] = left[conjugate[mirrored]].conj(), right[conjugate[mirrored]].conj()
    factors = left, values[:, :, None] * np.eye(values.shape[1], dtype=values.dtype), right.conj().mT
    tubes = tensor.shape[:-2]
    u, s, v = (scipy.fft.ifftn(f.reshape(*tubes, *f.shape[1:]), axes=range(len(tubes))).real for f in factors)
    return u, s, v


def singular_values(tensor: NDArray) -> NDArray:
    """The singular values of every Fourier slice, as (slices, min(rows, columns))."""
    return np.linalg.svd(_each_slice(tensor)[0], compute_uv=False)


def tubal_rank(tensor: NDArray, tolerance: float | None = None) -> int:
    """The number of singular tubes above `tolerance` times the spectral norm (by default, rounding)."""
    values = singular_values(tensor)
    if tolerance is None:
        tolerance = max(tensor.shape) * float(np.finfo(values.dtype).eps)
    return int((values.max(axis=0) > tolerance * values.max()).sum())


def nuclear_norm(tensor: NDArray) -> float:
    """The tensor nuclear norm: the mean nuclear norm of the Fourier slices."""
    return float(singular_values(tensor).sum(axis=1).mean())


def spectral_norm(tensor: NDArray) -> float:
    """The tensor spectral norm: the largest singular value of any Fourier slice."""
    return float(singular_values(tensor).max())
