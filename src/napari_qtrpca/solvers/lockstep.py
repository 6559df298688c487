"""Independent problems of one tile, advanced together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from napari_qtrpca import runtime
from napari_qtrpca.solvers.base import Method, Parts, Step

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.observation.observed import Observed


def in_lockstep(
    method: Method, problems: Sequence[Iterator[Step]], join: Callable[[list[Parts]], Parts]
) -> Iterator[Step]:
    """Advance independent problems together, each until it has converged."""
    latest: dict[int, Step] = {}
    active = list(range(len(problems)))

    def parts() -> Parts:
        return join(runtime.threads.parallel_map(lambda step: step.parts(), latest.values()))

    while True:
        latest.update(zip(active, runtime.threads.parallel_map(lambda i: next(problems[i]), active), strict=True))
        active = [i for i in active if not (latest[i].may_stop and latest[i].residual < method.tolerance)]
        richest = max(latest.values(), key=lambda each: each.rank)
        residual = max(each.residual for each in latest.values())
        yield Step(parts, residual, not active, singular_values=richest.singular_values, rank=richest.rank)


def mean_measures(solutions: Sequence[Parts]) -> dict[str, float]:
    """The weights that several problems came to, on average. Their radii do not add up to one."""
    names = {name for parts in solutions for name in parts.measured if name.endswith("weight")}
    return {name: float(np.mean([p.measured[name] for p in solutions if name in p.measured])) for name in sorted(names)}


def band_by_band(
    method: Method,
    observed: Observed,
    start: NDArray | None,
    steps: Callable[[Observed, NDArray | None], Iterator[Step]],
) -> Iterator[Step]:
    """Solve each plane as a tensor of depth 1, which is a matrix."""

    def join(planes: list[Parts]) -> Parts:
        def stacked(name: str) -> NDArray:
            return np.stack([getattr(plane, name) for plane in planes]).reshape(observed.shape)

        return Parts(
            stacked("low_rank"),
            stacked("sparse"),
            misfit=None if planes[0].misfit is None else stacked("misfit"),
            measured=mean_measures(planes),
        )

    starts = [None] * observed.planes[0] if start is None else start.reshape(-1, 1, *start.shape[-2:])
    return in_lockstep(method, [steps(observed.plane(number), each) for number, each in enumerate(starts)], join)
