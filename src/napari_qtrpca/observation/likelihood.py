"""The convex negative log-likelihood F of Wang et al. (2023), Eq. (16), tabulated.

Given the low-rank part, the best sparse part has a closed form at each entry: under an l1 penalty
it caps the size of F's slope, and under an l0 limit it removes the worst entries. The solvers
therefore iterate on the low-rank part alone.
"""

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from napari_qtrpca.observation import levels
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.compilation import Kernel, Scalar, inlined, kernel
from napari_qtrpca.runtime.threads import BLOCK, over_range, spans

POINTS_PER_DEVIATION = 16
REACH = 10  # deviations past the outer boundaries; beyond it the slope is a straight line
QUIETEST = 2e-5  # float32 transforms round about as much
MOST_TABLE_ENTRIES = 1 << 21


class Table(NamedTuple):
    """The cost and its slope for each pattern, on an even grid."""

    cost: NDArray
    slope: NDArray
    origin: np.float32
    density: np.float32


class Entries(NamedTuple):
    """Rows of terms whose costs add up. Unquantized terms look up ``(x - centre) * sharpness``."""

    patterns: NDArray
    centres: NDArray | None
    sharpness: NDArray | None


@inlined
def _place(table: Table, x: float) -> tuple[Scalar, Scalar]:
    position = (x - table.origin) * table.density
    cell = np.uint32(min(max(position, np.float32(0)), np.float32(table.slope.shape[1] - 2)))
    return cell, position - np.float32(cell)


@inlined
def _term_slope(table: Table, pattern: int, x: float) -> float:
    cell, along = _place(table, x)
    left = table.slope[pattern, cell]
    return left + along * (table.slope[pattern, cell + np.uint32(1)] - left)


@inlined
def _slope(table: Table, patterns: NDArray, centres: NDArray, sharpness: NDArray, i: int, x: float) -> Scalar:
    total = np.float32(0)
    for row in range(len(patterns)):
        if centres is None:
            total += _term_slope(table, patterns[row, i], x)
        else:
            total += sharpness[i] * _term_slope(table, patterns[row, i], (x - centres[row, i]) * sharpness[i])
    return total


@kernel
def _slopes(
    start: int, stop: int, table: Table, patterns: NDArray, centres: NDArray, sharpness: NDArray,
    x: NDArray, out: NDArray,
) -> None:  # fmt: skip
    for i in range(np.uint64(start), np.uint64(stop)):
        out[i] = _slope(table, patterns, centres, sharpness, i, x[i])


@kernel
def _costs(
    start: int, stop: int, table: Table, patterns: NDArray, centres: NDArray, sharpness: NDArray,
    x: NDArray, out: NDArray,
) -> None:  # fmt: skip
    for i in range(np.uint64(start), np.uint64(stop)):
        total = np.float32(0)
        for row in range(len(patterns)):
            at, pattern = (
                x[i] if centres is None else (x[i] - centres[row, i]) * sharpness[i],
                patterns[row, i],
            )
            cell, along = _place(table, at)
            mean_slope = np.float32(0.5) * (table.slope[pattern, cell] + _term_slope(table, pattern, at))
            total += table.cost[pattern, cell] + mean_slope * along / table.density
        out[i] = total


@kernel
def _shifts(
    start: int, stop: int, table: Table, patterns: NDArray, centres: NDArray, sharpness: NDArray,
    x: NDArray, out: NDArray, cap: Scalar, reach: Scalar,
) -> None:  # fmt: skip
    """The least shift of x, if any, that brings the size of the slope down to `cap`."""
    for i in range(np.uint64(start), np.uint64(stop)):
        slope = _slope(table, patterns, centres, sharpness, i, x[i])
        out[i] = 0
        if abs(slope) <= cap:
            continue
        sign = np.float32(1 if slope < 0 else -1)
        near, far, near_excess, far_excess = np.float32(0) * reach, reach, abs(slope) - cap, np.float32(0) * reach
        for _ in range(40):
            far_excess = -sign * _slope(table, patterns, centres, sharpness, i, x[i] + sign * far) - cap
            if far_excess <= 0:
                break
            near, near_excess, far = far, far_excess, far * np.float32(2)
        for _ in range(40):
            middle = np.float32(0.5) * (near + far)
            if far - near < np.float32(0.2) * reach:
                break
            excess = -sign * _slope(table, patterns, centres, sharpness, i, x[i] + sign * middle) - cap
            if excess > 0:
                near, near_excess = middle, excess
            else:
                far, far_excess = middle, excess
        out[i] = sign * (near + (far - near) * near_excess / max(near_excess - far_excess, np.float32(1e-30)))


def _tabulate(cost: NDArray, grid: NDArray) -> Table:
    step = grid[1] - grid[0]
    slope = np.maximum.accumulate(np.gradient(cost, step, axis=1, edge_order=2), axis=1)
    return Table(cost.astype(np.float32), slope.astype(np.float32), np.float32(grid[0]), np.float32(1 / step))


class Likelihood:
    """F for one tile. Arrays that go in and come out are float32, contiguous and of the tile's shape.

    Attributes
    ----------
    start : ndarray
        The data as values, with gaps filled by their plane's mean.
    curvature : float
        The largest second derivative of F at any entry.
    """

    def __init__(self, table: Table, entries: Entries, start: NDArray) -> None:
        self.table, self.entries, self.start = table, entries, start
        sharpest = 1 if entries.sharpness is None else float(entries.sharpness.max()) ** 2
        bend = float(np.diff(table.slope, axis=1).max() * table.density)
        self.curvature = len(entries.patterns) * sharpest * bend
        self.deviation = self.curvature**-0.5

    @classmethod
    def of(cls, observed: Observed) -> Self:
        start = np.array(observed.mean, np.float32, copy=None if observed.valid is None else True)
        if (known := observed.known) is not None:
            count = np.maximum(known.sum(axis=(-2, -1), keepdims=True), 1)
            np.copyto(start, start.sum(axis=(-2, -1), keepdims=True) / count, where=~known, casting="same_kind")
        return cls(*(_of_levels(observed) if observed.quantizer else _of_values(observed, start)), start)

    def _run(self, function: Kernel, x: NDArray, out: NDArray | None, *constants: object) -> NDArray:
        out = np.empty_like(x) if out is None else out
        arguments = (self.table, *self.entries, x.reshape(-1), out.reshape(-1), *constants)
        over_range(function, x.size, BLOCK, *arguments)
        return out

    def costs(self, x: NDArray, out: NDArray | None = None) -> NDArray:
        """The negative log-likelihood of each entry."""
        return self._run(_costs, x, out)

    def slopes(self, x: NDArray, out: NDArray | None = None) -> NDArray:
        """The gradient of F."""
        return self._run(_slopes, x, out)

    def shifts(self, x: NDArray, cap: float) -> NDArray:
        """The minimizer c of ``F(x + c) + cap * sum(abs(c))``."""
        return self._run(_shifts, x, None, np.float32(cap), np.float32(self.deviation))

    def at(self, picks: NDArray) -> Self:
        """The likelihood of the entries with these flat indices."""
        part = copy.copy(self)
        part.entries = Entries._make(None if a is None else np.take(a, picks, axis=-1) for a in self.entries)
        part.start = self.start.reshape(-1)[picks]
        return part


def _of_levels(observed: Observed) -> tuple[Table, Entries]:
    quantizer, noise, repeats = observed.quantizer, observed.noise, len(observed.data)
    assert quantizer
    assert noise
    size = levels.group_size(quantizer.levels, repeats)
    counts, grown = levels.multisets(quantizer.levels, size)
    groups = [range(repeats)[part] for part in spans(repeats, size)]
    patterns = np.stack([levels.encode(observed, group, grown).reshape(-1) for group in groups])

    law = noise.variance()
    [gain], [offset] = law.gain, law.offset
    deviation = law.deviation_at_light(max(quantizer.boundaries[-1] - offset, gain))
    low, high = quantizer.boundaries[0] - REACH * deviation, quantizer.boundaries[-1] + REACH * deviation
    if gain:
        # A photon's cost has no bounded curvature at zero light, so the table starts just above it.
        low = offset + gain / 10
    points = int(np.clip((high - low) / deviation * POINTS_PER_DEVIATION, 512, MOST_TABLE_ENTRIES // len(counts)))
    grid = np.linspace(low, high, points)
    table = _tabulate(-counts @ levels.log_chances(quantizer.boundaries, noise, grid), grid)
    if gain:
        table.slope[1:, 0] = table.slope[1:, 1] - np.diff(table.slope[1:, :2]).max()
    return table, Entries(patterns, None, None)


def _of_values(observed: Observed, start: NDArray) -> tuple[Table, Entries]:
    noise = observed.noise
    assert noise
    grid = np.linspace(-2 * REACH, 2 * REACH, 4 * REACH * POINTS_PER_DEVIATION + 1)
    # The patterns: a gap, a value, and values clipped below and above.
    costs = [0 * grid, -noise.log_density(grid), -noise.log_cdf(-grid), -noise.log_cdf(grid)]
    data = observed.data.reshape(len(observed.data), -1)
    patterns = np.ones(data.shape, np.uint16)
    patterns[data == observed.limits[0]], patterns[data == observed.limits[1]] = 2, 3
    if observed.valid is not None:
        patterns *= observed.valid.reshape(data.shape)

    terms = observed.variance()
    light = uniform_filter(start.reshape(observed.planes), (1, 5, 5)) if terms.follows_light else start
    variance = terms.at(light, least_light=terms.gain / 10)
    # The quietest entry sets the step size, so none may be far quieter than the typical one.
    variance = np.maximum(variance, max(float(np.median(variance)) / 9, QUIETEST**2)) / np.float32(
        noise.variance_of_unit_scale
    )
    sharpness = np.broadcast_to(variance**-0.5, observed.planes).flatten()
    return _tabulate(np.array(costs), grid), Entries(patterns, data.astype(np.float32, copy=False), sharpness)
