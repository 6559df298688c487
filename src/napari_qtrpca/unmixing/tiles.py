"""Fitting a whole stack, a tile at a time."""

import math
import shutil
import tempfile
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.source import Region
from napari_qtrpca.errors import InputError
from napari_qtrpca.runtime.threads import parallel_map, spans
from napari_qtrpca.unmixing.mixture import Mixture, pixels_of
from napari_qtrpca.unmixing.model import RUN, Leftover, Model
from napari_qtrpca.unmixing.nnls import GROUP

BATCH_ENTRIES = 1 << 16  # the few arrays of a batch stay in a core's own cache
MOST_IN_MEMORY = 1 << 28


class Fitted(NamedTuple):
    """The amounts (dyes, T, Z, Y, X), the misfit (T, Z, Y, X), and the number of recorded pixels that got none."""

    amounts: NDArray
    misfit: NDArray
    leftover: Leftover
    unsolved: int


def _allocated(shape: tuple[int, ...], dtype: np.dtype) -> NDArray:
    """In memory or, if it is large, in a temporary file that goes with it."""
    size = math.prod(shape) * dtype.itemsize
    if size <= MOST_IN_MEMORY:
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"The maps need {size / 1e9:,.1f} GB, which {folder} lacks. Set TMPDIR to a larger disk.")
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def _summed(leftovers: list[Leftover]) -> Leftover:
    return Leftover(*(np.sum(field, axis=0) for field in zip(*leftovers, strict=True)))


def fit_tiles(mixture: Mixture, model: Model, threads: int, advance: Callable[[float], object]) -> Fitted:
    """Fit every pixel on the threads of `parallel_map`. `advance` is told the share that is done, from any of them."""
    maps = _allocated((len(model.spectra) + 1, *mixture.pixel_shape), mixture.source.result_dtype)
    regions, lock, done = mixture.tiles(), threading.Lock(), 0

    def fit_tile(region: Region) -> tuple[Leftover, int]:
        nonlocal done
        pixels = mixture.read(region)
        values, recorded, usable = (array.reshape(len(array), -1) for array in pixels)
        found = np.empty((len(maps), values.shape[1]), maps.dtype)

        def fit_batch(part: slice) -> None:
            found[:-1, part], found[-1, part] = model.fit(values[:, part], usable[:, part])

        batch = max(BATCH_ENTRIES // len(values), GROUP)
        parallel_map(fit_batch, spans(values.shape[1], batch))
        leftovers = parallel_map(
            lambda part: model.leftover(values[:, part], usable[:, part]), spans(values.shape[1], RUN * batch)
        )
        maps[(slice(None), *pixels_of(region))] = found.reshape(-1, *pixels.values.shape[1:])
        with lock:
            done += 1
            advance(done / len(regions))
        return _summed(leftovers), int(recorded[:, np.isnan(found).any(axis=0)].any(axis=0).sum())

    # A few tiles take turns, so that each can spread its batches over all threads.
    tiles = parallel_map(fit_tile, regions) if len(regions) >= 2 * threads else list(map(fit_tile, regions))
    return Fitted(maps[:-1], maps[-1], _summed([leftover for leftover, _ in tiles]), sum(count for _, count in tiles))
