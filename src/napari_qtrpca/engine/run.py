"""One run, from a checked plan to its last update."""

import hashlib
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from dask.tokenize import tokenize

from napari_qtrpca.engine import schedule, summary
from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.recovery import Recovery, Update
from napari_qtrpca.engine.sample import draw_sample
from napari_qtrpca.engine.source import RESULT_AXES
from napari_qtrpca.engine.stores import Store
from napari_qtrpca.errors import Cancelled
from napari_qtrpca.runtime.threads import using_threads
from napari_qtrpca.settings.report import Report
from napari_qtrpca.solvers.base import Stop
from napari_qtrpca.stack import as_dask


def _stamps(path: Path) -> list[tuple[str, int, int]]:
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]


def fingerprint(plan: Plan) -> str:
    """Differs when the input, the mask, the settings or this package's version does."""
    stack = plan.source.stack
    if stack.files:
        identity: object = [_stamps(path) for path in stack.files]
    else:
        # A lazy array's token names its store, not what the store holds today.
        identity = tokenize(stack.source, *draw_sample(plan.source, plan.tubes))
    known = identity, stack.axes, stack.shape, stack.nodata, stack.bad_bands, tokenize(plan.source.mask)
    return hashlib.sha256(repr((known, plan.given, version("napari-qtrpca"))).encode()).hexdigest()[:20]


def updates(
    plan: Plan,
    open_store: Callable[[], Store],
    *,
    threads: int | None = None,
    live: bool = False,
    cancel: threading.Event | None = None,
) -> Generator[Update, None, None]:
    """Estimate, solve and blend. A run that `cancel` stops ends with a report that says so."""
    started, threads, cancel = (
        time.perf_counter(),
        threads or schedule.default_threads(),
        cancel or threading.Event(),
    )
    store = open_store()
    arrays = {name: as_dask(a, plan.source.result_axes) if store.shared else a for name, a in store.arrays.items()}
    recovery = Recovery(
        arrays["low_rank"], arrays["sparse"], arrays.get("outlier_probability"), Report(given=plan.given), plan
    )

    def report(**fields: object) -> None:
        recovery.report = recovery.report.model_copy(
            update={**fields, "seconds": round(time.perf_counter() - started, 3)}
        )

    try:
        with using_threads(threads, cancel):
            plan = recovery.plan = plan.estimated()
        tiles = store.finished()
        waiting, done = [index for index in plan.grid if index not in tiles], float(len(tiles))
        report(**summary.opening(plan), progress=done / len(plan.grid))
        yield Update(recovery, None)
        if client := schedule.active_client():
            news = schedule.on_cluster(client, plan, store, waiting, cancel)
        else:
            news = schedule.on_threads(plan, store, waiting, threads, live, cancel)
        with closing(news):
            for index, tile, stored in news:
                done += tile.progress - (tiles[index].progress if index in tiles else 0)
                tiles[index], core = tile, dict(zip(RESULT_AXES, plan.grid.core(index), strict=True))
                plots = tile.model_dump(include={"rank", "singular_values", "convergence"})
                report(progress=min(done / len(plan.grid), 0.99), **plots)
                yield Update(recovery, tuple(core[axis] for axis in recovery.axes) if stored else None)
    except Cancelled:
        report(stop=Stop.CANCELLED)
        yield Update(recovery, None)
        return
    with using_threads(threads):
        store.close()
    report(**summary.closing(plan, [tiles[index] for index in plan.grid]))
    yield Update(recovery, tuple(slice(0, size) for size in plan.source.result_shape))
