"""Compiling kernels with numba, and keeping them on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.event import Listener, register

Kernel = Callable[..., Any]
Scalar = Any
"""A number or a vector in a kernel, where numba and not Python decides its type."""

_FAST_MATH = {"contract", "reassoc", "nsz", "arcp", "afn"}  # NaN and infinity keep their meaning
_FOUNDATIONS = Path(__file__), Path(__file__).with_name("vectors.py")
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _FOUNDATIONS)).hexdigest()[:8]


def kernel(function: Kernel) -> Kernel:
    """Compile a serial kernel that frees the GIL, and cache it on disk if any folder can be written."""
    # numba watches only a kernel's own file, but names the cache after the kernel.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # the install and the home folder are both read-only
        compiled.enable_caching()
    return compiled


def inlined(function: Kernel) -> Kernel:
    """Compile a small helper of the kernels in its own file."""
    return numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")(function)


class _Compilations(Listener):
    active = 0

    def on_start(self, event: object) -> None:
        self.active += 1

    def on_end(self, event: object) -> None:
        self.active -= 1


compilations = _Compilations()
"""`compilations.active` is above 0 while numba compiles, which it does once on each computer."""
register("numba:compile", compilations)
