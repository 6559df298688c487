"""One level of parallelism: threads over serial kernels, with BLAS held to one thread.

Work is cut into pieces whose sizes do not depend on the number of threads, so neither do the results.
"""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numba
from numba.core.event import Listener, register
from threadpoolctl import ThreadpoolController

from napari_qtrpca.errors import Cancelled

T = TypeVar("T")
R = TypeVar("R")
Kernel = Callable[..., Any]
Scalar = Any
"""A number in a kernel, where numba and not Python decides its width."""

BLOCK = 1 << 17
_FAST = {"contract", "reassoc", "nsz", "arcp", "afn"}  # NaN and infinity keep their meaning


def kernel(function: Kernel) -> Kernel:
    """Compile a serial kernel that frees the GIL, and cache it on disk."""
    return numba.njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")(function)


def inlined(function: Kernel) -> Kernel:
    """Compile a small helper of kernels."""
    return numba.njit(forceinline=True, fastmath=_FAST, error_model="numpy")(function)


class _Compilations(Listener):
    active = 0

    def on_start(self, event: object) -> None:
        self.active += 1

    def on_end(self, event: object) -> None:
        self.active -= 1


compilations = _Compilations()
"""`compilations.active` is above 0 while numba compiles, which it does once on each computer."""
register("numba:compile", compilations)


class _Share(threading.local):
    threads = 1
    cancel: threading.Event | None = None


class _SerialBlas:
    """BLAS's thread count is global, so the first run to start limits it and the last to end restores it."""

    def __init__(self) -> None:
        self.lock, self.users, self.limits = threading.Lock(), 0, ExitStack()

    @functools.cached_property
    def controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limits.enter_context(self.controller.limit(limits=1, user_api="blas"))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limits.close()


_share, _serial_blas = _Share(), _SerialBlas()
_helpers = ThreadPoolExecutor(256, thread_name_prefix="qtrpca")


@contextmanager
def using_threads(count: int, cancel: threading.Event | None = None) -> Iterator[None]:
    """Let `parallel_map` use `count` threads, and raise `Cancelled` once `cancel` is set."""
    before = _share.threads, _share.cancel
    _share.threads, _share.cancel = count, cancel
    try:
        with _serial_blas:
            yield
    finally:
        _share.threads, _share.cancel = before


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """``[function(item) for item in items]`` on this thread's share of the cores."""
    queue = list(enumerate(items))
    results: list[Any] = [None] * len(queue)
    pending, cancel, count = iter(queue), _share.cancel, min(_share.threads, len(queue))

    def drain() -> None:
        before = _share.threads, _share.cancel
        _share.threads, _share.cancel = 1 if count > 1 else _share.threads, cancel
        try:
            for index, item in pending:
                if cancel and cancel.is_set():
                    raise Cancelled
                results[index] = function(item)
        finally:
            _share.threads, _share.cancel = before

    helpers = [_helpers.submit(drain) for _ in range(count - 1)]
    try:
        drain()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
    return results


def over_range(function: Callable[..., R], size: int, block: int, *arguments: Any) -> list[R]:
    """Call ``function(start, stop, *arguments)`` on blocks of ``range(size)``."""
    return parallel_map(lambda part: function(part.start, part.stop, *arguments), spans(size, block))


def spans(size: int, block: int = BLOCK) -> list[slice]:
    """Cut ``range(size)`` into near-equal slices of at most `block`."""
    count = max(-(-size // max(block, 1)), 1)
    return [slice(size * i // count, size * (i + 1) // count) for i in range(count)]


def blockwise(function: Callable[..., R], arrays: Iterable[Any], *constants: Any) -> list[R]:
    """Call ``function(*blocks, *constants)`` on matching flat blocks of contiguous arrays."""
    flat = [array.reshape(-1) for array in arrays]
    return parallel_map(lambda part: function(*(a[part] for a in flat), *constants), spans(flat[0].size))
