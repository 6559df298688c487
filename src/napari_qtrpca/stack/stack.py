"""An array with named axes and its metadata."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from napari_qtrpca.stack.arrays import Sliceable, as_dask
from napari_qtrpca.stack.axes import AXES, checked_axes, guess_axes
from napari_qtrpca.stack.origin import ORIGIN
from napari_qtrpca.stack.spectral import quantity_of
from napari_qtrpca.stack.stamps import Stamp

if TYPE_CHECKING:
    import dask.array

BY_BAND = "wavelengths", "bandwidths", "band_names", "colours", "gains", "offsets"
"""The fields of a `Stack` that are `None`, or have one entry for each band."""


@dataclass(frozen=True, eq=False)
class Stack:
    """An array with named axes and its metadata.

    Attributes
    ----------
    source : array-like
        The raw values: anything with `shape`, `dtype` and slicing. `data` is the same as a dask array.
        Where a file has a mask or an alpha channel, slices are masked arrays.
    axes : str
        A letter of R, T, Z, C, Y, X for each dimension, or "?" for each if the file does not say.
    wavelengths, wavelength_unit, spectral_name
        Each band's place along C, or NaN if it has none; their unit; and their quantity, such as "Raman shift".
    bandwidths : tuple of float or None
        Each band's full width at half maximum, in the same unit.
    band_names, colours : tuple of str or None
        Each band's name, and its colour as "#rrggbb".
    gains, offsets, value_unit
        For each band, ``physical = gain * raw + offset``, and the unit of that.
    references : dict
        The file or the name of the "dark" and "white" references that were applied to it.
    labels : dict
        By the letter of an axis other than C, a name for each place along it, such as the rows of a table.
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
    stamps : tuple of Stamp
        The state of each of `files` when the stack was opened. It is filled in.
    """

    source: Sliceable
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
    stamps: tuple[Stamp, ...] = field(default=(), repr=False)
    spectral_name: str | None = None
    bandwidths: tuple[float, ...] | None = None
    colours: tuple[str, ...] | None = None
    gains: tuple[float, ...] | None = None
    offsets: tuple[float, ...] | None = None
    value_unit: str | None = None
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    references: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = {stamp.path: stamp for stamp in self.stamps}
        paths = (Path(path).absolute() for path in self.files)
        object.__setattr__(self, "stamps", tuple(known.get(path) or Stamp.of(path) for path in paths))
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

    @property
    def has_spectral_axis(self) -> bool:
        """Whether every band has a wavelength, so that a spectrum can be drawn against them."""
        return bool(self.wavelengths and np.isfinite(self.wavelengths).all())

    @property
    def spectral_quantity(self) -> str:
        """What to call the spectral axis: its own name, or else what its unit measures."""
        return self.spectral_name or quantity_of(self.wavelength_unit) or "wavelength"

    @property
    def is_told_by_files(self) -> bool:
        """Whether the values come straight from `files`. A NumPy or dask array may be any part or function of them."""
        return bool(self.files) and not (isinstance(self.source, np.ndarray) or hasattr(self.source, "dask"))

    @cached_property
    def data(self) -> dask.array.Array:
        return as_dask(self.source, self.axes)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields replaced."""
        return dataclasses.replace(self, **changes)

    def named(self, axes: str | None = None) -> Self:
        """The stack with `axes`, else its own, else those that its shape suggests."""
        if not axes and "?" not in self.axes:
            return self
        named = self.but(axes=checked_axes(axes or guess_axes(self.shape), self.shape))
        if origin := self.metadata.get(ORIGIN):
            named = named.but(metadata=self.metadata | {ORIGIN: origin.renamed(self.axes, named.axes)})
        if "?" in self.axes:
            return named.but(**named._shared_by_bands())
        return named if named.axes.find("C") == self.axes.find("C") else named.without_bands()

    def _shared_by_bands(self) -> dict[str, tuple[float, ...]]:
        """The gain and the offset, once for each band, if all bands have the same."""
        return {
            name: values[:1] * self.sizes["C"]
            for name in ("gains", "offsets")
            if len(set(values := getattr(self, name) or ())) == 1
        }

    def without_bands(self) -> Self:
        """The stack less all that describes single bands. A gain or an offset that all share stays."""
        shared = self._shared_by_bands()
        return self.but(**dict.fromkeys([*BY_BAND, "wavelength_unit", "spectral_name"]) | shared, bad_bands=())
