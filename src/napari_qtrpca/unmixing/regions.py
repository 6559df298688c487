"""The dyes' spectra from regions of the stack itself."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.source import Region
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import Mask, as_stack
from napari_qtrpca.runtime.threads import parallel_map
from napari_qtrpca.stack import rearranged
from napari_qtrpca.unmixing.mixture import PIXEL_AXES, Mixture, pixels_of
from napari_qtrpca.unmixing.spectra import Dyes


def _aligned(labels: NDArray, mixture: Mixture) -> NDArray:
    """The labels as (T, Z, Y, X). One that is painted in any band holds for all."""
    sizes, axes = mixture.stack.sizes, mixture.source.result_axes
    for candidate in axes.replace("C", ""), axes:
        own = candidate[len(candidate) - labels.ndim :]
        fitting = zip(own, labels.shape, strict=False)
        if 0 < labels.ndim <= len(candidate) and all(size in (1, sizes[axis]) for axis, size in fitting):
            planes = labels.max(axis=own.index("C"), keepdims=True) if "C" in own else labels
            return rearranged(planes, own, PIXEL_AXES)
    shape = tuple(sizes[axis] for axis in axes.replace("C", ""))
    raise InputError(f"Regions of shape {labels.shape} do not fit the stack, whose shape without its bands is {shape}.")


def _numbers(labels: NDArray, bands: int) -> Sequence[int]:
    numbers = np.unique(labels[labels != 0]) if labels.dtype.kind in "buif" else np.array([np.nan])
    if not (np.isfinite(numbers).all() and (numbers > 0).all() and (numbers == np.floor(numbers)).all()):
        raise InputError("The regions must be labels: 0 outside, and a whole number above 0 for each dye.")
    if not len(numbers):
        raise InputError("There are no regions. Mark a place for each dye where it is alone.")
    if len(numbers) > bands:
        raise InputError(f"There are {len(numbers):,} regions but only {bands:,} bands. Give each dye one label.")
    return [int(number) for number in numbers]


def dyes_in_regions(regions: Mask, mixture: Mixture) -> Dyes:
    """The mean spectrum under each label, in increasing order. The detector's offset is still in them."""
    given = as_stack(regions)
    labels = _aligned(np.ma.filled(given.data.compute(), 0), mixture)
    bands = mixture.stack.sizes["C"]
    numbers = _numbers(labels, bands)
    everywhere = np.broadcast_to(labels, mixture.pixel_shape)

    def tally(region: Region) -> NDArray:
        """Sums and counts (2, labels, bands). A pixel with a saturated band would flatten the peak."""
        sums = np.zeros((2, len(numbers), bands))
        marks = everywhere[pixels_of(region)]
        if marks.any():
            pixels = mixture.read(region)
            for place, number in enumerate(numbers):
                values, recorded, usable = (array[:, marks == number] for array in pixels)
                kept = usable & (usable == recorded).all(axis=0)
                sums[:, place] = values.sum(axis=1, where=kept, dtype=float), kept.sum(axis=1)
        return sums

    totals, counts = np.sum(parallel_map(tally, mixture.tiles()), axis=0)
    for number, count in zip(numbers, counts, strict=True):
        if not count.any():
            raise InputError(f"Every pixel of region {number} is saturated or has no data. Mark a dimmer place.")
    means = np.divide(totals, counts, out=np.full(totals.shape, np.nan), where=counts > 0)
    return Dyes(means, tuple(f"region {number}" for number in numbers), given.files)
