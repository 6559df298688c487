"""Exact splitting, X = L + S, by the alternating direction method of multipliers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import over_range, parallel_map
from napari_qtrpca.tensor.slices import FourierSlices

CACHED = 1 << 15  # entries of a block that stays in the cache
FAST_GROWTH, SLOW_GROWTH = 1.5, 1.1
SETTLED = 0.03  # the dual residual, as a share of the dual, under which fast growth still finds the optimum


@kernel
def _update(
    start: int, stop: int, data: NDArray, known: NDArray, copies: NDArray, duals: NDArray, sparse: NDArray,
    threshold: float,
) -> tuple[float, float, float]:  # fmt: skip
    """Shrink the sparse part and step the scaled duals. Returns the squared gap, move and dual."""
    gap = moved = dual = 0.0
    data, sparse, count = data[start:stop], sparse[start:stop], len(copies)
    pull = data.copy()
    for copy in range(count):
        low, scaled = copies[copy, start:stop], duals[copy, start:stop]
        for i in range(len(pull)):
            pull[i] -= (low[i] + scaled[i]) / count
    for i in range(len(pull)):
        # In a gap the sparse part is free, so it takes up whatever the low-rank part leaves.
        reach = threshold if known is None else threshold * known[np.uint64(start + i)]
        new = pull[i] - min(max(pull[i], -reach), reach)
        moved += (new - sparse[i]) ** 2
        sparse[i] = new
    for copy in range(count):
        low, scaled = copies[copy, start:stop], duals[copy, start:stop]
        for i in range(len(pull)):
            miss = low[i] + sparse[i] - data[i]
            scaled[i] += miss
            gap += miss * miss
            dual += scaled[i] ** 2
    return gap, moved * count, dual


@kernel
def _aim(
    start: int, stop: int, data: NDArray, copies: NDArray, duals: NDArray, sparse: NDArray, rescale: float
) -> None:
    for copy in range(len(copies)):
        for i in range(np.uint64(start), np.uint64(stop)):
            duals[copy, i] *= rescale
            copies[copy, i] = data[i] - sparse[i] - duals[copy, i]


class State(NamedTuple):
    """`copies` holds one low-rank part for each norm. They agree in the limit."""

    copies: NDArray
    sparse: NDArray
    residual: float
    threshold: float


def split_exactly(
    data: NDArray, known: NDArray | None, norms: Sequence[FourierSlices], weights: Sequence[float]
) -> Iterator[State]:
    """Minimize ``sum(weight * norm(L)) + sum(abs(S))`` with ``L + S = data`` wherever that is known.

    The penalty grows fast while the dual residual is small, and slowly while the split still moves.
    """
    flat, mask = data.reshape(-1), None if known is None else known.reshape(-1)
    copies = np.tile(flat, (len(norms), 1))
    duals, sparse, number = np.zeros_like(copies), np.zeros_like(flat), data.dtype.type
    size = float(np.linalg.norm(flat.astype(float))) or 1.0
    floor, penalty = 30 * float(np.finfo(data.dtype).eps), 0.0
    while True:
        parallel_map(lambda pair: pair[0].decompose(pair[1]), zip(norms, copies, strict=True))
        # The first step shrinks nearly everything away.
        tops = (float(norm.spectrum()[0].max()) or 1 for norm in norms)
        penalty = penalty or 1.25 * min(weight / top for weight, top in zip(weights, tops, strict=True))
        for norm, weight, copy in zip(norms, weights, copies, strict=True):
            norm.shrunk(weight / penalty, copy)
        threshold = number(1 / (penalty * len(norms)))
        sums = over_range(_update, flat.size, CACHED, flat, mask, copies, duals, sparse, threshold)
        gap, moved, dual = np.sqrt(np.sum(sums, axis=0))
        residual = max(gap, moved) / size
        yield State(copies, sparse, residual if residual > floor else 0.0, weights[0] / penalty)
        growth = FAST_GROWTH if moved < SETTLED * dual and all(norm.complete for norm in norms) else SLOW_GROWTH
        growth = growth if residual > floor else 1.0
        penalty *= growth
        over_range(_aim, flat.size, CACHED, flat, copies, duals, sparse, number(1 / growth))
