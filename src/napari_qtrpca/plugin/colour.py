"""A spectral stack as red, green and blue. Nothing here needs Qt or napari."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_qtrpca.io.formats.channels import emission_nanometres
from napari_qtrpca.plugin.contrast import contrast_of, is_valid
from napari_qtrpca.stack import Stack, as_dask, rearranged, window

if TYPE_CHECKING:
    import dask.array

LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
"""For each of X, Y and Z: a lobe's height, its peak in nm, and its widths below and above the peak."""
SRGB_OF_XYZ = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
VISIBLE_NM = 380, 780
PLAINLY_VISIBLE_NM = 400, 700
NARROWEST_SPAN_NM = 50  # over less, everything has about one hue
MOST_ENTRIES_A_PLANE = 1 << 27  # beyond this, bands are skipped so that a plane still shows within seconds
FEWEST_BANDS = 10
BLOCK_ENTRIES = 1 << 23


def colour_matching(nanometres: ArrayLike) -> NDArray:
    """The CIE 1931 2° colour matching functions, as rows X, Y and Z.

    It is the multi-lobe fit of Wyman, Sloan and Shirley (2013), "Simple analytic approximations to the CIE XYZ
    color matching functions", Journal of Computer Graphics Techniques 2(2).

    Examples
    --------
    >>> colour_matching([555]).round(1).ravel()
    array([0.5, 1. , 0. ])
    """
    places = np.asarray(nanometres, float)

    def lobe(height: float, peak: float, below: float, above: float) -> NDArray:
        return height * np.exp(-0.5 * ((places - peak) / np.where(places < peak, below, above)) ** 2)

    return np.array([sum(lobe(*each) for each in lobes) for lobes in LOBES])


def _visible_bands(stack: Stack, limits: tuple[int, int]) -> dict[float, int]:
    """The usable bands of light within the limits, by rising wavelength in nm."""
    bands = enumerate(emission_nanometres(stack))
    usable = [(nm, band) for band, nm in bands if nm and limits[0] <= nm <= limits[1] and band not in stack.bad_bands]
    return dict(sorted(usable))


def is_visible_light(stack: Stack) -> bool:
    """Whether the stack has a true colour."""
    places = list(_visible_bands(stack, PLAINLY_VISIBLE_NM))
    return len(places) >= 3 and places[-1] - places[0] >= NARROWEST_SPAN_NM


def spread_bands(stack: Stack) -> list[int]:
    """Bands for red, green and blue: the middle ones of the last, second and first third of those that are usable."""
    usable = [band for band in range(stack.sizes["C"]) if band not in stack.bad_bands] or [0]
    return [usable[len(usable) * sixths // 6] for sixths in (5, 3, 1)]


@dataclass(frozen=True, eq=False)
class Palette:
    """How bands become a colour: ``(weights @ bands + offset - black) / (white - black)``.

    Attributes
    ----------
    weights : ndarray
        (3, bands). A band whose weights are all 0 is never read.
    is_true : bool
        Whether that is linear sRGB, whose three parts must share one black and one white.
    """

    weights: NDArray
    is_true: bool
    offset: NDArray | float = 0.0
    black: NDArray | float = 0.0
    white: NDArray | float = 1.0

    @classmethod
    def true_colour(cls, stack: Stack) -> Self:
        """The colour of each pixel's spectrum, such that one that is flat across visible light is grey."""
        visible = _visible_bands(stack, VISIBLE_NM)
        affordable = max(MOST_ENTRIES_A_PLANE // (stack.sizes["Y"] * stack.sizes["X"]), FEWEST_BANDS)
        places = list(visible)[:: math.ceil(len(visible) / affordable)]
        flat = (SRGB_OF_XYZ @ colour_matching(np.arange(*VISIBLE_NM))).sum(axis=1, keepdims=True)
        weights = np.zeros((3, stack.sizes["C"]))
        weights[:, [visible[nm] for nm in places]] = SRGB_OF_XYZ @ colour_matching(places) * np.gradient(places) / flat
        offset = weights @ stack.offsets if stack.offsets else 0.0
        return cls(weights * np.array(stack.gains or 1.0), is_true=True, offset=offset)

    @classmethod
    def false_colour(cls, stack: Stack, bands: Sequence[int]) -> Self:
        """Three bands as red, green and blue."""
        weights = np.zeros((3, stack.sizes["C"]))
        weights[range(3), list(bands)] = 1
        return cls(weights, is_true=False)

    def scaled_to(self, stack: Stack) -> Self:
        """With the black and white of a block at the middle of the stack."""
        picture = Picture(stack, self)
        columns = min(stack.sizes["X"], math.isqrt(picture.block_pixels))
        lengths = {"Y": min(stack.sizes["Y"], picture.block_pixels // columns), "X": columns}
        firsts = {axis: (stack.sizes[axis] - lengths.get(axis, 1)) // 2 for axis in picture.axes}
        mixed = picture.mixed({axis: slice(first, first + lengths.get(axis, 1)) for axis, first in firsts.items()})
        black, white = np.array([contrast_of(part[np.isfinite(part)]) for part in mixed.reshape(-1, 3).T]).T
        if self.is_true:
            # Parts below zero are colours that a screen cannot show, and not a darker black.
            return replace(self, black=max(black.min(), 0.0) if white.max() > 0 else black.min(), white=white.max())
        return replace(self, black=black, white=white)

    def encoded(self, mixed: NDArray) -> NDArray:
        """Bytes for the screen. Gaps are black."""
        light = np.nan_to_num((mixed - self.black) / (self.white - self.black)).clip(0, 1)
        if self.is_true:
            light = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)  # sRGB's curve
        return np.rint(255 * light).astype(np.uint8)


@dataclass(frozen=True)
class Picture:
    """A stack in colour, worked out a region at a time. Its dimensions are `axes`, and then red, green and blue."""

    stack: Stack
    palette: Palette
    dtype = np.dtype(np.uint8)

    @property
    def axes(self) -> str:
        return self.stack.axes.replace("R", "").replace("C", "")

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(self.stack.sizes[axis] for axis in self.axes), 3)

    @cached_property
    def _runs(self) -> list[slice]:
        """The bands that count, with neighbours together so that they take one read."""
        return np.ma.clump_masked(np.ma.masked_equal(self.palette.weights.any(axis=0), True))

    @property
    def block_pixels(self) -> int:
        deepest = max(3, *(run.stop - run.start for run in self._runs))
        return max(BLOCK_ENTRIES // (deepest * self.stack.sizes["R"]), 1)

    def mixed(self, ranges: dict[str, slice]) -> NDArray:
        """The weighted sums over the bands, averaged over repeats. NaN where a pixel has no valid band."""
        stack = self.stack
        shape = [ranges[axis].stop - ranges[axis].start for axis in self.axes]
        total, seen = np.zeros((*shape, 3)), np.zeros(shape, bool)
        for run in self._runs:
            wanted = ranges | {"C": run, "R": slice(0, stack.sizes["R"])}
            block = window(stack.source, tuple(wanted[axis] for axis in stack.axes))
            block = rearranged(block, stack.axes, f"R{self.axes}C")
            valid = is_valid(block, stack.nodata)
            total += np.where(valid, np.ma.getdata(block), 0).mean(axis=0) @ self.palette.weights[:, run].T
            seen |= valid.any(axis=(0, -1))
        return np.where(seen[..., None], total + self.palette.offset, np.nan)

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        return self.palette.encoded(self.mixed(dict(zip(self.axes, region, strict=False))))[..., region[-1]]

    def lazy(self) -> dask.array.Array:
        """It reads nothing until a plane is asked for, and then a strip at a time."""
        width = self.stack.sizes["X"]
        lengths = {"Y": max(self.block_pixels // width, 1), "X": width}
        return as_dask(self, self.axes + "C", [*(lengths.get(axis, 1) for axis in self.axes), 3])
