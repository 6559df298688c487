"""The cells of a delimited text file: its separator, its numbers, and text that stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError

SEPARATORS = "\t;, "
"""In order of precedence, because names hold spaces and numbers hold commas."""
SAMPLED_LINES = 50
GAPS = frozenset(("", "nan", "na", "n/a", "#n/a", "null"))
NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE)
_NOT_DIGITS = re.compile(r"[^-+.,eE0-9 ]|,(?!\d)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_FORMULA = re.compile(r"'*(\s*[=+\-@#]|[\t\r])")
"""What a spreadsheet would run, or a reader take for a comment, after any apostrophes."""


@dataclass(frozen=True)
class Row:
    """The cells of one line, which is counted from 1."""

    line: int
    cells: list[str]

    @property
    def is_commented(self) -> bool:
        return self.cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(self.cells[0])

    @property
    def filled(self) -> int:
        """The number of cells up to the last that is not empty."""
        return next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1]), 0)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def number_of(cell: str) -> float:
    return float(cell.replace(",", "."))


def escaped(text: str) -> str:
    """The text behind an apostrophe, if a spreadsheet would otherwise run it.

    Examples
    --------
    >>> escaped("=1+1"), escaped("-1.5"), unescaped(escaped("'=1+1"))
    ("'=1+1", '-1.5', "'=1+1")
    """
    return f"'{text}" if _FORMULA.match(text) and not is_number(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _rows(text: str, separator: str) -> Iterator[Row]:
    if separator == " ":
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        row = Row(reader.line_num, list(map(str.strip, cells)))
        if row.filled:
            yield row


def is_numeric(row: Row) -> bool:
    """Whether a row is mostly numbers, with any names before them and any gaps among them."""
    numbers = [is_number(cell) for cell in row.cells if cell.lower() not in GAPS]
    return len(row.cells) > 1 and 2 * sum(numbers) >= len(numbers) > 0 and numbers == sorted(numbers)


def has_numbers(row: Row) -> bool:
    return len(row.cells) > 1 and any(map(is_number, row.cells))


def _count(lines: Sequence[str], separator: str, fits: Callable[[Row], bool]) -> int:
    try:
        return sum(fits(row) for line in lines for row in _rows(line, separator))
    except csv.Error:  # a whole line is too long for one cell
        return 0


def split(text: str) -> tuple[list[Row], str]:
    """The rows that are not empty, and their separator: the first that makes rows of numbers of most lines."""
    lines = [line for line in text.split("\n") if re.search(r"\d", line)]
    lines = [line for line in lines if not line.startswith("#")] or lines
    sample = lines[:: len(lines) // SAMPLED_LINES + 1]
    for fits in is_numeric, has_numbers:  # a table with a bad cell in every row still needs its error message
        counts = {separator: _count(sample, separator, fits) for separator in SEPARATORS}
        if any(counts.values()):
            break
    separator = next(separator for separator, count in counts.items() if 2 * count >= max(counts.values()))
    return list(_rows(text, separator)), separator


def _check_decimal_mark(path: Path, rows: Sequence[Row], separator: str) -> None:
    """Refuse numbers in which a comma or a point may separate thousands."""
    first = {
        mark: next(((row.line, cell) for row in rows for cell in row.cells if mark in cell), None) for mark in ".,"
    }
    unusual = "." if separator == ";" else ","
    if (found := first[unusual]) is None:
        return
    marked = (cell for row in rows for cell in row.cells if unusual in cell)
    if all(first.values()) or all(map(_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f"{path}, line {found[0]}: the {unusual!r} in {found[1]!r} could mark decimals or thousands. "
            "Save the table as CSV with decimal points throughout, and no thousands separators."
        )


def _checked_numbers(path: Path, row: Row) -> list[float]:
    for cell in row.cells:
        if not is_number(cell) and cell.lower() not in GAPS:
            raise InputError(
                f"{path}, line {row.line}: {cell!r} is not a plain number. Correct it, or leave the cell empty."
            )
    return [np.nan if cell.lower() in GAPS else number_of(cell) for cell in row.cells]


def _numbers(path: Path, row: Row) -> list[float]:
    """Only a row that has more than digits and their signs is checked cell by cell."""
    text = " ".join(row.cells)
    if not _NOT_DIGITS.search(text):
        with suppress(ValueError):
            numbers = [float(cell or "nan") for cell in text.replace(",", ".").split(" ")]
            if len(numbers) == len(row.cells):
                return numbers
    return _checked_numbers(path, row)


def values_of(path: Path, rows: Sequence[Row], separator: str) -> NDArray:
    """Rows of equal length as floats, with NaN for gaps."""
    values = np.empty((len(rows), len(rows[0].cells)))
    for place, row in enumerate(rows):
        values[place] = _numbers(path, row)
    _check_decimal_mark(path, rows, separator)
    return values
