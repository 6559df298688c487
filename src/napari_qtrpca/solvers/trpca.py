"""TRPCA: the exact split into a low tubal rank and a sparse part."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from napari_qtrpca import optimize, tensor
from napari_qtrpca.options import option, options
from napari_qtrpca.solvers.base import TOLERANCE_HELP, Method, Parts, Step

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.observation.observed import Observed
    from napari_qtrpca.tensor.slices import FourierSlices


def exact_steps(observed: Observed, norms: Sequence[FourierSlices], weights: Sequence[float]) -> Iterator[Step]:
    """The steps of an exact split under any weighted sum of nuclear norms."""

    def parts() -> Parts:
        return Parts(state.copies.mean(axis=0).reshape(observed.shape), state.sparse.reshape(observed.shape))

    for state in optimize.admm.split_exactly(np.ascontiguousarray(observed.mean), observed.known, norms, weights):
        values = norms[0].leading_values / state.threshold
        yield Step(
            parts,
            state.residual,
            all(norm.complete for norm in norms),
            singular_values=values,
            rank=norms[0].rank,
        )


@options
class TRPCA(Method):
    """Tensor robust PCA by ADMM (Lu et al. 2016).

    Minimizes ``nuclear_norm(L) + weight * sum(abs(S))`` with ``L + S`` equal to the data. It models no noise.
    """

    uses_noise: ClassVar[bool] = False

    weight: PositiveFloat | None = option(
        "The weight of the sparse part. By default 1 / sqrt(longer side x depth).", default=None
    )
    tolerance: PositiveFloat = option(TOLERANCE_HELP, default=1e-8, kw_only=True)

    def _default_weight(self, shape: tuple[int, ...]) -> float:
        return (max(shape[-2:]) * math.prod(shape[:-2])) ** -0.5

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        return dataclasses.replace(self, weight=self.weight or self._default_weight(shape))

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        assert self.weight
        return exact_steps(
            observed, [tensor.slices.FourierSlices(observed.shape, observed.mean.dtype)], [1 / self.weight]
        )
