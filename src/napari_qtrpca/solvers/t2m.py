"""T2M-QRPCA: the convex matrix problem on each mode's unfolding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveFloat

from napari_qtrpca import tensor
from napari_qtrpca.options import option, options
from napari_qtrpca.solvers.base import Parts, Step
from napari_qtrpca.solvers.lockstep import in_lockstep, mean_measures
from napari_qtrpca.solvers.snn import WEIGHTS_HELP, check_weights, modes
from napari_qtrpca.solvers.tnn import TNNQRPCA

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.observation.observed import Observed


@options
class T2MQRPCA(TNNQRPCA):
    """The tensor-to-matrix baseline of Wang et al. (2023).

    It solves the convex matrix problem on each mode's unfolding, with the same radii, and takes the
    weighted mean of the solutions. The weights are equal by default.
    """

    weights: tuple[PositiveFloat, ...] | None = option(WEIGHTS_HELP, default=None, listed=True, kw_only=True)

    def check(self, shape: tuple[int, ...], channels: int) -> None:
        check_weights(self.weights, shape)

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        # The unfolding along an axis of length 1 is a vector, which has no rank to lower.
        axes = modes(observed.shape)
        weights = {
            axis: weight
            for axis, weight in zip(axes, self.weights or [1.0] * len(axes), strict=True)
            if observed.shape[axis] > 1 or axis == axes[0]
        }

        def join(solutions: list[Parts]) -> Parts:
            def mean(name: str) -> NDArray:
                return np.average(
                    [getattr(parts, name) for parts in solutions], 0, np.array([*weights.values()], np.float32)
                )

            return Parts(mean("low_rank"), mean("sparse"), misfit=mean("misfit"), measured=mean_measures(solutions))

        return in_lockstep(
            self,
            [self._descend(observed, tensor.slices.Unfolding(observed.shape, axis), start) for axis in weights],
            join,
        )
