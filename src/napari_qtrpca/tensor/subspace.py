"""Leading singular values of matrices that change little from one step to the next."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.threads import parallel_map, spans

SPARE = 4
WIDE = 1 << 14


def adjoint(matrices: NDArray) -> NDArray:
    return matrices.conj().mT


def product(left: NDArray, right: NDArray, out: NDArray | None = None) -> NDArray:
    """``left @ right`` for a small `left` and a very wide `right`, on all threads."""
    if right.shape[-1] <= WIDE:
        return np.matmul(left, right, out=out)
    result = np.empty((*left.shape[:-1], right.shape[-1]), right.dtype) if out is None else out
    parts = spans(right.shape[-1], WIDE // 4)
    parallel_map(lambda part: np.matmul(left, right[..., part], out=result[..., part]), parts)
    return result


def gram(matrices: NDArray) -> NDArray:
    """``A @ adjoint(A)`` in double precision, because it squares the condition number."""

    def of(part: slice) -> NDArray:
        block = matrices[..., part].astype(np.result_type(matrices, np.float64), copy=False)
        return block @ adjoint(block)

    return np.sum(parallel_map(of, spans(matrices.shape[-1], WIDE // 4)), axis=0)


class Subspace:
    """The leading singular triplets of a batch of matrices (count, rows, columns), rows <= columns.

    Each `update` takes one power step from the subspace that the last one found. Where much of
    the spectrum is wanted, it diagonalises the Gram matrix, which is exact.
    """

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.rng = np.random.default_rng(0)
        self.values = np.zeros((0, 0))
        self.left = self.projected = np.zeros((0, 0, 0))
        self.exact = False

    def update(self, matrices: NDArray) -> None:
        """Set `left`, `values` and `projected`, which is ``adjoint(left) @ matrices``."""
        count, rows, columns = matrices.shape
        width = self.rank + SPARE + self.rank // 8
        self.exact = width > 0.6 * rows
        if self.exact:
            self._diagonalise(matrices, None)
            return
        known = min(self.values.shape[1], width)
        probes = np.empty((count, width, columns), matrices.dtype)
        probes[:, known:] = self.rng.standard_normal((width - known, columns), np.float32)
        if known:
            probes[:, :known] = self.projected[:, :known] / np.maximum(self.values[:, :known, None], 1e-30)
        for _ in range(1 if known > self.rank else 2):
            basis = np.linalg.qr(matrices @ adjoint(probes)).Q
            probes = product(adjoint(basis), matrices)
        self._diagonalise(probes, basis)

    def _diagonalise(self, reduced: NDArray, basis: NDArray | None) -> None:
        squares, vectors = np.linalg.eigh(gram(reduced))
        vectors = np.ascontiguousarray(vectors[..., ::-1], reduced.dtype)
        self.values = np.sqrt(np.maximum(squares[..., ::-1], 0)).astype(reduced.real.dtype)
        self.left = vectors if basis is None else basis @ vectors
        self.projected = product(adjoint(vectors), reduced)

    def compose(self, kept: NDArray, out: NDArray | None = None) -> NDArray:
        """The matrices with the singular values `kept` in place of `values`."""
        rank = int(np.count_nonzero(kept.max(axis=0)))
        gains = (kept / np.maximum(self.values, 1e-30))[:, None, :rank].astype(self.values.dtype)
        return product(self.left[..., :rank] * gains, self.projected[:, :rank], out)

    def follow(self, kept: NDArray) -> bool:
        """Size the next update for the values that were kept. Returns whether none can be missing."""
        rank = int(np.count_nonzero(kept.max(axis=0)))
        complete = self.exact or rank <= kept.shape[1] - SPARE // 2
        self.rank = rank if complete else 2 * rank
        return complete
