"""Tables of spectra, as spreadsheets and LabSpec save them. They are read whole."""

import csv
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io.formats.coordinates import name_and_unit, with_places
from napari_qtrpca.io.formats.table_cells import GAPS, Row, is_number, number_of, unescaped, values_of
from napari_qtrpca.io.formats.table_layout import COLUMNS, DIVIDER, NAMED, NoTable, Table, without_unit
from napari_qtrpca.io.units import unit_symbol
from napari_qtrpca.stack import Stack
from napari_qtrpca.stack.spectral import mentions_spectrum

METADATA_KEY = "table"
"""Under it a stack keeps the direction of its table's spectra."""
UNNAMED = "band"
"""The title of a spectral axis that has no name."""
RECOGNISED_WITHIN = 1 << 20
LEAST_COVERED = 0.5
"""The share of a grid that points must fill to be a map. The rest are gaps."""


def _text(path: Path, characters: int = -1) -> str:
    """The whole text, or whole lines of about that many characters."""
    # Instruments write their preambles in many encodings, but their numbers are ASCII in all of them.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return "".join(file.readlines(characters))


def recognises(path: Path) -> bool:
    """Whether a file starts like a table of spectra, even one that needs correcting."""
    try:
        Table.found_in(path, _text(path, RECOGNISED_WITHIN)).direction()
    except (NoTable, OSError, csv.Error):
        return False
    except InputError:
        return True
    return True


def _with_bands(stack: Stack, cells: list[str], title: str) -> Stack:
    numbers, units = zip(*map(without_unit, cells), strict=True)
    name, unit = name_and_unit(unescaped(title))
    stack = stack.but(spectral_name=None if name in (UNNAMED, NAMED) else name)
    if not all(is_number(number) or number.lower() in GAPS for number in numbers) or not any(map(is_number, numbers)):
        return stack.but(band_names=tuple(map(unescaped, cells)))
    wavelengths = tuple(number_of(number) if is_number(number) else math.nan for number in numbers)
    return stack.but(wavelengths=wavelengths, wavelength_unit=unit_symbol(unit or units[0]))


def _series(spectra: NDArray, names: list[str]) -> Stack:
    return Stack(spectra, "TC", labels={"T": tuple(map(unescaped, names))} if any(names) else {})


def _map(spectra: NDArray, titles: list[str], names: list[list[str]]) -> Stack | None:
    """The spectra on the grid that their coordinates form, if they form one."""
    headings = [name_and_unit(title) for title in titles]
    # LabSpec gives no titles.
    letters = [(name or "").upper() for name, _ in headings] if any(titles) else ["X", "Y"]
    order = [letters.index(letter) for letter in "TZYX" if letter in letters]
    if not 0 < len(order) == len(letters) == len(titles) or not all(is_number(cell) for row in names for cell in row):
        return None
    columns = [np.unique([number_of(row[column]) for row in names], return_inverse=True) for column in order]
    shape = [len(places) for places, _ in columns]
    indices = tuple(index for _, index in columns)
    if len(set(zip(*indices, strict=True))) < len(spectra) or len(spectra) <= LEAST_COVERED * math.prod(shape):
        return None
    values = np.full((*shape, spectra.shape[1]), np.nan)
    values[indices] = spectra
    axes = [letters[column] for column in order]
    units = [unit_symbol(headings[column][1]) for column in order]
    places = {axis: (found, unit) for axis, (found, _), unit in zip(axes, columns, units, strict=True)}
    return with_places(Stack(values, "".join(axes) + "C"), places)


def _from_rows(table: Table) -> Stack:
    heading, *rows = table.grid
    lead = table.name_columns
    spectra = values_of(table.path, [Row(row.line, row.cells[lead:]) for row in rows], table.separator)
    titles, title = heading.cells[:lead], ""
    if titles and DIVIDER in titles[-1]:
        titles[-1], _, title = titles[-1].partition(DIVIDER)
    elif titles and mentions_spectrum(titles[-1]):
        title = titles[-1]
    names = [row.cells[:lead] for row in rows]
    stack = _map(spectra, titles, names) or _series(spectra, [", ".join(cells) for cells in names])
    return _with_bands(stack, heading.cells[lead:], title)


def _from_columns(table: Table) -> Stack:
    rows = table.grid[table.has_corner :]
    title, *names = table.grid[0].cells if table.has_corner else [""]
    spectra = values_of(table.path, [Row(row.line, row.cells[1:]) for row in rows], table.separator)
    bands = [row.cells[0] for row in rows]
    return _with_bands(_series(np.ascontiguousarray(spectra.T), names), bands, title.partition(DIVIDER)[0])


def read(path: Path, variable: str | None = None) -> Stack:
    table = Table.found_in(path, _text(path))
    direction = table.direction(variable)
    stack = _from_columns(table) if direction == COLUMNS else _from_rows(table)
    return stack.but(value_unit=table.value_unit, metadata=stack.metadata | {METADATA_KEY: direction})
