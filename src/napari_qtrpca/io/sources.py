"""Arrays that are only a path until they are read, so that they travel to other processes."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError, SeveralArrays
from napari_qtrpca.stack import window


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a format's library raises on a damaged file as one line that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"Could not read {path}: {reason.rstrip('.')}.") from error


def choose(path: Path, shapes: Mapping[str, tuple[int, ...]], variable: str | None) -> str:
    """The array that `variable` names, or else the file's only cube, or else its only image."""
    if variable is None:
        ranks = {name: min(sum(size > 1 for size in shape), 3) for name, shape in shapes.items()}
        shapes = {name: shapes[name] for name, rank in ranks.items() if rank == max(*ranks.values(), 2)}
        if len(shapes) == 1:
            return next(iter(shapes))
    elif (name := str(variable).strip("/")) in shapes:
        return name
    if not shapes:
        raise InputError(f"{path} holds no image or cube of numbers.")
    listed = ", ".join(f"{name!r} {shape}" for name, shape in list(shapes.items())[:30])
    problem = "holds several arrays" if variable is None else f"has no array {variable!r}"
    raise SeveralArrays(f"{path} {problem}. Choose with variable= one of: {listed}.", list(shapes))


@dataclass(frozen=True)
class RawFile:
    """An uncompressed array in a file. Axis i of the array is axis ``order[i]`` of the `stored` shape."""

    path: Path
    offset: int
    stored: tuple[int, ...]
    dtype: np.dtype
    order: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored[axis] for axis in self.order) if self.order else self.stored

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.stored) * self.dtype.itemsize

    def checked(self, slack: float = math.inf) -> "RawFile":
        """Refuse a file that is too short, or longer by `slack` bytes or more."""
        if not 0 <= (size := self.path.stat().st_size) - self.end < slack:
            raise InputError(
                f"{self.path} has {size} bytes, but its header describes {self.end}. "
                "It is cut short, or the header is wrong."
            )
        return self

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        with reading(self.path):
            mapped = np.memmap(self.path, self.dtype, "r", self.offset, self.stored)
            return np.array(mapped.transpose(self.order or range(mapped.ndim))[region], order="C", subok=False)

    def __setitem__(self, region: tuple[slice, ...], block: NDArray) -> None:
        """Plain writes, because a mapped page cannot report a full disk or be shared between machines."""
        block = np.ascontiguousarray(block, self.dtype)
        cut = max((axis for axis, size in enumerate(self.stored) if block.shape[axis] < size), default=0)
        corner = np.array([part.start or 0 for part in region])
        with self.path.open("r+b") as file:
            for index in np.ndindex(block.shape[:cut]):
                start = corner + np.pad(np.array(index, int), (0, block.ndim - cut))
                file.seek(self.offset + int(np.ravel_multi_index(start, self.stored)) * self.dtype.itemsize)
                file.write(block[index].data)


class Reopened:
    """The array that ``opener(path, *arguments)`` gives, opened on first use in each process."""

    def __init__(
        self, opener: Callable[..., Any], path: Path, *arguments: Any, shape: tuple[int, ...], dtype: Any
    ) -> None:
        self.opener, self.path, self.arguments = opener, path, arguments
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self._lock, self._array = threading.Lock(), None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock(), _array=None)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        with reading(self.path), self._lock:
            if self._array is None:
                self._array = self.opener(self.path, *self.arguments)
            return window(self._array, region)


@dataclass(frozen=True)
class Transposed:
    """An array with its axes reversed."""

    source: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape[::-1])

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.source.dtype)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        return self.source[region[::-1]].T


@dataclass(frozen=True)
class Planes:
    """An array that is read one image at a time, by ``plane(index, rows, columns)``."""

    plane: Callable[[tuple[int, ...], slice, slice], NDArray]
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        *outer, rows, columns = (range(size)[part] for size, part in zip(self.shape, region, strict=True))
        block = np.empty([*map(len, outer), len(rows), len(columns)], self.dtype)
        for place in np.ndindex(block.shape[:-2]):
            index = tuple(picks[at] for picks, at in zip(outer, place, strict=True))
            block[place] = self.plane(index, slice(rows.start, rows.stop), slice(columns.start, columns.stop))
        return block
