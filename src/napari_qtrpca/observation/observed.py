"""What a solver is given: one tile of data, with all that is known of how it was recorded."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.noise import Noise
from napari_qtrpca.observation.quantizer import Quantizer
from napari_qtrpca.observation.variance import Variance


@dataclass(frozen=True)
class Observed:
    """One tile, in units that make its values about 1.

    Attributes
    ----------
    data : ndarray, (repeats, *tubes, Y, X)
        Level numbers if there is a quantizer, and values otherwise. Finite everywhere.
    valid : ndarray of bool or None
        Of the same shape. `None` when every entry is valid.
    channel : ndarray of int, (*tubes)
        Each plane's place along C, which picks its entry of a by-band option.
    limits : (float, float)
        The values at which the recording clips; infinite where it does not. Only equal values are clipped.
    tubes : str
        The letter of each tube axis, of T, Z and C.
    time : ndarray, (*tubes), or None
        Each plane's place from 0 to 1 along the axis of the noise's drift.
    """

    data: NDArray
    valid: NDArray | None = None
    quantizer: Quantizer | None = None
    noise: Noise | None = None
    channel: NDArray | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    tubes: str = "C"
    time: NDArray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape[1:]

    @property
    def planes(self) -> tuple[int, int, int]:
        """The shape with all tube axes as one."""
        return math.prod(self.shape[:-2]), self.shape[-2], self.shape[-1]

    @property
    def channels(self) -> NDArray:
        """The channel of each flat plane."""
        return np.arange(self.planes[0]) if self.channel is None else np.reshape(self.channel, -1)

    @property
    def times(self) -> NDArray:
        """The time of each flat plane."""
        return np.zeros(self.planes[0]) if self.time is None else np.reshape(self.time, -1)

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each tube axis, by its letter."""
        return dict(zip(self.tubes, self.shape[:-2], strict=False)) or {"C": 1}

    def variance(self, repeats: int = 1) -> Variance:
        """The terms of each flat plane, for the mean of some repeats."""
        assert self.noise
        return self.noise.variance().of_planes(self.channels, self.times, repeats)

    @cached_property
    def known(self) -> NDArray | None:
        """Where any repeat is valid."""
        return None if self.valid is None else np.max(self.valid, axis=0)

    @property
    def known_planes(self) -> NDArray:
        """`known` as an array of the shape `planes`, even if all is known."""
        return np.ones(self.planes, bool) if self.known is None else self.known.reshape(self.planes)

    def richest_repeat(self) -> Self:
        """The one repeat that has the most valid entries."""
        if self.valid is None:
            return replace(self, data=self.data[:1])
        best = [int(np.argmax(self.valid.reshape(len(self.valid), -1).sum(axis=1)))]
        return replace(self, data=self.data[best], valid=self.valid[best])

    @cached_property
    def mean(self) -> NDArray:
        """The data as values, averaged over the valid repeats; 0 where there is none."""
        centres = np.array(self.quantizer.centres, np.float32) if self.quantizer else None
        total = None
        for index, repeat in enumerate(self.data):
            values = repeat if centres is None else centres[repeat]
            values = values if self.valid is None else values * self.valid[index]
            total = values if total is None else total + values
        assert total is not None
        if len(self.data) == 1:
            return total
        count = len(self.data) if self.valid is None else np.maximum(self.valid.sum(axis=0), 1)
        return (total / count).astype(total.dtype)

    def only(self, entries: NDArray) -> Self:
        """The tile with every entry but these marked invalid."""
        entries = entries.reshape(self.shape)
        return replace(
            self, valid=np.broadcast_to(entries, self.data.shape) if self.valid is None else self.valid & entries
        )

    def window(self, rows: slice | NDArray, columns: slice | NDArray) -> Self:
        def cut(array: NDArray) -> NDArray:
            return np.ascontiguousarray(array[..., rows, :][..., columns])

        return replace(self, data=cut(self.data), valid=None if self.valid is None else cut(self.valid))

    def _picked(self, index: tuple[int | slice | NDArray, ...], tubes: str) -> Self:
        """The tile at an index of its tube axes."""
        where = (slice(None), *index)
        return replace(
            self,
            data=self.data[where],
            valid=None if self.valid is None else self.valid[where],
            channel=self.channels.reshape(self.shape[:-2])[index],
            time=self.times.reshape(self.shape[:-2])[index],
            tubes=tubes,
        )

    def part(self, index: tuple[int, ...]) -> Self:
        """The problem at one index of the leading tube axes."""
        return self._picked(index, self.tubes[len(index) :])

    def plane(self, number: int) -> Self:
        """One flat plane, as a tile of depth 1."""
        *outer, last = map(int, np.unravel_index(number, self.shape[:-2]))
        return self._picked((*outer, slice(last, last + 1)), self.tubes[-1])

    def along(self, axis: int, picks: NDArray) -> Self:
        """The planes at some places along one tube axis."""
        picked = self._picked((*[slice(None)] * axis, picks), self.tubes)
        valid = None if picked.valid is None else np.ascontiguousarray(picked.valid)
        return replace(picked, data=np.ascontiguousarray(picked.data), valid=valid)

    def held_out(self, share: float) -> NDArray:
        """A fixed, random mask of about `share` of the valid entries."""
        held = np.random.default_rng(0).random(self.shape, np.float32) < share
        return held if self.known is None else held & self.known
