"""Writing spectra as CSV, with their names or coordinates and their spectral axis."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.io.formats.coordinates import places_along, title_of
from napari_qtrpca.io.formats.table import METADATA_KEY, UNNAMED
from napari_qtrpca.io.formats.table_cells import escaped
from napari_qtrpca.io.formats.table_layout import COLUMNS, DIVIDER, NAMED, SPECTRUM, VALUES_IN, stray_word
from napari_qtrpca.io.portable import one_line
from napari_qtrpca.stack import Stack, rearranged
from napari_qtrpca.stack.physical import in_physical_units

Cell = str | float
LINE_END = "\r\n"


def _bands(stack: Stack) -> tuple[str, list[Cell]]:
    """The spectral axis's title, and a cell for each band."""
    if stack.wavelengths:
        return title_of(stack.spectral_name or UNNAMED, stack.wavelength_unit), list(stack.wavelengths)
    names = stack.band_names or [f"band {number}" for number in range(stack.sizes["C"])]
    title = (stack.spectral_name or UNNAMED) if stray_word(names) is None else NAMED
    return title, [escaped(name) for name in names]


def _column(stack: Stack, axis: str, is_series: bool) -> tuple[str, list[Cell]]:
    """The title of the column for an axis other than C, and a cell for each place along it."""
    places, unit = places_along(stack, axis)
    are_indices = axis not in stack.scale and np.array_equal(places, np.arange(len(places)))
    if axis in stack.labels and are_indices:
        return SPECTRUM if is_series else axis, [escaped(label) for label in stack.labels[axis]]
    return SPECTRUM if is_series and are_indices else title_of(axis, unit), places.tolist()


def _cells(stack: Stack, spectrum: NDArray) -> list[str]:
    """Physical values, since a table has no place for a gain, with the fewest digits that keep them."""
    gaps = spectrum == stack.nodata
    if stack.gains or stack.offsets:
        spectrum = in_physical_units(spectrum.astype(float), stack, "C")
    # As a Python float, a float32 would get twice the digits.
    cells = list(map(str, spectrum if spectrum.dtype == np.float32 else spectrum.tolist()))
    for band in np.flatnonzero(gaps | np.isnan(spectrum)):
        cells[band] = ""
    return cells


def _spectra(stack: Stack, axes: str) -> Iterator[list[str]]:
    """The spectra in the order of `axes`, read a few rows at a time."""
    data = rearranged(stack.data, stack.axes, axes + "C")
    for rows in data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).blocks:
        for spectrum in np.asarray(rows).reshape(-1, stack.sizes["C"]):
            yield _cells(stack, spectrum)


def _lines(stack: Stack) -> Iterator[tuple[Sequence[Cell], Sequence[str]]]:
    """For each line, the cells that describe it, and then any values."""
    axes = "".join(axis for axis in "TZYX" if stack.sizes[axis] > 1) or "T"
    titles, places = zip(*(_column(stack, axis, axes == "T") for axis in axes), strict=True)
    title, bands = _bands(stack)
    values = VALUES_IN + one_line(stack.value_unit) if stack.value_unit else ""
    if stack.metadata.get(METADATA_KEY) == COLUMNS and titles == (SPECTRUM,):
        yield [escaped(title + DIVIDER + SPECTRUM + values), *places[0]], ()
        yield from zip(zip(bands), zip(*_spectra(stack, axes), strict=True), strict=True)
        return
    yield [*titles[:-1], titles[-1] + DIVIDER + title + values, *bands], ()
    yield from zip(itertools.product(*places), _spectra(stack, axes), strict=True)


def write(path: Path, stack: Stack) -> None:
    """A spectrum a row, unless the stack came from a table with a spectrum a column."""
    # Excel needs the byte-order mark to take a file for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        quoting = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="")
        for described, values in _lines(stack):
            quoting.writerow(described)
            file.write(",".join(["", *values]) + LINE_END)
