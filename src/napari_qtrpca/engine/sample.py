"""A sample spread over the stack, from which all that is global is estimated."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter

from napari_qtrpca.engine.source import RESULT_AXES, Source
from napari_qtrpca.engine.tiles import Grid, run_lengths
from napari_qtrpca.errors import InputError
from napari_qtrpca.runtime.threads import parallel_map, spans

SAMPLE_ENTRIES = 1 << 19
SAMPLE_DEPTH = 256
SAMPLE_RUNS = 4
SCANNED_PIXELS = 1 << 22
STRIDE = 4


def _runs(size: int, wanted: int, most: int = SAMPLE_RUNS) -> list[slice]:
    """A few runs of indices, about `wanted` in all, spread evenly."""
    if size <= wanted:
        return [slice(0, size)]
    count = min(most, max(wanted // 16, 1))
    length = wanted // count // 2 * 2
    starts = ((2 * run + 1) * size // (2 * count) - length // 2 for run in range(count))
    return [slice(start, start + length) for start in starts]


def _including(runs: list[slice], place: int, size: int) -> list[slice]:
    """The runs, with the nearest one moved onto `place`."""
    nearest = min(runs, key=lambda run: abs(run.start + run.stop - 2 * place))
    length = nearest.stop - nearest.start
    start = min(max(place - length // 2, 0), size - length)
    return [slice(start, start + length) if run is nearest else run for run in runs]


def _most_conspicuous(source: Source, planes: tuple[slice, ...]) -> tuple[int, int]:
    """Where a few planes stand furthest from their median. An even lattice can miss the only object in a field."""
    sizes = source.stack.sizes
    strips = _runs(sizes["Y"], max(SCANNED_PIXELS // sizes["X"], 16), most=32)
    places = [np.unique(np.linspace(part.start, part.stop - 1, 5).astype(int)[1:4]) for part in planes]
    picked = {tuple(int(along[min(n, len(along) - 1)]) for along in places) for n in range(3)}
    rows = np.concatenate([np.r_[strip][::STRIDE] for strip in strips])
    salience = np.zeros((len(rows), -(-sizes["X"] // STRIDE)))
    for plane in sorted(picked):
        regions = [(*(slice(at, at + 1) for at in plane), strip, slice(0, sizes["X"])) for strip in strips]
        coarse = []
        for values, valid in parallel_map(source.read, regions):
            thinned = (0, 0, 0, 0, slice(None, None, STRIDE), slice(None, None, STRIDE))
            coarse.append(np.where(True if valid is None else valid[thinned], values[thinned].astype(float), np.nan))
        if np.isfinite(image := np.concatenate(coarse)).any():
            # The least of each 2 x 2 is blind to spikes.
            salience += minimum_filter(np.nan_to_num(np.abs(image / 4 - np.nanmedian(image) / 4)), 2)
    row, column = np.unravel_index(np.argmax(salience), salience.shape)
    return int(rows[row]), int(column) * STRIDE


def draw_sample(source: Source, tubes: str) -> tuple[NDArray, NDArray | None]:
    """The crossings of a few runs of rows and columns, which keep both the patches and the tubal rank."""
    sizes = source.stack.sizes
    lengths = run_lengths(sizes, tubes + "C", SAMPLE_DEPTH)
    planes = tuple(slice((sizes[axis] - lengths[axis]) // 2, (sizes[axis] + lengths[axis]) // 2) for axis in "TZC")
    pixels = int(np.clip(SAMPLE_ENTRIES // math.prod(lengths.values()), 32**2, 320**2))
    side = math.isqrt(pixels)
    rows = _runs(sizes["Y"], max(side, pixels // sizes["X"]))
    columns = _runs(sizes["X"], max(side, pixels // sizes["Y"]))

    if len(rows) * len(columns) > 1:
        row, column = _most_conspicuous(source, planes)
        rows, columns = _including(rows, row, sizes["Y"]), _including(columns, column, sizes["X"])

    def read_rows(part: slice) -> list[tuple[NDArray, NDArray | None]]:
        return [source.read((*planes, part, column)) for column in columns]

    blocks = parallel_map(read_rows, rows)
    values = np.block([[values for values, _ in row] for row in blocks])
    valid = np.block(
        [[np.ones(values.shape, bool) if valid is None else valid for values, valid in row] for row in blocks]
    )
    if valid.mean() < 0.1 or np.ptp(values[valid].astype(float)) == 0:
        values, valid = _richest(source, lengths, side, values, valid)
    return values, None if valid.all() else valid


def _richest(
    source: Source, lengths: dict[str, int], side: int, values: NDArray, valid: NDArray
) -> tuple[NDArray, NDArray]:
    """Search the stack for a window with more to learn from, for a sample that fell on no-data or a blank."""

    def worth(values: NDArray, valid: NDArray) -> float:
        present = values[valid]
        return valid.mean() * (1 if present.size and present.min() < present.max() else 1e-9)

    steps = lengths | {"Y": 2 * side, "X": 2 * side}
    grid = Grid(tuple(tuple(spans(source.stack.sizes[axis], steps[axis])) for axis in RESULT_AXES), 0, 2 * side)
    places, best = list(grid), worth(values, valid)
    for tried, place in enumerate(np.random.default_rng(0).permutation(len(places))):
        if best > 0.1 or (best and tried >= 64):
            break
        [(found, known)] = parallel_map(source.read, [grid.core(places[place])])
        known = np.ones(found.shape, bool) if known is None else known
        if (merit := worth(found, known)) > best:
            values, valid, best = found, known, merit
    if not best:
        raise InputError("There is no valid data: every entry is masked, not finite, or the no-data value.")
    return values, valid
