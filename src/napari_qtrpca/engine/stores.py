"""Where finished tiles go: three arrays in memory, or a folder of tile files that can be resumed."""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import psutil
from numpy.typing import NDArray

from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.source import RESULT_AXES, Region
from napari_qtrpca.engine.tile_task import Split, TileReport
from napari_qtrpca.engine.tiles import Grid, Index, inside, shape_of
from napari_qtrpca.errors import InputError
from napari_qtrpca.runtime.atomic import replacing
from napari_qtrpca.runtime.threads import parallel_map
from napari_qtrpca.stack import rearranged

PARTS = Split._fields


class Store(Protocol):
    """`shared` says that other processes can `put` into it, and that it takes only finished tiles."""

    shared: bool

    @property
    def arrays(self) -> dict[str, Any]:
        """The results so far by name, with the input's axes."""

    def finished(self) -> dict[Index, TileReport]: ...

    def put(self, index: Index, split: Split, report: TileReport | None) -> None:
        """Take a tile's split: a finished one with its report, or a preview without."""

    def close(self) -> None:
        """Blend the tiles."""


def fits_in_memory(plan: Plan) -> bool:
    return (
        4.5 * math.prod(plan.source.result_shape) * plan.source.result_dtype.itemsize
        < 0.8 * psutil.virtual_memory().available
    )


class MemoryStore:
    shared = False

    def __init__(self, plan: Plan) -> None:
        if not fits_in_memory(plan):
            raise InputError(f"Results of shape {plan.source.result_shape} do not fit in memory. Pass out= a folder.")
        self.grid, source = plan.grid, plan.source
        self.arrays = {name: np.zeros(source.result_shape, source.result_dtype) for name in PARTS}
        self.views = Split(*(rearranged(array, source.result_axes, RESULT_AXES) for array in self.arrays.values()))
        self.tiles: dict[Index, NDArray] = {}

    def finished(self) -> dict[Index, TileReport]:
        return {}

    def put(self, index: Index, split: Split, report: TileReport | None) -> None:
        core = self.grid.core(index)
        cores = split._replace(low_rank=split.low_rank[inside(core, self.grid.extent(index))])
        parallel_map(lambda pair: np.copyto(pair[0][core], pair[1]), zip(self.views, cores, strict=True))
        if report and self.grid.overlaps:
            self.tiles[index] = split.low_rank

    def close(self) -> None:
        low_rank, margin = self.views.low_rank, self.grid.margin

        def blend_seams(index: Index) -> None:
            core = self.grid.core(index)
            for axis in 3, 4:
                for edge in (
                    slice(core[axis].start, core[axis].start + margin),
                    slice(core[axis].stop - margin, core[axis].stop),
                ):
                    if 0 < edge.start < edge.stop < low_rank.shape[axis]:
                        seam = (*core[:axis], edge, *core[axis + 1 :])
                        low_rank[seam] = self.grid.blended(seam, self.tiles.get, low_rank.dtype)

        parallel_map(blend_seams, self.tiles)
        self.tiles.clear()


@dataclass(frozen=True)
class TileFiles:
    """One set of files a tile, its report last. Writing a tile twice is harmless, so workers may die."""

    folder: Path
    grid: Grid
    axes: str
    dtype: np.dtype
    parts: tuple[str, ...]
    shared = True

    @classmethod
    def open(cls, folder: Path, plan: Plan, fingerprint: str, parts: tuple[str, ...]) -> "TileFiles":
        """Resume from the tiles in `folder` if they are this run's, and otherwise start afresh."""
        store = cls(
            folder.resolve() / fingerprint,
            plan.grid,
            plan.source.result_axes,
            plan.source.result_dtype,
            parts,
        )
        for other in folder.glob("*"):
            if other.name != fingerprint:
                shutil.rmtree(other)
        store.folder.mkdir(parents=True, exist_ok=True)
        voxels = math.prod(plan.source.result_shape)
        waiting = 1 - len(store.finished()) / len(plan.grid)
        # The finished files, and beside them the tiles: all but `sparse` in full, with their margins.
        needed = voxels * store.dtype.itemsize * (len(parts) + waiting * 1.3 * (len(parts) - 0.8))
        if needed > (free := shutil.disk_usage(store.folder).free):
            raise InputError(
                f"The results need {needed / 1e9:.1f} GB in {folder.parent}, which has {free / 1e9:.1f} GB free."
            )
        return store

    def _path(self, index: Index, ending: str) -> Path:
        return self.folder / f"{'_'.join(map(str, index))}.{ending}"

    def _load(self, index: Index, name: str) -> NDArray | None:
        # A viewer may still be reading when the finished run clears its tiles away.
        with suppress(FileNotFoundError):
            self._path(index, "json").stat()
            return np.load(self._path(index, f"{name}.npy"), mmap_mode="r")
        return None

    @property
    def arrays(self) -> dict[str, Any]:
        return {name: TileView(self, name) for name in self.parts}

    def finished(self) -> dict[Index, TileReport]:
        found = self.folder.glob("*.json")
        return {
            tuple(map(int, path.stem.split("_"))): TileReport.model_validate_json(path.read_bytes()) for path in found
        }

    def put(self, index: Index, split: Split, report: TileReport | None) -> None:
        assert report
        places = np.flatnonzero(split.sparse)
        arrays = split._asdict() | {"sparse": split.sparse.reshape(-1)[places], "places": places}
        for name in (*self.parts, "places"):
            with replacing(self._path(index, f"{name}.npy")) as draft:
                np.save(draft, arrays[name])
        with replacing(self._path(index, "json")) as draft:
            draft.write_text(report.model_dump_json())

    def close(self) -> None:
        """Tiles are blended as they are read."""

    def read(self, name: str, region: Region) -> NDArray:
        if name == "low_rank":
            return self.grid.blended(region, lambda index: self._load(index, name), self.dtype)
        block = np.zeros(shape_of(region), self.dtype)
        for index, shared in self.grid.meeting(region, cores_only=True):
            if (stored := self._load(index, name)) is None:
                continue
            core = self.grid.core(index)
            wanted, shape = inside(shared, core), shape_of(core)
            if name == "sparse":
                ends = [
                    np.ravel_multi_index([(part.start, part.stop - 1)[end] for part in wanted], shape) for end in (0, 1)
                ]
                places, values, stored = self._load(index, "places"), stored, np.zeros(shape, self.dtype)
                if places is None:
                    continue
                between = slice(*np.searchsorted(places, [ends[0], ends[1] + 1]))
                stored.reshape(-1)[places[between]] = values[between]
            block[inside(shared, region)] = stored[wanted]
        return block


@dataclass(frozen=True)
class TileView:
    """One result as an array over the tile files. It is 0 where no tile has finished."""

    store: TileFiles
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.store.grid.cores[RESULT_AXES.index(axis)][-1].stop for axis in self.store.axes)

    @property
    def dtype(self) -> np.dtype:
        return self.store.dtype

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        ranges = dict(zip(self.store.axes, region, strict=True))
        block = self.store.read(self.name, tuple(ranges.get(axis, slice(0, 1)) for axis in RESULT_AXES))
        return rearranged(block, RESULT_AXES, self.store.axes)
