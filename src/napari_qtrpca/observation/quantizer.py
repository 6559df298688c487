"""The K-level quantizer."""

from itertools import pairwise
from typing import Self

from napari_qtrpca.errors import InputError
from napari_qtrpca.options import option, options

MOST_LEVELS = 1024


@options
class Quantizer:
    """A quantizer with K levels: level l covers ``boundaries[l - 1] < x <= boundaries[l]``.

    Examples
    --------
    >>> Quantizer.uniform(4, (0, 1)).boundaries
    (0.25, 0.5, 0.75)
    >>> Quantizer([0.2, 0.4]).centres
    (0.1, 0.30000000000000004, 0.5)
    """

    boundaries: tuple[float, ...] = option(
        "The K - 1 inner boundaries, in increasing order.", in_data_units=True, listed=True
    )
    value_range: tuple[float, float] | None = option(
        "The lowest and highest clean value. By default one step past the outer boundaries.",
        default=None,
        in_data_units=True,
        listed=True,
    )
    codes: tuple[float, ...] | None = option(
        "The K values that stand for the levels in the data. By default 0 to K - 1.", default=None, listed=True
    )
    fit_boundaries: bool = option(
        "Estimate the boundaries from the data. The first and last stay, to fix the scale and offset.",
        default=False,
        kw_only=True,
    )

    def __post_init__(self) -> None:
        if not 2 <= self.levels <= MOST_LEVELS:
            raise ValueError(f"give 1 to {MOST_LEVELS - 1} boundaries; finer data needs no quantizer")
        if any(left >= right for left, right in pairwise(self.boundaries)):
            raise ValueError("the boundaries must be in strictly increasing order")
        low, high = self.span
        if not (low < high and low <= self.boundaries[0] and self.boundaries[-1] <= high):
            raise ValueError("value_range must be (low, high) and hold every boundary")
        if self.codes is not None and not len(self.codes) == len(set(self.codes)) == self.levels:
            raise ValueError(f"codes must be {self.levels} different values, one for each level")

    @classmethod
    def uniform(cls, levels: int, value_range: tuple[float, float]) -> Self:
        """`levels` equal steps across `value_range`."""
        if not 2 <= levels <= MOST_LEVELS or len(value_range) != 2 or value_range[0] >= value_range[1]:
            raise InputError(f"A uniform quantizer takes 2 to {MOST_LEVELS} levels and a range (low, high).")
        low, high = value_range
        return cls(tuple(low + (high - low) * step / levels for step in range(1, levels)), value_range)

    @property
    def levels(self) -> int:
        return len(self.boundaries) + 1

    @property
    def span(self) -> tuple[float, float]:
        """`value_range`, or its default. One boundary has no step, so it reaches 1 each way."""
        if self.value_range:
            return self.value_range
        edges = self.boundaries
        if len(edges) == 1:
            return edges[0] - 1, edges[0] + 1
        return 2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2]

    @property
    def centres(self) -> tuple[float, ...]:
        """The middle of each level, Eq. (56) of Wang et al. (2023)."""
        edges = (self.span[0], *self.boundaries, self.span[1])
        return tuple((left + right) / 2 for left, right in pairwise(edges))
