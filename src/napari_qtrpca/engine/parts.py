"""The parts of a result. The tile task, the stores and the files all follow these two tables."""

from collections.abc import Iterable
from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class Part:
    """How one array that a solver gives is scaled, stored and joined.

    Attributes
    ----------
    blended : bool
        Tiles keep their margins and fade into each other, and a wholly invalid pixel or band is NaN.
        Otherwise each entry comes from the one tile whose core holds it, and is 0 in gaps.
    in_data_units : bool
        It scales with the data.
    mostly_zero : bool
        Only its other entries are kept on disk. Not for a blended part.
    """

    blended: bool = False
    in_data_units: bool = True
    mostly_zero: bool = False


PARTS = {
    "low_rank": Part(blended=True),
    "sparse": Part(mostly_zero=True),
    "outlier_probability": Part(in_data_units=False),
}
"""By the name of the field of a solver's `Parts`."""

INPUT_LESS = {
    "despiked": ("sparse",),
    "residual": ("sparse", "low_rank"),
}
"""The results that are never stored, because they are the input less some of `PARTS`."""

Split = dict[str, NDArray]
"""One tile's `PARTS` as (T, Z, C, Y, X), in the results' units. Only the blended ones have their margins."""


def parts_behind(names: Iterable[str]) -> tuple[str, ...]:
    """Those of `PARTS` that must be stored to give the results `names`."""
    needed = {part for name in names for part in INPUT_LESS.get(name, (name,))}
    return tuple(name for name in PARTS if name in needed)
