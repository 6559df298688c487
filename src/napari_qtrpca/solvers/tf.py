"""TF-QRPCA: the likelihood at a fixed tubal rank, with a fixed number of outliers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from napari_qtrpca import estimate, observation, optimize, tensor
from napari_qtrpca.errors import InputError
from napari_qtrpca.options import option, options
from napari_qtrpca.solvers.base import TOLERANCE_HELP, Method, Parts, Step, Trial, solved
from napari_qtrpca.solvers.tnn import BOUND_HELP

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.estimate.survey import Survey
    from napari_qtrpca.observation.observed import Observed

SHARES_OF_OUTLIERS = 0.75, 0.25  # many outliers are too small to stand out from the noise
RAREST = 1e-4
MOST_WARM_STEPS = 25


@options
class TFQRPCA(Method):
    """Quantized tensor robust PCA by factorization, Algorithm 1 of Wang et al. (2023).

    Minimizes ``F(U * V + C)`` over factors of tubal rank `rank` and a C with few entries that are not zero.
    """

    rank: PositiveInt | None = option("The rank of the low-rank part.", default=None)
    sparsity: Annotated[float, Field(ge=0, lt=1)] | None = option(
        "The share of entries that may be outliers.", default=None
    )
    select: Literal["noise", "aic"] = option(
        "How an open rank is chosen: by the components above the noise, or as in the paper.",
        default="noise",
        kw_only=True,
    )
    bound: PositiveFloat | None = option(BOUND_HELP, default=None, in_data_units=True, kw_only=True)
    tolerance: PositiveFloat = option(TOLERANCE_HELP, default=0.025, kw_only=True)

    def check(self, shape: tuple[int, ...], channels: int) -> None:
        if self.rank and self.rank > min(shape[-2:]):
            raise InputError(
                f"rank={self.rank} is too large for {shape[-2]} x {shape[-1]} pixels. The most is {min(shape[-2:])}."
            )

    @property
    def needs_start(self) -> bool:
        return bool(self.sparsity)

    def _spectra(self, noisy: NDArray) -> NDArray:
        """The singular values of the matrices whose rank is limited, for a tensor of unit noise."""
        return estimate.selection.leading_values(noisy)

    def _freedom(self, shape: tuple[int, ...]) -> int:
        assert self.rank
        return self.rank * (shape[-2] + shape[-1] - self.rank) * math.prod(shape[:-2])

    def fitted(self, survey: Survey) -> tuple[Self, list[Trial]]:
        if self.rank and self.sparsity is not None:
            return self, []
        (problem, pilot), rate, rank = survey.problem(), survey.outlier_rate, self.rank
        if rank is None:
            noisy = estimate.selection.linearised(problem, pilot, estimate.selection.huber_cap(rate))
            rank = estimate.selection.rank_above_noise(self._spectra(noisy), problem.shape)
        method, path = dataclasses.replace(self, rank=rank, sparsity=self.sparsity or 0.0), list[Trial]()
        if self.sparsity is None and not problem.quantizer:
            # Unquantized outliers have no bound, so a single one that is left in can spoil the fit.
            method = dataclasses.replace(method, sparsity=min(1.3 * rate + 10 * RAREST, 0.9))
        elif self.sparsity is None:
            method, path = method._nearest(problem, pilot, rate * (rate > RAREST), self.rank is None)
        if self.rank is None and self.select == "aic":
            method, ranks = method._by_aic(problem, estimate.robust_start(problem) if method.needs_start else None)
            path += ranks
        return method, path

    def _nearest(self, problem: Observed, pilot: NDArray, rate: float, open_rank: bool) -> tuple[Self, list[Trial]]:
        """Take a smaller sparsity, and then a smaller rank, while that brings the solution nearer the pilot's.

        In a dark scene large ones let the estimate run away downward, which no likelihood can see.
        """
        assert self.rank
        steps = [(self.rank, share * rate) for share in SHARES_OF_OUTLIERS]
        steps += [(self.rank // 2, SHARES_OF_OUTLIERS[-1] * rate)] * (open_rank and self.rank > 1)
        best, path = self, list[Trial]()
        for rank, sparsity in dict.fromkeys(steps):
            trial = dataclasses.replace(self, rank=rank, sparsity=sparsity)
            gap = solved(trial, trial.steps(problem)).parts().low_rank - pilot
            path.append(
                {
                    "rank": rank,
                    "sparsity": sparsity,
                    "distance": float(np.linalg.norm(gap) / (np.linalg.norm(pilot) or 1)),
                }
            )
            if len(path) > 1 and path[-1]["distance"] >= path[-2]["distance"]:
                break
            best = trial
        return best, path

    def _by_aic(self, problem: Observed, start: NDArray | None) -> tuple[Self, list[Trial]]:
        """Descend Akaike's criterion, Eq. (50), from the current rank."""
        assert self.rank
        likelihood, scores, best = observation.likelihood.Likelihood.of(problem), dict[int, float](), self.rank
        while untried := [
            rank
            for rank in dict.fromkeys((best, best - 1 - best // 5, best + 1 + best // 4))
            if rank not in scores and 1 <= rank <= min(problem.shape[-2:])
        ]:
            for rank in untried:
                trial = dataclasses.replace(self, rank=rank)
                parts = solved(trial, trial.steps(problem, start)).parts()
                cost = float(likelihood.costs(parts.low_rank + parts.sparse).sum(dtype=float))
                scores[rank] = 2 * cost + 2 * trial._freedom(problem.shape)
            best = min(scores, key=lambda rank: scores[rank])
        return dataclasses.replace(self, rank=best), [{"rank": rank, "aic": scores[rank]} for rank in sorted(scores)]

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        assert self.rank
        likelihood, rank = observation.likelihood.Likelihood.of(observed), self.rank
        descent = optimize.descent.Descent(likelihood, self.bound, start, step=1.0)
        del start
        slices = tensor.slices.FourierSlices(observed.shape, rank=rank)
        ball = optimize.balls.L0Ball(likelihood, self.sparsity) if self.sparsity else None
        value_range = observed.quantizer.value_range if observed.quantizer and not self.bound else None
        unit = descent.step * tensor.projections.noise_edge(observed.shape) / likelihood.deviation

        def project(point: NDArray) -> None:
            # One warm power step updates U and then V, each preconditioned by the other's Gram matrix.
            slices.decompose(point)
            slices.truncated(rank, point)

        def parts() -> Parts:
            low_rank = descent.bounded(descent.point)
            sparse = descent.bounded(ball.sparse(low_rank)) if ball else np.zeros_like(low_rank)
            return Parts(low_rank, sparse, misfit=descent.misfit(low_rank, sparse))

        def step(change: float, may_stop: bool) -> Step:
            return Step(parts, change, may_stop, singular_values=slices.leading_values / unit, rank=rank)

        # Dropping entries locks in a poor start, so from coarse levels their slopes are only capped at first.
        for iteration in range(self.max_iterations if not ball else MOST_WARM_STEPS if observed.quantizer else 0):
            slopes = descent.measure()
            cap = ball.soft_cap(slopes) if ball and iteration else math.inf
            descent.pull_inside(value_range)
            change = descent.advance(project, cap)
            yield step(change, not ball and iteration > 1)
            if ball and iteration > 1 and change < self.tolerance:
                break
        while ball:
            slopes = descent.measure()
            slopes *= ~ball.worst(descent.ahead)
            descent.pull_inside(value_range)
            yield step(descent.advance(project, momentum=False), True)
