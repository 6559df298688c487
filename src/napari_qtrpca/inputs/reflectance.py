"""From a raw scan to reflectance, with its dark and white references."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from napari_qtrpca.engine.source import RESULT_AXES, Source
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import Data, as_stack
from napari_qtrpca.inputs.layers import FILE_AXES
from napari_qtrpca.io.units import converted
from napari_qtrpca.runtime.threads import spans
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.stack import AXES, Stack, as_dask, rearranged
from napari_qtrpca.stack.origin import ORIGIN, VALUE_NOTES
from napari_qtrpca.stack.physical import in_physical_units

DEAD = 0.1  # of what the pixels around have above the dark. Dust dims a pixel far less.
AROUND = 7  # pixels along a line
MOST_ENTRIES = 1 << 28  # of an averaged reference, which is held in memory
BLOCK_ENTRIES = 1 << 22


def _physical(source: Source, region: tuple[slice, ...]) -> NDArray:
    """A region of every repeat as (R, T, Z, C, Y, X), with its gains and offsets applied, and NaN in gaps."""
    block = source.read(region)
    bands = region[RESULT_AXES.index("C")]
    values = in_physical_units(block.values.astype(source.result_dtype), source.stack, AXES, bands)
    return values if block.valid is None else np.where(block.valid, values, np.nan)


def _named(reference: Stack, scan: Stack, role: str) -> Stack:
    """A reference whose file names no axes has the scan's, or those of one line of it, or is one spectrum."""
    if "?" not in reference.axes:
        return reference
    order = scan.metadata.get(FILE_AXES, scan.axes)
    for axes in order, *("".join(axis for axis in order if axis in kept) for kept in ("CYX", "CX", "C")):
        if len(axes) == len(reference.shape):
            return reference.named(axes)
    raise InputError(f"The {role} reference has the shape {reference.shape}, and the scan has {scan.shape}.")


def _check_fit(reference: Stack, scan: Stack, role: str) -> None:
    own, wanted = reference.sizes, scan.sizes
    if own["C"] != wanted["C"]:
        raise InputError(f"The {role} reference has {own['C']} bands, and the scan has {wanted['C']}.")
    if own["X"] not in (1, wanted["X"]):
        raise InputError(f"The {role} reference is {own['X']} pixels wide, and the scan is {wanted['X']}.")
    if reference.wavelengths and scan.wavelengths:
        factor = converted(1, reference.wavelength_unit, scan.wavelength_unit) or 1
        shift = np.abs(np.multiply(reference.wavelengths, factor) - scan.wavelengths)
        steps = np.diff(np.sort([each for each in scan.wavelengths if math.isfinite(each)]))
        if len(steps) and (shift > np.median(steps) / 2).any():
            raise InputError(f"The {role} reference's wavelengths are up to {np.nanmax(shift):g} from the scan's.")


def _averaged(reference: Stack, scan: Stack, role: str) -> NDArray:
    """As (C, Y, X): the mean of its repeats, frames and slices, and of its lines unless it has as many as the scan."""
    reference = _named(reference, scan, role)
    _check_fit(reference, scan, role)
    source, sizes = Source.checked(reference, None), reference.sizes
    by_pixel = sizes["Y"] == scan.sizes["Y"]
    shape = sizes["C"], sizes["Y"] if by_pixel else 1, sizes["X"]
    if math.prod(shape) > MOST_ENTRIES:
        raise InputError(f"The {role} reference is past the limit of 2^28 entries. Give fewer lines of it.")
    total, count = np.zeros(shape), np.zeros(shape, np.int32)
    *planes, _, columns = (slice(0, sizes[axis]) for axis in RESULT_AXES)
    summed = (0, 1, 2) if by_pixel else (0, 1, 2, 4)
    with source.unchanged():
        for rows in spans(sizes["Y"], BLOCK_ENTRIES * sizes["Y"] // math.prod(reference.shape)):
            values, here = _physical(source, (*planes, rows, columns)), np.s_[:, rows] if by_pixel else ...
            total[here] += np.nansum(values, summed, float).reshape(total[here].shape)
            count[here] += np.count_nonzero(~np.isnan(values), summed).reshape(count[here].shape)
    if not count.any():
        raise InputError(f"The {role} reference has no valid data.")
    return np.divide(total, count, out=np.full(shape, np.nan), where=count > 0)


def _span(dark: NDArray, white: NDArray) -> NDArray:
    """The white less the dark, and NaN where a pixel does not answer to light."""
    span = white - dark
    if np.count_nonzero(span > 0) <= np.count_nonzero(span <= 0):
        raise InputError("The white reference is not brighter than the dark one. Check that they are not swapped.")
    around = median_filter(np.nan_to_num(span), (1, 1, min(AROUND, span.shape[2])), mode="mirror")
    return np.where(span > np.maximum(DEAD * around, 0), span, np.nan)


@dataclass(frozen=True)
class _Reflectance:
    """A lazy array with the axes of `scan`. `dark` and `span` are (C, Y, X), or broadcast to that."""

    scan: Source
    dark: NDArray
    span: NDArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scan.stack.shape

    @property
    def dtype(self) -> np.dtype:
        return self.scan.result_dtype

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        stack = self.scan.stack
        ranges = dict.fromkeys(AXES, slice(0, 1)) | dict(zip(stack.axes, region, strict=True))
        values = _physical(self.scan, tuple(slice(*ranges[axis].indices(stack.sizes[axis])) for axis in RESULT_AXES))
        whole = [stack.sizes[axis] for axis in "CYX"]
        dark, span = (np.broadcast_to(each, whole)[*map(ranges.get, "CYX")] for each in (self.dark, self.span))
        return rearranged((values[ranges["R"]] - dark) / span, AXES, stack.axes)


def to_reflectance(
    data: Data, dark: Data | None = None, white: Data | None = None, *, axes: str | None = None
) -> Stack:
    """A raw scan as ``(data - dark) / (white - dark)``. Only the references are read now.

    Parameters
    ----------
    data : array, Stack, path or napari image layer
    dark, white : array, Stack, path or napari image layer, optional
        With the scan's bands, and its width or a width of 1. One with as many rows as the scan applies pixel by
        pixel, and the rows of any other are averaged. Without `dark` it is 0, and without `white` the dark is
        only subtracted.
    axes : str, optional
        The scan's, as in `recover`. A reference that names none has the same, or lacks Y, or is one spectrum.

    Returns
    -------
    Stack
        Lazy, with the scan's metadata. It is NaN at the scan's gaps and at the references', and where the white is
        under a tenth as far above the dark as in the pixels beside it.

    Raises
    ------
    InputError
        If a reference does not fit the scan, or the white one is not the brighter.

    Examples
    --------
    >>> scan = to_reflectance(np.full((2, 3, 4), 600), dark=[100, 100], white=[1100, 2100])
    >>> scan.data[:, 0, 0].compute()
    array([0.5 , 0.25], dtype=float32)
    """
    scan = as_stack(data).named(axes)
    given = {role: as_stack(each) for role, each in (("dark", dark), ("white", white)) if each is not None}
    if not given:
        raise InputError("Give a dark reference, a white one, or both.")
    if scan.references:
        raise InputError(f"{scan.name} has had its references applied already.")
    means = {role: _averaged(reference, scan, role) for role, reference in given.items()}
    level = means.get("dark", np.zeros(1))
    span = _span(level, means["white"]) if "white" in means else np.ones(1)
    source = Source.checked(scan, None)
    lazy = _Reflectance(source, level.astype(source.result_dtype), span.astype(source.result_dtype))
    stacks = scan, *given.values()
    names = {role: str(each.files[0]) if each.is_told_by_files else each.name for role, each in given.items()}
    notes: dict[str, object] = {VALUE_NOTES: {}}
    if ORIGIN in scan.metadata and "white" in means:
        notes[ORIGIN] = replace(scan.metadata[ORIGIN], name="reflectance", attrs={})
    return scan.but(
        # A run is known by its files alone only if all its values come from them.
        source=lazy if all(each.is_told_by_files for each in stacks) else as_dask(lazy, scan.axes),
        nodata=None,
        gains=None,
        offsets=None,
        value_unit=None if "white" in means else scan.value_unit,
        references=names,
        metadata=scan.metadata | notes,
        files=tuple(file for each in stacks for file in each.files),
        stamps=tuple(stamp for each in stacks for stamp in each.stamps),
    )


def with_references(stack: Stack, settings: Settings) -> Stack:
    """The stack that a run with these settings is made on: its reflectance if they name a reference."""
    if not (settings.dark or settings.white):
        return stack
    return to_reflectance(stack, settings.dark or None, settings.white or None, axes=settings.axes)
