"""Results as a folder of tile files, which a cluster can fill and a later run can resume."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.parts import PARTS, Split
from napari_qtrpca.engine.source import RESULT_AXES, Region, region_of
from napari_qtrpca.engine.store import Arrays
from napari_qtrpca.engine.tile_task import TileReport
from napari_qtrpca.engine.tiles import Grid, Index, inside, shape_of
from napari_qtrpca.errors import InputError
from napari_qtrpca.runtime.atomic import replacing
from napari_qtrpca.stack import rearranged

UNREADABLE = OSError, ValueError, EOFError  # a file that is missing, damaged or empty


@dataclass(frozen=True)
class TileFiles:
    """A `Store` with one set of files a tile, its report last. Writing a tile twice is harmless, so workers may die.

    Attributes
    ----------
    folder : Path
    grid : Grid
    axes, dtype
        Of the results.
    parts : tuple of str
        Those of `PARTS` that are kept.
    complete : bool
        Whether every tile should be there, so that a missing one is an error and not zeros.
    """

    folder: Path
    grid: Grid
    axes: str
    dtype: np.dtype
    parts: tuple[str, ...]
    complete: bool = False
    shared = True

    @property
    def arrays(self) -> Arrays:
        return {name: TileView(self, name) for name in self.parts}

    def finished(self) -> dict[Index, TileReport]:
        found = {}
        for index in self.grid:
            try:
                report = TileReport.model_validate_json(self._path(index, "json").read_bytes())
                for name in self._array_names():
                    np.load(self._path(index, f"{name}.npy"), mmap_mode="r")
            except UNREADABLE:
                continue
            found[index] = report
        return found

    def clear(self) -> None:
        for index in self.grid:
            self._path(index, "json").unlink(missing_ok=True)

    def put(self, index: Index, split: Split, report: TileReport | None) -> None:
        assert report
        arrays: dict[str, NDArray] = {}
        for name in self.parts:
            if PARTS[name].mostly_zero:
                places = np.flatnonzero(split[name])
                arrays |= {name: split[name].reshape(-1)[places], f"{name}_places": places}
            else:
                arrays[name] = split[name]
        for name, array in arrays.items():
            with replacing(self._path(index, f"{name}.npy"), in_place=True) as draft:
                np.save(draft, array)
        with replacing(self._path(index, "json")) as draft:
            draft.write_text(report.model_dump_json())

    def blended(self) -> Arrays:
        """Tiles are blended as they are read."""
        if len(self.finished()) < len(self.grid):
            raise self._tile_is_missing()
        return dataclasses.replace(self, complete=True).arrays

    def read(self, name: str, region: Region) -> NDArray:
        """One part within `region`, as (T, Z, C, Y, X)."""
        if PARTS[name].blended:
            return self.grid.blended(region, lambda index: self._load(index, name), self.dtype)
        block = np.zeros(shape_of(region), self.dtype)
        for index, shared in self.grid.meeting(region, cores_only=True):
            wanted = inside(shared, self.grid.core(index))
            core = self._expanded(index, name, wanted) if PARTS[name].mostly_zero else self._load(index, name)
            if core is not None:
                block[inside(shared, region)] = core[wanted]
        return block

    def _array_names(self) -> list[str]:
        return [*self.parts, *(f"{name}_places" for name in self.parts if PARTS[name].mostly_zero)]

    def _path(self, index: Index, ending: str) -> Path:
        return self.folder / f"{'_'.join(map(str, index))}.{ending}"

    def _tile_is_missing(self) -> InputError:
        return InputError(f"A finished tile has gone from {self.folder}, or is damaged. Run again to solve it anew.")

    def _load(self, index: Index, name: str) -> NDArray | None:
        try:
            self._path(index, "json").stat()
            return np.load(self._path(index, f"{name}.npy"), mmap_mode="r")
        except UNREADABLE:
            if self.complete:
                raise self._tile_is_missing() from None
            return None

    def _expanded(self, index: Index, name: str, wanted: Region) -> NDArray | None:
        """The core of a part that is mostly zero, filled in from the first to the last entry of `wanted`."""
        values, places = self._load(index, name), self._load(index, f"{name}_places")
        if values is None or places is None:
            return None
        core = np.zeros(shape_of(self.grid.core(index)), self.dtype)
        first = np.ravel_multi_index([part.start for part in wanted], core.shape)
        last = np.ravel_multi_index([part.stop - 1 for part in wanted], core.shape)
        between = slice(*np.searchsorted(places, [first, last + 1]))
        core.reshape(-1)[places[between]] = values[between]
        return core


@dataclass(frozen=True)
class TileView:
    """One part as an array over the tile files, with the results' axes."""

    store: TileFiles
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.store.grid.cores[RESULT_AXES.index(axis)][-1].stop for axis in self.store.axes)

    @property
    def dtype(self) -> np.dtype:
        return self.store.dtype

    def __getitem__(self, ranges: tuple[slice, ...]) -> NDArray:
        block = self.store.read(self.name, region_of(ranges, self.store.axes))
        return rearranged(block, RESULT_AXES, self.store.axes)
