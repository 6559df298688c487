"""`recover` and `iterate`."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm.auto import tqdm

from napari_qtrpca.engine import run
from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.recovery import Recovery, Update
from napari_qtrpca.engine.schedule import default_threads
from napari_qtrpca.engine.source import Source
from napari_qtrpca.engine.stores import PARTS, MemoryStore
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import as_stack
from napari_qtrpca.observation import Noise, Quantizer
from napari_qtrpca.results import Results
from napari_qtrpca.runtime.threads import using_threads
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers import Method

Updates = Generator[Update, None, None]


def plan_for(data: Any, settings: Settings, mask: Any = None) -> Plan:
    """Check a run without reading its data."""
    return Plan.checked(Source.checked(as_stack(data, settings.variable).named(settings.axes), mask), settings)


def estimate(plan: Plan, cancel: threading.Event | None = None) -> Plan:
    """Settle all that is global to a run, and solve nothing."""
    with using_threads(default_threads(), cancel):
        return plan.estimated()


def iterate(
    data: Any,
    method: Method | None = None,
    *,
    axes: str | None = None,
    quantizer: Quantizer | Literal[False] | None = None,
    noise: Noise | None = None,
    mask: Any = None,
    tile: int | Literal["whole"] | None = None,
    out: str | PathLike[str] | None = None,
    progress: bool = False,
    threads: int | None = None,
    overwrite: bool = False,
    cancel: threading.Event | None = None,
) -> Updates:
    """`recover`, step by step. Close the generator, or set `cancel`, to stop the run.

    Yields
    ------
    recovery : Recovery
        The same object each time, whose arrays get better in place. Its report says how far the run is.
    region : tuple of slice or None
        The part of the arrays that changed.
    """
    plan = plan_for(data, Settings(method, axes, quantizer, noise, tile), mask)
    return with_bar(start(plan, out, overwrite, threads=threads, live=True, cancel=cancel), progress)


def recover(
    data: Any,
    method: Method | None = None,
    *,
    axes: str | None = None,
    quantizer: Quantizer | Literal[False] | None = None,
    noise: Noise | None = None,
    mask: Any = None,
    tile: int | Literal["whole"] | None = None,
    out: str | PathLike[str] | None = None,
    progress: bool = False,
    threads: int | None = None,
    overwrite: bool = False,
) -> Recovery:
    """Split a stack into its clean low-rank part and its sparse outliers.

    Parameters
    ----------
    data : array, Stack, path or napari image layer
        NumPy, masked, dask, zarr and xarray arrays all work. It is never changed.
    method : Method, optional
        `Auto()` by default.
    axes : str, optional
        A letter for each dimension: R (repeats), T, Z, C, Y, X. By default the file's own, or a guess.
    quantizer : Quantizer or False, optional
        By default it is inferred from data with few distinct values. `False` says that there is none.
    noise : Gaussian, Logistic or Poisson, optional
        What is left open is estimated.
    mask : array of bool, optional
        True where an entry is invalid. NaN, infinities, no-data values and bad bands join it.
    tile : int or "whole", optional
        The side of a spatial tile in pixels.
    out : path, optional
        A folder to stream the results to. They come back memory-mapped, and an interrupted run resumes.
    progress : bool
        Show a progress bar.
    threads : int, optional
        All cores by default. The result does not depend on it.
    overwrite : bool
        Replace the results of a different run in `out`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> clean = np.linspace(1, 2, 16)[:, None, None] * np.add.outer(np.hanning(32), np.hanning(40))
    >>> noisy = clean + rng.normal(0, 0.1, clean.shape)
    >>> noisy[3, 10, 20] += 9
    >>> result = recover(noisy)
    >>> bool(np.std(result.low_rank - clean) < 0.02), round(result.sparse[3, 10, 20])
    (True, 9)
    """
    plan = plan_for(data, Settings(method, axes, quantizer, noise, tile), mask)
    return last(with_bar(start(plan, out, overwrite, threads=threads), progress))


def last(updates: Iterable[Update]) -> Recovery:
    return deque(updates, maxlen=1)[0].recovery


def with_bar(updates: Updates, shown: bool | None, label: str = "") -> Updates:
    """Pass the updates on, with a progress bar if `shown`. `None` shows one only on a terminal."""
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    hidden = None if shown is None else not shown
    with (
        closing(updates),
        tqdm(total=1.0, desc=label, bar_format=layout, disable=hidden, leave=False, smoothing=0) as bar,
    ):
        for update in updates:
            bar.update(update.recovery.report.progress - bar.n)
            yield update


def start(plan: Plan, out: str | PathLike[str] | None, overwrite: bool = False, **how: Any) -> Updates:
    """The updates of a run whose results are arrays: in memory, or mapped from `.npy` files in `out`."""
    if (threads := how.get("threads")) is not None and not (isinstance(threads, int) and threads > 0):
        raise InputError(f"threads must be a whole number above 0, not {threads!r}.")
    if out is None:
        return run.updates(plan, lambda: MemoryStore(plan), **how)
    files = Results(plan, {name: Path(out) / f"{name}.npy" for name in PARTS}, Path(out) / "report.json", overwrite)

    def mapped(update: Update) -> Update:
        if update.recovery.report.finished:
            for name, path in files.paths.items():
                setattr(update.recovery, name, np.load(path, mmap_mode="r"))
        return update

    def updates() -> Updates:
        if report := files.finished:
            whole = tuple(slice(0, size) for size in plan.source.result_shape)
            yield mapped(Update(Recovery(None, None, None, report, estimate(plan)), whole))
            return
        with closing(files.updates(**how)) as steps:
            yield from map(mapped, steps)

    return updates()
