"""Accelerated projected gradient descent on the likelihood, with the sparse part minimized out."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from napari_qtrpca.auto.models import model_of
from napari_qtrpca.observation.likelihood import Likelihood
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.threads import Scalar, blockwise, kernel
from napari_qtrpca.tensor.projections import largest

STEP = 1.3  # times one over the curvature; with momentum, steps up to 4/3 are stable on a convex set
SAMPLE = 1 << 14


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
        likelihood: Likelihood,
        bound: float | None = None,
        start: NDArray | None = None,
        step: float = STEP,
    ) -> None:
        self.likelihood, self.bound, self.pace = likelihood, bound, 1.0
        self.point = (likelihood.start if start is None else start).copy()
        self.ahead, self.slopes = self.point.copy(), np.empty_like(self.point)
        self.step = step / likelihood.curvature / (2 if bound else 1)
        self.excess = np.zeros_like(self.point) if bound else None

    def measure(self) -> NDArray:
        """The likelihood's gradient at the extrapolated point. The caller may edit it."""
        return self.likelihood.slopes(self.ahead, self.slopes)

    def pull_inside(self, value_range: tuple[float, float] | None) -> None:
        """Add the slopes of a quadratic cost outside the range, where the outer levels' likelihood is flat."""
        if value_range:
            constants = map(np.float32, (*value_range, self.likelihood.curvature))
            blockwise(_pull_inside, (self.slopes, self.ahead), *constants)

    def advance(self, project: Callable[[NDArray], object], cap: float = math.inf, momentum: bool = True) -> float:
        """Step along the slopes, capped in size, and `project` in place. Returns the move in deviations."""
        if self.bound and self.excess is not None:
            # Beyond the bound on the sparse part, the slope is no longer capped.
            shifts = np.clip(self.likelihood.shifts(self.ahead, cap), -self.bound, self.bound)
            self.slopes, cap = self.likelihood.slopes(self.ahead + shifts) * (self.slopes != 0), math.inf
            self.excess += self.ahead
            self.excess -= np.clip(self.excess, -self.bound, self.bound)
            self.slopes += np.float32(self.likelihood.curvature) * self.excess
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
        return change / self.likelihood.deviation

    def misfit(self, low_rank: NDArray, sparse: NDArray) -> NDArray:
        """The likelihood's gradient at a split. It borrows the buffer of the next `measure`."""
        return self.likelihood.slopes(np.add(low_rank, sparse, out=self.slopes), self.slopes)

    def bounded(self, part: NDArray) -> NDArray:
        return np.clip(part, -self.bound, self.bound) if self.bound else part


def robust_start(observed: Observed) -> NDArray | None:
    """Unquantized data less its plain spikes, which capped slopes would take many steps to shed."""
    if observed.quantizer or not observed.known_planes.any():
        return None
    model = model_of(observed)
    return (model.first_guess() + np.float32(model.origin)).reshape(observed.shape)


def _sample(size: int) -> NDArray:
    return np.arange(size) if size <= SAMPLE else np.sort(np.random.default_rng(0).integers(size, size=SAMPLE))


class L1Ball:
    """Finds the cap on the slopes at which the best sparse part has a given l1 norm.

    The root is found on a sample, which an occasional pass over all entries calibrates.
    """

    def __init__(self, likelihood: Likelihood, radius: float, bound: float | None) -> None:
        self.likelihood, self.radius, self.bound = likelihood, radius, bound or math.inf
        self.sample, self.calibration = _sample(likelihood.start.size), 1.0

    def _sizes(self, likelihood: Likelihood, x: NDArray, cap: float) -> NDArray:
        return np.minimum(np.abs(likelihood.shifts(x, cap)), self.bound)

    def cap(self, x: NDArray, slopes: NDArray, calibrate: bool) -> float:
        # A few gross outliers can hold most of the norm, so the steepest entries have a sample of their own.
        sizes = np.abs(slopes.reshape(-1))
        steep = np.quantile(sizes[self.sample], 0.99)
        rare, common = np.flatnonzero(sizes > steep), self.sample[sizes[self.sample] <= steep]
        picked = rare[:: len(rare) // SAMPLE + 1]
        shares = [len(rare) / max(len(picked), 1), (sizes.size - len(rare)) / len(common)]
        weights, picks = np.repeat(shares, [len(picked), len(common)]), np.r_[picked, common]
        part, values = self.likelihood.at(picks), x.reshape(-1)[picks]

        def norm(cap: float) -> float:
            return float(weights @ self._sizes(part, values, cap))

        def solve() -> float:
            low, high = 1e-3 / self.likelihood.deviation, float(sizes.max()) * 1.001
            if high <= low or self.calibration * norm(low) <= self.radius:
                return low
            return float(brentq(lambda cap: self.calibration * norm(cap) - self.radius, low, high, rtol=1e-5))

        cap = solve()
        if calibrate and (sampled := norm(cap)):
            self.calibration = float(self._sizes(self.likelihood, x, cap).sum(dtype=float)) / sampled
            cap = solve()
        return cap

    def sparse(self, x: NDArray) -> tuple[NDArray, float]:
        """The best sparse part for the low-rank part `x`, inside the ball, and its cap."""
        cap = self.cap(x, self.likelihood.slopes(x), calibrate=True)
        sparse = np.clip(self.likelihood.shifts(x, cap), -self.bound, self.bound)
        norm = float(np.abs(sparse).sum(dtype=float))
        return sparse * np.float32(min(1, self.radius / max(norm, 1e-300))), cap


class L0Ball:
    """Finds the entries that a sparse part of a given size does best to explain."""

    SLACK = 0.05  # the slope, in one over deviations, that counts as flat: an open level has no minimum

    def __init__(self, likelihood: Likelihood, share: float) -> None:
        self.likelihood, self.share, self.flat = likelihood, share, self.SLACK / likelihood.deviation
        self.count, self.sample = int(share * likelihood.start.size), _sample(likelihood.start.size)
        self.best = likelihood.costs(likelihood.start + likelihood.shifts(likelihood.start, self.flat))

    def soft_cap(self, slopes: NDArray) -> float:
        """The cap that the same share of the slopes exceeds: the convex stand-in for this ball."""
        return max(float(np.quantile(np.abs(slopes.reshape(-1)[self.sample]), 1 - self.share)), 10 * self.flat)

    def worst(self, x: NDArray) -> NDArray:
        gains = self.likelihood.costs(x)
        gains -= self.best
        return largest(gains, self.count)

    def sparse(self, x: NDArray) -> NDArray:
        picks, sparse = np.flatnonzero(self.worst(x)), np.zeros_like(x)
        sparse.reshape(-1)[picks] = self.likelihood.at(picks).shifts(x.reshape(-1)[picks], self.flat)
        return sparse
