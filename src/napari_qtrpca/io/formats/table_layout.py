"""Where a table lies among a file's lines, and whether its spectra are rows or columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from napari_qtrpca.errors import InputError, SeveralArrays
from napari_qtrpca.io.formats.coordinates import name_and_unit, title_of
from napari_qtrpca.io.formats.table_cells import GAPS, NUMBER, Row, has_numbers, is_number, is_numeric, number_of, split
from napari_qtrpca.stack.spectral import OWN_UNITS, mentions_spectrum

ROWS, COLUMNS = "rows", "columns"
FEWEST_BANDS = 5
"""Fewer numbers than this are in order by chance too often to be taken for a spectral axis."""
MOST_COORDINATES = 2
"""A heading may lack the empty cells above this many columns, as when spaces separate them."""
DIVIDER, SPECTRUM = " \\ ", "spectrum"
"""A corner cell that has the divider names first what runs down and then what runs across."""
VALUES_IN = DIVIDER + "values in "
"""After those two, this brings in the unit of the values."""
NAMED = "band name"
"""The title of bands whose names would pass for wavelengths with a mistake among them."""
_WITH_UNIT = re.compile(rf"(?P<number>{NUMBER.pattern})\s*(?P<unit>nm|[µu]m|ns|ps|{OWN_UNITS})?", re.IGNORECASE)


class NoTable(InputError):
    """The file is some other text."""


def without_unit(cell: str) -> tuple[str, str | None]:
    """A heading such as "400 nm" as its number and its unit. Other text stays as it is."""
    found = _WITH_UNIT.fullmatch(cell)
    return (found["number"], found["unit"]) if found else (cell, None)


def stray_word(cells: Sequence[str]) -> int | None:
    """The place of the first word among cells that are mostly numbers."""
    filled = {place: without_unit(cell)[0] for place, cell in enumerate(cells) if cell.lower() not in GAPS}
    words = [place for place, cell in filled.items() if not is_number(cell)]
    return words[0] if 0 < 2 * len(words) < len(filled) else None


def _is_axis(cells: Sequence[str]) -> bool:
    if len(cells) < FEWEST_BANDS or not all(map(is_number, cells)):
        return False
    places = np.array([number_of(cell) for cell in cells])
    return bool((places[1:] > places[:-1]).all() or (places[1:] < places[:-1]).all())


def _is_count(cells: Sequence[str]) -> bool:
    """Whether the cells only number their rows or columns."""
    return any(list(cells) == [str(start + place) for place in range(len(cells))] for start in (0, 1))


def _trailing_numbers(row: Row) -> list[str]:
    cells = [without_unit(cell)[0] for cell in row.cells[: row.filled]]
    start = max((place + 1 for place, cell in enumerate(cells) if not is_number(cell)), default=0)
    return cells[start:]


def _without_comments(rows: list[Row], width: int) -> list[Row]:
    """The rows less those behind "#", except for whole rows of a table whose rows have names, such as "#1"."""
    plain = [row for row in rows if not row.is_commented]
    if plain and is_number(plain[-1].cells[0]):
        return plain
    return [row for row in rows if not row.is_commented or (len(row.cells) >= width and is_numeric(row))]


def _top(rows: list[Row], width: int) -> int | None:
    """The place of the table's first row, below any preamble."""
    for place, row in enumerate(rows):
        has_heading = place > 0 and rows[place - 1].filled >= width
        if is_number(row.cells[0]) and row.filled > 1 and len(row.cells) >= width - MOST_COORDINATES:
            return place - has_heading
        if row.filled < width:
            continue
        numbers = _trailing_numbers(row)
        if _is_axis(numbers) or DIVIDER in "".join(row.cells):
            return place
        if len(numbers) >= FEWEST_BANDS:
            return place - has_heading
    return next((place for place, row in enumerate(rows) if row.filled >= width), None)


def _are_units(row: Row) -> bool:
    """Whether a heading gives all spectra the same text, as the units under their names do."""
    return row.filled > 2 and len(set(row.cells[1 : row.filled])) == 1 and not has_numbers(row)


def _without_value_unit(heading: Row) -> tuple[Row, str | None]:
    """The heading less the unit of the values that its corner gives, and that unit."""
    parts = [cell.partition(VALUES_IN) for cell in heading.cells]
    return Row(heading.line, [title for title, _, _ in parts]), next((unit for _, _, unit in parts if unit), None)


def _of_width(path: Path, row: Row, width: int) -> Row:
    if not row.filled <= width <= len(row.cells):
        raise InputError(f"{path}, line {row.line}: the row has {row.filled} cells, but the table has {width} columns.")
    return Row(row.line, row.cells[:width])


@dataclass(frozen=True)
class Table:
    """A file's rows from the top of its table on. `is_labspec` says that LabSpec's settings stand above them."""

    path: Path
    rows: list[Row]
    separator: str
    is_labspec: bool
    value_unit: str | None

    @classmethod
    def found_in(cls, path: Path, text: str) -> Self:
        rows, separator = split(text)
        widths = Counter(row.filled for row in rows if not row.is_commented and has_numbers(row))
        width = max(widths, key=lambda each: each * widths[each], default=0)
        rows = _without_comments(rows, width)
        while rows and len(rows[-1].cells) < width and not any(map(is_number, rows[-1].cells)):
            rows.pop()
        top = _top(rows, width)
        if width < 2 or top is None or len(rows) - top < 2:
            raise NoTable(f"{path} holds no table of numbers, as UTF-8 text with commas, semicolons, tabs or spaces.")
        first, *others = rows[top:]
        if top and rows[top - 1].filled >= width and _are_units(first):
            title, *names = rows[top - 1].cells
            first = Row(first.line, [title_of(title, None if name_and_unit(title)[1] else first.cells[0]), *names])
        if len(first.cells) < width and _is_axis(_trailing_numbers(first)):
            first = Row(first.line, [""] * (width - first.filled) + first.cells[: first.filled])
        first, value_unit = _without_value_unit(first)
        return cls(path, [first, *others], separator, is_labspec="#Acq. time" in text, value_unit=value_unit)

    @cached_property
    def grid(self) -> list[Row]:
        """The rows, all of one length."""
        first = self.rows[0]
        width = max(row.filled for row in self.rows if row.filled <= len(first.cells))
        return [_of_width(self.path, row, width) for row in self.rows]

    @property
    def has_corner(self) -> bool:
        """Whether the first cell is a title or empty, so that the first row and column both describe the rest."""
        return not is_number(without_unit(self.rows[0].cells[0])[0])

    @property
    def name_columns(self) -> int:
        """With spectra in rows, the number of columns before the bands."""
        first = self.rows[0]
        titled = [place + 1 for place, cell in enumerate(first.cells) if DIVIDER in cell]
        if titled:
            return titled[0]
        numbers = _trailing_numbers(first)
        lead = first.filled - len(numbers) if numbers else 1
        if lead > 1 and any(first.cells[:lead]):
            last = first.cells[lead - 1]
            is_spoilt = last.lower() in GAPS or re.search(r"^#|\d\W\d|\d{3}", last)
            above_numbers = all(map(is_number, self.rows[1].cells[lead - 1 : lead]))
            if any(map(is_number, first.cells[:lead])) or (is_spoilt and above_numbers):
                raise self._no_wavelength(first.line, last)
        return lead

    def _no_wavelength(self, line: int, cell: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cell!r} stands where a wavelength should. Correct or delete it.")

    def direction(self, variable: str | None = None) -> str:
        """`ROWS` or `COLUMNS`: `variable`, or else the only one that the table's edges allow."""
        if variable in (ROWS, COLUMNS):
            return variable
        if variable is not None:
            raise self._undecided(f"has no array {variable!r}")
        corner = self.rows[0].cells[0]
        if any(DIVIDER in cell for cell in self.rows[0].cells):
            return self._of_own_corner()
        across = _trailing_numbers(self.rows[0])
        down = [row.cells[0] for row in self.rows[self.has_corner :]]
        is_titled = mentions_spectrum(corner)
        in_rows = _is_axis(across)
        in_columns = _is_axis(down) and (is_titled or not _is_count(down))
        if in_rows and in_columns:
            return self._of_two_axes(across, down, is_titled)
        if in_rows and is_titled and all(map(is_number, down)) and not _is_count(down):
            raise self._undecided(f"has a first column called {corner!r} that is no spectral axis")
        if in_rows or in_columns:
            return ROWS if in_rows else COLUMNS
        spoilt = [row for row in self.rows[self.has_corner :] if not is_number(row.cells[0])]
        if spoilt and is_titled and _is_axis(list(filter(is_number, down))):
            raise self._no_wavelength(spoilt[0].line, spoilt[0].cells[0])
        raise NoTable(
            f"{self.path} has no spectral axis: neither line {self.rows[0].line} nor the first column has "
            f"{FEWEST_BANDS} or more wavelengths in order. If one of them describes the bands all the same, "
            f'pass variable="{ROWS}" for a spectrum a row, or variable="{COLUMNS}".'
        )

    def _of_own_corner(self) -> str:
        heading, *rows = self.rows
        title = heading.cells[self.name_columns - 1]
        in_columns = heading.cells[0].endswith(DIVIDER + SPECTRUM)
        cells = [row.cells[0] for row in rows] if in_columns else heading.cells[self.name_columns :]
        if NAMED not in title.split(DIVIDER) and (place := stray_word(cells)) is not None:
            raise self._no_wavelength((rows[place] if in_columns else heading).line, cells[place])
        return COLUMNS if in_columns else ROWS

    def _of_two_axes(self, across: list[str], down: list[str], is_titled: bool) -> str:
        if self.is_labspec or self.name_columns > 1:
            return ROWS
        if _is_count(across) != _is_count(down):
            return COLUMNS if _is_count(across) else ROWS
        if is_titled:
            return COLUMNS
        if re.match(r"time|sample|spectrum|name|temp|depth|position", self.rows[0].cells[0], re.IGNORECASE):
            return ROWS
        raise self._undecided("has numbers in order along both its first row and its first column")

    def _undecided(self, problem: str) -> SeveralArrays:
        advice = f"Say whether its spectra are {ROWS!r} or {COLUMNS!r} with variable=."
        return SeveralArrays(f"{self.path} {problem}. {advice}", [ROWS, COLUMNS])
