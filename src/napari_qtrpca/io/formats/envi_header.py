"""The text of an ENVI header."""

import re
from collections.abc import Iterable
from pathlib import Path

from napari_qtrpca.errors import InputError

LARGEST_HEADER = 1 << 24
PACKING_KEYS = "file compression", "major frame offsets", "minor frame offsets"
STRUCTURE_KEYS = {
    "samples", "lines", "bands", "header offset", "file type", "data type", "interleave", "byte order",
    "wavelength", "wavelength units", "band names", "bbl", "data ignore value", "data file",
    "wavelength name", "data units", *PACKING_KEYS,
}  # fmt: skip
"""The fields that describe the array itself. All others are carried over to a result as they are."""


def listed(values: Iterable[object]) -> str:
    """A list with a line for each entry, because some readers cut lines at 10,000 characters."""
    return "{\n " + ",\n ".join(map(str, values)) + "}"


def braced(items: Iterable[str]) -> str:
    """A list on one line."""
    return "{" + ", ".join(items) + "}"


def parse_header(text: str, path: Path) -> dict[str, str]:
    """The fields by lower-case key. A value in braces keeps them, and may run over many lines."""
    stripped = (line.strip() for line in re.split("[\r\n]", text))
    lines = (line for line in stripped if line and not line.startswith(";"))
    if not next(lines, "").upper().startswith("ENVI"):
        raise InputError(f"{path} is not an ENVI header: it does not begin with the word ENVI.")
    fields: dict[str, str] = {}
    for line in lines:
        key, _, value = line.partition("=")
        key = " ".join(key.lower().split())
        parts = [value.strip()]
        while parts[0].startswith("{") and "}" not in parts[-1]:
            if (more := next(lines, None)) is None:
                raise InputError(f"{path}: the brace after {key!r} is never closed.")
            parts.append(more)
        if not (value := " ".join(parts)):
            continue
        first_value = fields.setdefault(key, value)
        if value != first_value and key in STRUCTURE_KEYS:
            raise InputError(f"{path} gives {key!r} twice, with different values.")
    return fields


class Header:
    """A header file's `fields`. Each method raises an `InputError` that names the file and the field."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size > LARGEST_HEADER:
            raise InputError(f"{path} is larger than {LARGEST_HEADER >> 20} MB, so it is no ENVI header.")
        self.path = path
        self.fields = parse_header(path.read_text("utf-8-sig", "replace"), path)

    def items(self, key: str) -> list[str]:
        """The entries of a list in braces; none if the field is absent."""
        if key not in self.fields:
            return []
        inside = self.fields[key].rsplit("}", 1)[0].lstrip("{")
        return [item.strip() for item in inside.strip().rstrip(",").split(",")]

    def text(self, key: str) -> str | None:
        """A field's value less any braces, or `None` if it is absent or empty."""
        return self.fields.get(key, "").strip("{} ") or None

    def words(self, key: str) -> list[str]:
        """The entries of a list that commas, semicolons or spaces separate."""
        return " ".join(self.items(key)).replace(";", " ").split()

    def numbers(self, key: str, count: int) -> list[float] | None:
        """Exactly `count` numbers, or `None` if the field is absent or empty."""
        if not (words := self.words(key)):
            return None
        try:
            if len(words) == count:
                return [float(word) for word in words]
        except ValueError:
            pass
        raise InputError(
            f"{self.path}: {key!r} must be {count} number{'s' * (count > 1)}, "
            f"not {self.fields[key][:60]!r} ({len(words)} found)."
        )

    def integer(self, key: str, minimum: int, default: int | None = None) -> int:
        """A whole number, which the header must give unless there is a `default`."""
        value = found[0] if (found := self.numbers(key, 1)) else default
        if value is None or not (float(value).is_integer() and value >= minimum):
            raise InputError(f"{self.path} must give {key!r} as a whole number of at least {minimum}.")
        return int(value)
