"""Data with named axes, and what is known about it."""

from __future__ import annotations

import dataclasses
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from napari_qtrpca.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable

    import dask.array
    from numpy.typing import ArrayLike

AXES = "RTZCYX"
_NAMES = {
    "R": "r repeat repeats",
    "T": "t time frame frames",
    "Z": "z depth plane slice",
    "C": "c channel channels band bands wavelength energy spectral lambda",
    "Y": "y row rows line lines lat latitude",
    "X": "x column columns col sample samples lon longitude",
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}


class Sliceable(Protocol):
    """An array that is read a region at a time: NumPy, dask, zarr, or one of this package's lazy readers."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, region: tuple[slice, ...], /) -> ArrayLike: ...


def checked_axes(axes: str, shape: tuple[int, ...]) -> str:
    """`axes` in upper case, if it names each dimension once."""
    letters = str(axes).strip().upper()
    if not set(letters) <= set(AXES) or len(set(letters)) < len(letters):
        raise InputError(f"axes={axes!r} must use each of the letters R, T, Z, C, Y, X at most once.")
    if len(letters) != len(shape):
        raise InputError(f"axes={axes!r} names {len(letters)} axes, but the data has the shape {shape}.")
    return letters


def axes_from_names(names: Iterable[object]) -> str | None:
    """The letters for names such as "time" and "band", if every name is known."""
    letters = [_LETTERS.get(str(name).strip().lower(), "") for name in names]
    return "".join(letters) if all(letters) and len(set(letters)) == len(letters) else None


def assigned_axes(letters: str) -> str:
    """Our axes for a file's own letters, in which "s" is colour samples and "E" is wavelength.

    Axes that we have no name for, such as unnamed pages, take the free ones of C, T and Z.

    Examples
    --------
    >>> assigned_axes("IYX"), assigned_axes("IYXs"), assigned_axes("QQYX")
    ('CYX', 'TYXC', '????')
    """
    for spectral in "Es":
        letters = letters if "C" in letters else letters.replace(spectral, "C", 1)
    unnamed = [letter for letter in letters if letter not in AXES]
    free = [axis for axis in "CTZ" if axis not in letters]
    if len(unnamed) > min(len(free), 1):
        return "?" * len(letters)
    return letters.replace(unnamed[0], free[0]) if unnamed else letters


def guess_axes(shape: tuple[int, ...]) -> str:
    """The axes of a bare array, where its shape leaves little doubt.

    Examples
    --------
    >>> guess_axes((5, 128, 128)), guess_axes((300, 400, 3))
    ('CYX', 'YXC')
    """
    if len(shape) == 2:
        return "YX"
    if len(shape) != 3:
        raise InputError(f"Name the axes of an array of shape {shape} with axes=, using the letters R, T, Z, C, Y, X.")
    first, middle, last = shape
    if last <= 4 < min(first, middle):
        return "YXC"
    if first == middle != last or (last < first and 2 * last < middle):
        raise InputError(
            f'The bands of an array of shape {shape} could be first or last. Pass axes="CYX" or axes="YXC".'
        )
    return "CYX"


@dataclass(frozen=True, eq=False)
class Stack:
    """An array with named axes and its metadata.

    Attributes
    ----------
    source : array-like
        The raw values: anything with `shape`, `dtype` and slicing. `data` is the same as a dask array.
    axes : str
        A letter of R, T, Z, C, Y, X for each dimension, or "?" for each if the file does not say.
    wavelengths, wavelength_unit, band_names
        Of the bands along C.
    bad_bands : tuple of int
        Bands that the file marks as unusable, counted from 0.
    nodata : float or None
        The value that stands for a missing one.
    scale, position, units : dict
        By axis letter: the size of a step, the first entry's coordinate, and the unit of both.
    metadata : dict
        The format's other fields, such as map information, which its writer carries over.
    format : str
        The name of the format that it was read from.
    files, variable
        Everything that it was read from, and `variable` the array that was chosen there.
    """

    source: Any
    axes: str
    name: str = "stack"
    wavelengths: tuple[float, ...] | None = None
    wavelength_unit: str | None = None
    band_names: tuple[str, ...] | None = None
    bad_bands: tuple[int, ...] = ()
    nodata: float | None = None
    scale: dict[str, float] = field(default_factory=dict)
    position: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    format: str = ""
    files: tuple[Path, ...] = ()
    variable: str | None = None

    def __post_init__(self) -> None:
        if "?" not in self.axes:
            object.__setattr__(self, "axes", checked_axes(self.axes, self.shape))
        if self.wavelengths is not None:
            object.__setattr__(self, "wavelengths", tuple(map(float, self.wavelengths)) or None)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.source.dtype).newbyteorder("=")

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each of the six axes; 1 for those that the data lacks."""
        return dict.fromkeys(AXES, 1) | dict(zip(self.axes, self.shape, strict=True))

    @cached_property
    def data(self) -> dask.array.Array:
        return as_dask(self.source, self.axes)

    def but(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def named(self, axes: str | None = None) -> Self:
        """The stack with `axes`, else its own, else those that its shape suggests."""
        if not axes and "?" not in self.axes:
            return self
        named = self.but(axes=checked_axes(axes or guess_axes(self.shape), self.shape))
        if "?" in self.axes or named.axes.find("C") == self.axes.find("C"):
            return named
        return named.but(wavelengths=None, wavelength_unit=None, band_names=None, bad_bands=())


def window(array: Any, region: tuple[slice, ...]) -> np.ndarray:
    """Read a region of any array into memory, in the machine's byte order. Masks are kept."""
    part = array[region]
    if hasattr(part, "dask"):
        # The caller is itself one of many tasks, so it brings its own thread.
        part = part.compute(scheduler=_scheduler_for(part))
    part = np.asanyarray(part)
    return part.astype(part.dtype.newbyteorder("="), copy=False)


def _scheduler_for(array: Any) -> str | None:
    """A cluster's own scheduler for an array that lives there, and otherwise this thread."""
    cluster = sys.modules.get("distributed")
    return None if cluster and cluster.futures_of(array) else "synchronous"


def as_dask(source: Any, axes: str, chunks: list[int] | None = None) -> dask.array.Array:
    """A dask array over `source` that reads only what is asked for, a plane or so at a time."""
    import dask.array as da

    dtype = np.dtype(source.dtype).newbyteorder("=")
    if isinstance(source, da.Array):
        return source.astype(dtype).rechunk(chunks or source.chunks)
    planes = [axis in "YX" or (axis == "?" and place >= len(axes) - 2) for place, axis in enumerate(axes)]
    pixels = np.prod([size for size, plane in zip(source.shape, planes, strict=True) if plane], dtype=float)
    depth = max(int((1 << 22) // max(pixels, 1)), 1)
    deepest = max((place for place, plane in enumerate(planes) if not plane), default=-1)
    chunks = chunks or [4096 if plane else depth if place == deepest else 1 for place, plane in enumerate(planes)]
    return da.from_array(
        _Windows(source, dtype), chunks, name=False, fancy=False, meta=np.empty((0,) * len(axes), dtype)
    )


@dataclass(frozen=True)
class _Windows:
    """Keeps dask from copying or hashing a memory-mapped source, and serves whole numbers as indices."""

    source: Any
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        index = (*index, *[slice(None)] * (self.ndim - len(index)))
        picks = [range(size)[each] for size, each in zip(self.shape, index, strict=True)]
        spans = [range(pick, pick + 1) if isinstance(pick, int) else pick for pick in picks]
        if not all(spans):
            return np.empty([len(pick) for pick in picks if isinstance(pick, range)], self.dtype)
        block = window(self.source, tuple(slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans))
        return block[tuple(0 if isinstance(pick, int) else slice(None, None, pick.step) for pick in picks)]


def rearranged(array: Any, axes: str, order: str) -> Any:
    """A view with the axes `order`. Axes that it lacks have length 1, as must those that it drops."""
    kept = [axis for axis in axes if axis in order]
    array = array[tuple(slice(None) if axis in order else 0 for axis in axes)]
    array = array.transpose([kept.index(axis) for axis in order if axis in kept])
    return array[tuple(slice(None) if axis in kept else None for axis in order)]
