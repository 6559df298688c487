"""TNN-QRPCA: the likelihood inside a nuclear ball and an l1 ball."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from napari_qtrpca import estimate, observation, optimize, tensor
from napari_qtrpca.options import option, options, replaced
from napari_qtrpca.solvers.base import TOLERANCE_HELP, Method, Parts, Step, Trial, solved

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.estimate.survey import Survey
    from napari_qtrpca.observation.observed import Observed
    from napari_qtrpca.tensor.slices import FourierSlices

BOUND_HELP = "A bound on the size of every entry of both parts, alpha in the paper. None by default."
SHRINKAGE = 0.8  # of the largest singular value that the slopes' noise gives
PATH = 1.6, 1.25, 1.0, 0.8


@options
class TNNQRPCA(Method):
    """Quantized tensor robust PCA with the tensor nuclear norm, Algorithm 2 of Wang et al. (2023).

    Minimizes ``F(L + C)`` with ``nuclear_norm(L) <= nuclear_radius`` and ``sum(abs(C)) <= l1_radius``.
    A weight is the Lagrange multiplier of its ball: the same problem, in a form that tiles can share.
    """

    nuclear_radius: PositiveFloat | None = option(
        "The largest tensor nuclear norm of the low-rank part.", default=None, in_data_units=True
    )
    l1_radius: NonNegativeFloat | None = option(
        "The largest l1 norm of the sparse part. 0 allows no outliers.", default=None, in_data_units=True
    )
    nuclear_weight: NonNegativeFloat | None = option(
        "Takes the place of nuclear_radius: the shrinkage, in units of the noise's spectral norm.",
        default=None,
        kw_only=True,
    )
    l1_weight: PositiveFloat | None = option(
        "Takes the place of l1_radius: the misfit, in noise deviations, at which an outlier begins.",
        default=None,
        kw_only=True,
    )
    select: Literal["noise", "cross-validation"] = option(
        "How open radii are chosen: from the noise and outlier rate, or as in the paper.",
        default="noise",
        kw_only=True,
    )
    bound: PositiveFloat | None = option(BOUND_HELP, default=None, in_data_units=True, kw_only=True)
    tolerance: PositiveFloat = option(TOLERANCE_HELP, default=3e-3, kw_only=True)

    def fitted(self, survey: Survey) -> tuple[Self, list[Trial]]:
        open_nuclear = self.nuclear_radius is None and self.nuclear_weight is None
        open_l1 = self.l1_radius is None and self.l1_weight is None
        method = self
        if open_nuclear or open_l1:
            cap = self.l1_weight or (
                math.inf if self.l1_radius == 0 else estimate.selection.huber_cap(survey.outlier_rate)
            )
            weight = SHRINKAGE * estimate.selection.slope_noise(*survey.problem(), cap)
            method = dataclasses.replace(
                self,
                nuclear_weight=weight if open_nuclear else self.nuclear_weight,
                l1_weight=cap if open_l1 else self.l1_weight,
            )
            if self.select == "cross-validation":
                method, path = method._cross_validated(survey, open_nuclear, open_l1)
                return method._for_tiles(survey), path
        return method._for_tiles(survey), []

    def _share(self, survey: Survey) -> float:
        """The size of the sample's problem over that of the whole one."""
        return math.prod(survey.sample.shape[survey.lead :]) / math.prod(survey.shape)

    def _on_sample(self, survey: Survey) -> Self:
        """The method with its radii scaled to the sample's size."""
        share = self._share(survey)
        return dataclasses.replace(
            self,
            nuclear_radius=self.nuclear_radius and self.nuclear_radius * math.sqrt(share),
            l1_radius=self.l1_radius and self.l1_radius * share,
        )

    def _for_tiles(self, survey: Survey) -> Self:
        """Radii describe the whole stack, so tiles get the weights that they imply on the sample."""
        if not survey.tiled or (self.nuclear_weight is not None and (self.l1_weight or self.l1_radius == 0)):
            return self
        trial = self._on_sample(survey)
        measured = solved(trial, trial.steps(survey.problem()[0])).parts().measured
        return replaced(self, {name: value for name, value in measured.items() if name.endswith("weight")})

    def _cross_validated(self, survey: Survey, open_nuclear: bool, open_l1: bool) -> tuple[Self, list[Trial]]:
        """Walk the nuclear weight down, and then try the l1 weight each way, from warm starts."""
        judge, path, tried = estimate.selection.Judge(survey.problem()[0]), [], []
        start = None

        def attempt(method: Self) -> None:
            nonlocal start
            trial = dataclasses.replace(method._on_sample(survey), tolerance=10 * self.tolerance)
            parts = solved(trial, trial.steps(judge.training, start)).parts()
            start = parts.low_rank
            path.append({**parts.measured, "held_out_cost": judge.cost(start)})
            tried.append(method)

        def best() -> int:
            return int(np.argmin([trial["held_out_cost"] for trial in path]))

        def scaled(method: Self, nuclear: float, l1: float) -> Self:
            weight = method.nuclear_weight and method.nuclear_weight * (nuclear if open_nuclear else 1)
            return dataclasses.replace(
                method, nuclear_weight=weight, l1_weight=method.l1_weight and method.l1_weight * l1
            )

        for factor in PATH if open_nuclear else (1.0,):
            attempt(scaled(self, factor, 1))
        centre = tried[best()]
        for factor in (0.7, 1.4) if open_l1 else ():
            attempt(scaled(centre, factor**0.7, factor))
        return tried[best()], path

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        return self._descend(observed, tensor.slices.FourierSlices(observed.shape), start)

    def _descend(self, observed: Observed, slices: FourierSlices, start: NDArray | None = None) -> Iterator[Step]:
        """Algorithm 2, with the nuclear norm that `slices` stands for."""
        likelihood = observation.likelihood.Likelihood.of(observed)
        descent = optimize.descent.Descent(likelihood, self.bound, start)
        unit = descent.step * tensor.projections.noise_edge(slices.shape) / likelihood.deviation
        cap = self.l1_weight / likelihood.deviation if self.l1_weight else math.inf
        ball = (
            optimize.balls.L1Ball(likelihood, self.l1_radius, self.bound)
            if self.l1_radius and not self.l1_weight
            else None
        )
        threshold = unit * (self.nuclear_weight or 0)

        def project(point: NDArray) -> None:
            nonlocal threshold
            slices.decompose(point)
            if self.nuclear_weight is None and self.nuclear_radius:
                threshold = tensor.projections.nuclear_threshold(slices, self.nuclear_radius)
            slices.shrunk(threshold, point)

        def parts() -> Parts:
            low_rank = descent.bounded(descent.point)
            sparse, last_cap = (
                ball.sparse(low_rank) if ball else (descent.bounded(likelihood.shifts(low_rank, cap)), cap)
            )
            measured = {
                "nuclear_weight": threshold / unit,
                "l1_radius": float(np.abs(sparse).sum(dtype=float)),
            }
            measured |= {"nuclear_radius": slices.nuclear_norm} if slices.nuclear_norm else {}
            measured |= {"l1_weight": last_cap * likelihood.deviation} if math.isfinite(last_cap) else {}
            return Parts(low_rank, sparse, misfit=descent.misfit(low_rank, sparse), measured=measured)

        for iteration in range(self.max_iterations):
            slopes = descent.measure()
            if ball and iteration:
                cap = ball.cap(descent.ahead, slopes, calibrate=iteration % 6 == 4)
            change = descent.advance(project, cap)
            values = slices.leading_values / (threshold or unit)
            yield Step(parts, change, slices.complete and iteration > 1, singular_values=values, rank=slices.rank)
