"""Where finished tiles go."""

from collections.abc import Mapping
from typing import Protocol

from napari_qtrpca.engine.parts import Split
from napari_qtrpca.engine.tile_task import TileReport
from napari_qtrpca.engine.tiles import Index
from napari_qtrpca.stack import Sliceable

Arrays = Mapping[str, Sliceable]
"""Whole results by the name of their part, with the input's axes less R."""


class Store(Protocol):
    """Arrays in memory, or a folder of tile files."""

    @property
    def shared(self) -> bool:
        """Whether other processes can `put` into it. If so, it takes only finished tiles."""

    @property
    def arrays(self) -> Arrays:
        """The results so far. They follow each `put`, and are 0 where nothing was put."""

    def finished(self) -> dict[Index, TileReport]:
        """The tiles that an earlier run left whole."""

    def clear(self) -> None:
        """Forget the tiles of an earlier run."""

    def put(self, index: Index, split: Split, report: TileReport | None) -> None:
        """Take a tile's split: a finished one with its report, or a preview without."""

    def blended(self) -> Arrays:
        """The final results, once every tile has been put."""
