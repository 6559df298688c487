"""SNN: the exact split under the sum of the unfoldings' nuclear norms."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import PositiveFloat

from napari_qtrpca import tensor
from napari_qtrpca.errors import InputError
from napari_qtrpca.options import option, options
from napari_qtrpca.solvers.base import TOLERANCE_HELP, Method, Step
from napari_qtrpca.solvers.trpca import exact_steps

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.observation.observed import Observed

WEIGHTS_HELP = "One weight for each mode, in the order Y, X, tubes."


def modes(shape: tuple[int, ...]) -> list[int]:
    """The axes of a tile in the papers' order: rows, columns, tubes."""
    return [len(shape) - 2, len(shape) - 1, *range(len(shape) - 2)]


def check_weights(weights: tuple[float, ...] | None, shape: tuple[int, ...]) -> None:
    if weights is not None and len(weights) != len(shape):
        raise InputError(f"weights takes {len(shape)} numbers here: for Y, for X, and for each tube axis.")


@options
class SNN(Method):
    """Robust PCA with the sum of nuclear norms, for a low Tucker rank: a baseline of Lu et al. (2016).

    Minimizes ``sum(weights[i] * nuclear norm of unfolding i of L) + sum(abs(S))`` with ``L + S`` equal to the data.
    """

    uses_noise: ClassVar[bool] = False

    weights: tuple[PositiveFloat, ...] | None = option(WEIGHTS_HELP, default=None, listed=True)
    tolerance: PositiveFloat = option(TOLERANCE_HELP, default=1e-8, kw_only=True)

    def check(self, shape: tuple[int, ...], channels: int) -> None:
        check_weights(self.weights, shape)

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        # Each unfolding's weight in matrix RPCA, shared out by length, as a short mode is seldom of low
        # rank. Two thirds of that lies well inside the range that recovers low Tucker ranks exactly.
        sizes = [shape[axis] for axis in modes(shape)]
        weights = tuple(2 / 3 * math.sqrt(max(size, math.prod(shape) / size)) * size / sum(shape) for size in sizes)
        return dataclasses.replace(self, weights=self.weights or weights)

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        assert self.weights
        unfoldings = [
            tensor.slices.Unfolding(observed.shape, axis, observed.mean.dtype) for axis in modes(observed.shape)
        ]
        return exact_steps(observed, unfoldings, self.weights)
