"""Accelerated projected gradient descent on the likelihood, with the sparse part minimized out."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.optimize.loss import Loss
from napari_qtrpca.runtime.compilation import Scalar, kernel
from napari_qtrpca.runtime.threads import blockwise

STEP = 1.3  # times one over the curvature; with momentum, steps up to 4/3 are stable on a convex set


@kernel
def _step_down(slopes: NDArray, point: NDArray, step: float, cap: float) -> None:
    for i in range(len(point)):
        slopes[i] = point[i] - step * min(max(slopes[i], -cap), cap)


@kernel
def _moves(new: NDArray, old: NDArray, ahead: NDArray) -> tuple[Scalar, Scalar]:
    moved = against = np.float32(0)
    for i in range(len(new)):
        moved += (new[i] - old[i]) ** 2
        against += (ahead[i] - new[i]) * (new[i] - old[i])
    return moved, against


@kernel
def _extrapolate(new: NDArray, old: NDArray, ahead: NDArray, momentum: float) -> None:
    for i in range(len(new)):
        ahead[i] = new[i] + momentum * (new[i] - old[i])


@kernel
def _pull_inside(slopes: NDArray, point: NDArray, low: float, high: float, stiffness: float) -> None:
    for i in range(len(point)):
        slopes[i] += stiffness * (point[i] - min(max(point[i], low), high))


class Descent:
    """FISTA (Beck and Teboulle 2009) with gradient restarts (O'Donoghue and Candes 2015).

    A `bound` on the size of the entries is met by an augmented Lagrangian.
    """

    def __init__(
        self,
        loss: Loss,
        bound: float | None = None,
        start: NDArray | None = None,
        step: float = STEP,
    ) -> None:
        self.loss = loss
        self.bound = bound
        self.pace = 1.0
        self.point = (loss.start if start is None else start).copy()
        self.ahead = self.point.copy()
        self.slopes = np.empty_like(self.point)
        self.step = step / loss.curvature / (2 if bound else 1)
        self.excess = np.zeros_like(self.point) if bound else None

    def measure(self) -> NDArray:
        """The likelihood's gradient at the extrapolated point. The caller may edit it."""
        return self.loss.slopes(self.ahead, self.slopes)

    def pull_inside(self, value_range: tuple[float, float] | None) -> None:
        """Add the slopes of a quadratic cost outside the range, where the outer levels' likelihood is flat."""
        if value_range:
            constants = map(np.float32, (*value_range, self.loss.curvature))
            blockwise(_pull_inside, (self.slopes, self.ahead), *constants)

    def advance(self, project: Callable[[NDArray], object], cap: float = math.inf, momentum: bool = True) -> float:
        """Step along the slopes, capped in size, and `project` in place. Returns the move in deviations."""
        if self.bound and self.excess is not None:
            # Beyond the bound on the sparse part, the slope is no longer capped.
            shifts = np.clip(self.loss.shifts(self.ahead, cap), -self.bound, self.bound)
            self.slopes, cap = self.loss.slopes(self.ahead + shifts) * (self.slopes != 0), math.inf
            self.excess += self.ahead
            self.excess -= np.clip(self.excess, -self.bound, self.bound)
            self.slopes += np.float32(self.loss.curvature) * self.excess
        blockwise(_step_down, (self.slopes, self.ahead), np.float32(self.step), np.float32(cap))
        project(self.slopes)
        self.point, self.slopes = self.slopes, self.point
        arrays = self.point, self.slopes, self.ahead
        moved, against = np.sum(blockwise(_moves, arrays), axis=0, dtype=float)
        pace = 1.0 if against > 0 or not momentum or self.bound else self.pace
        self.pace = (1 + math.sqrt(1 + 4 * pace**2)) / 2
        blockwise(_extrapolate, arrays, np.float32((pace - 1) / self.pace))
        change = math.sqrt(moved / self.point.size)
        if self.bound:
            change = max(change, (float(np.abs(self.point).max()) - self.bound) / 10)
        return change / self.loss.deviation

    def misfit(self, low_rank: NDArray, sparse: NDArray) -> NDArray:
        """The likelihood's gradient at a split. It borrows the buffer of the next `measure`."""
        return self.loss.slopes(np.add(low_rank, sparse, out=self.slopes), self.slopes)

    def bounded(self, part: NDArray) -> NDArray:
        return np.clip(part, -self.bound, self.bound) if self.bound else part
