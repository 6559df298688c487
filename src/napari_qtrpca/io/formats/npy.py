"""NumPy's own format. Nothing is ever unpickled."""

from pathlib import Path

import numpy as np

from napari_qtrpca.io.sources import RawFile, fill
from napari_qtrpca.stack import Stack


def _raw(path: Path, mapped: np.memmap) -> RawFile:
    if mapped.flags.c_contiguous:
        return RawFile(path, mapped.offset, mapped.shape, mapped.dtype)
    return RawFile(path, mapped.offset, mapped.shape[::-1], mapped.dtype, tuple(range(mapped.ndim))[::-1])


def read(path: Path, variable: str | None = None) -> Stack:
    source = _raw(path, np.lib.format.open_memmap(path, "r"))
    return Stack(source, "?" * len(source.shape))


def write(path: Path, stack: Stack) -> None:
    target = _raw(path, np.lib.format.open_memmap(path, "w+", stack.dtype, stack.shape))
    fill(target, stack)
