"""What a solver is given: one tile of data, with all that is known of how it was recorded."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.observation.noise import Noise
from napari_qtrpca.observation.quantizer import Quantizer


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
    protected : tuple of int
        Channels in which nothing may be called an outlier.
    tubes : str
        The letter of each tube axis, of T, Z and C.
    """

    data: NDArray
    valid: NDArray | None = None
    quantizer: Quantizer | None = None
    noise: Noise | None = None
    channel: NDArray | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    protected: tuple[int, ...] = ()
    tubes: str = "C"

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

    def by_plane(self, by_band: NDArray) -> NDArray:
        """Spread one number, or one for each channel, over the flat planes."""
        return np.full(self.planes[0], by_band[0]) if len(by_band) == 1 else by_band[self.channels]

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

    def part(self, index: tuple[int, ...]) -> Self:
        """The problem at one index of the leading tube axes."""
        where: tuple[slice | int, ...] = (slice(None), *index)
        channel = self.channels.reshape(self.shape[:-2])[index]
        valid = None if self.valid is None else self.valid[where]
        return replace(self, data=self.data[where], valid=valid, channel=channel, tubes=self.tubes[len(index) :])

    def plane(self, number: int) -> Self:
        """One flat plane, as a tile of depth 1."""
        where, shape = (slice(None), slice(number, number + 1)), (len(self.data), *self.planes)
        valid = None if self.valid is None else self.valid.reshape(shape)[where]
        return replace(
            self, data=self.data.reshape(shape)[where], valid=valid, channel=self.channels[where[1]], tubes="C"
        )

    def held_out(self, share: float) -> NDArray:
        """A fixed, random mask of about `share` of the valid entries."""
        held = np.random.default_rng(0).random(self.shape, np.float32) < share
        return held if self.known is None else held & self.known
