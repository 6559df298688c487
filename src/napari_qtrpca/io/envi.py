"""ENVI: a text header beside a raw data file."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import maps
from napari_qtrpca.io.portable import one_line, unit_symbol
from napari_qtrpca.io.sources import RawFile
from napari_qtrpca.stack import Stack

TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
LAYOUTS = {"bsq": "CYX", "bil": "YCX", "bip": "YXC"}
DATA_SUFFIXES = "", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube", ".hyspex", ".envi"
LARGEST_HEADER = 1 << 24
_STRUCTURE = {
    "samples", "lines", "bands", "header offset", "file type", "data type", "interleave", "byte order",
    "wavelength", "wavelength units", "band names", "bbl", "data ignore value", "file compression",
    "major frame offsets", "minor frame offsets", "data file",
}  # fmt: skip
_UNITS = {"nm": "Nanometers", "µm": "Micrometers", "mm": "Millimeters", "cm": "Centimeters", "m": "Meters"}


def beside(path: Path, stem: str, suffixes: tuple[str, ...]) -> list[Path]:
    spellings = (
        path.with_name(stem + case(suffix)) for suffix in suffixes for case in (str.lower, str.upper, str.title)
    )
    found = {(each.stat().st_ino or each.name.lower()): each for each in reversed([*filter(Path.is_file, spellings)])}
    return [*reversed(found.values())]


def header_of(data: Path) -> Path | None:
    """The header of a data file: its whole name plus .hdr, or else its stem plus .hdr."""
    return next(iter(beside(data, data.name, (".hdr",)) + beside(data, data.stem, (".hdr",))), None)


def parse_header(text: str, path: Path) -> dict[str, str]:
    """The fields by lower-case key. A value in braces keeps them, and may run over many lines."""
    lines = iter(
        [line.strip() for line in re.split("[\r\n]", text) if line.strip() and not line.lstrip().startswith(";")]
    )
    if not next(lines, "").upper().startswith("ENVI"):
        raise InputError(f"{path} is not an ENVI header: it does not begin with the word ENVI.")
    fields: dict[str, str] = {}
    for line in lines:
        key, equals, value = line.partition("=")
        key, parts = " ".join(key.lower().split()), [value.strip()]
        while parts[0].startswith("{") and "}" not in parts[-1]:
            if (more := next(lines, None)) is None:
                raise InputError(f"{path}: the brace after {key!r} is never closed.")
            parts.append(more)
        value = " ".join(parts)
        if equals and value and fields.setdefault(key, value) != value and key in _STRUCTURE:
            raise InputError(f"{path} gives {key!r} twice, with different values.")
    return fields


def items(value: str) -> list[str]:
    """The entries of a list in braces."""
    return [
        item.strip()
        for item in value.rpartition("}")[0 if "}" in value else 2].lstrip("{").strip().rstrip(",").split(",")
    ]


class Header:
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > LARGEST_HEADER:
            raise InputError(f"{path} is larger than {LARGEST_HEADER >> 20} MB, so it is no ENVI header.")
        self.path, self.fields = path, parse_header(path.read_text("utf-8-sig", "replace"), path)

    def numbers(self, key: str, count: int) -> list[float] | None:
        if not (words := " ".join(items(self.fields.get(key, ""))).replace(";", " ").split()):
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

    def whole(self, key: str, least: int, default: int | None = None) -> int:
        value = found[0] if (found := self.numbers(key, 1)) else default
        if value is None or not (float(value).is_integer() and value >= least):
            raise InputError(f"{self.path} must give {key!r} as a whole number of at least {least}.")
        return int(value)


def _data_of(header: Path) -> Path:
    found = [
        path for path in beside(header, header.stem, DATA_SUFFIXES) if (own := header_of(path)) and own.samefile(header)
    ]
    if len(found) != 1:
        problem = (
            f"could describe {' or '.join(path.name for path in found)}" if found else "has no data file beside it"
        )
        raise InputError(f"{header} {problem}. Open the data file itself.")
    return found[0]


def read(path: Path, variable: str | None = None) -> Stack:
    by_header = path.suffix.lower() == ".hdr"
    header = Header(path if by_header else header_of(path) or path)
    data, fields = _data_of(path) if by_header else path, header.fields
    sizes = {axis: header.whole(key, 1) for axis, key in zip("CYX", ("bands", "lines", "samples"), strict=True)}
    code, order = header.whole("data type", 1), header.whole("byte order", 0, 0)
    layout = LAYOUTS.get(fields.get("interleave", "bsq" if sizes["C"] == 1 else "").strip("{} ").lower())
    if code not in TYPES or order > 1 or not layout:
        raise InputError(
            f"{header.path} needs a data type among {list(TYPES)}, a byte order of 0 or 1, "
            "and an interleave of bsq, bil or bip."
        )
    if packing := next(
        (
            key
            for key in sorted(_STRUCTURE)
            if key.endswith(("compression", "offsets")) and re.search("[1-9]", fields.get(key, ""))
        ),
        None,
    ):
        raise InputError(f"{header.path} uses {packing!r}, which cannot be read. Save it as a plain ENVI file.")
    dtype = np.dtype("<>"[order] + TYPES[code])
    source = RawFile(
        data,
        header.whole("header offset", 0, 0),
        tuple(sizes[axis] for axis in layout),
        dtype,
        tuple(map(layout.index, "CYX")),
    )
    wavelengths, good, nodata = (
        header.numbers("wavelength", sizes["C"]),
        header.numbers("bbl", sizes["C"]),
        header.numbers("data ignore value", 1),
    )
    stack = Stack(
        source.checked(slack=sizes["X"] * dtype.itemsize),
        "CYX",
        wavelengths=tuple(wavelengths) if wavelengths else None,
        wavelength_unit=unit_symbol(fields.get("wavelength units", "").strip("{}")),
        band_names=tuple(items(fields["band names"])) if "band names" in fields else None,
        bad_bands=tuple(band for band, flag in enumerate(good or ()) if not flag),
        nodata=nodata[0] if nodata else None,
        metadata={"envi": {key: value for key, value in fields.items() if key not in _STRUCTURE}},
        files=(header.path, data),
    )
    if "map info" in fields:
        system = ",".join(items(fields.get("coordinate system string", "")))
        return maps.placed(stack, maps.from_map_info(items(fields["map info"]), system))
    if "pixel size" in fields and len(size := items(fields["pixel size"])) >= 2:
        unit = unit_symbol(size[-1].partition("=")[2])
        return stack.but(
            scale={"X": float(size[0]), "Y": float(size[1])}, units=dict.fromkeys("YX", unit) if unit else {}
        )
    return stack


def _plain(text: str) -> str:
    """Text that cannot end a field or a list entry. ENVI has no escapes, so look-alikes stand in."""
    return one_line(text).translate(str.maketrans("{},=", "();:")).strip(" ;") or "-"


def _listed(values: Iterable[object]) -> str:
    # Some readers cut lines at 10,000 characters.
    return "{\n " + ",\n ".join(map(str, values)) + "}"


def allocate(path: Path, stack: Stack) -> RawFile:
    dtype = np.dtype(np.int16 if stack.dtype == np.int8 else stack.dtype).newbyteorder("<")
    bands, lines, samples = stack.shape
    fields: dict[str, object] = {
        "samples": samples,
        "lines": lines,
        "bands": bands,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": next(code for code, name in TYPES.items() if name == dtype.str[1:]),
        "interleave": "bsq",
        "byte order": 0,
        "data ignore value": stack.nodata,
        "wavelength units": stack.wavelength_unit and _UNITS.get(stack.wavelength_unit, _plain(stack.wavelength_unit)),
        "wavelength": stack.wavelengths and _listed(stack.wavelengths),
        "band names": stack.band_names and _listed(map(_plain, stack.band_names)),
        "bbl": _listed(int(band not in stack.bad_bands) for band in range(bands)) if stack.bad_bands else None,
    }
    if place := stack.metadata.get("map"):
        fields |= {
            "map info": f"{{{maps.to_map_info(place)}}}",
            "coordinate system string": place.wkt and f"{{{one_line(place.wkt)}}}",
        }
    elif {"X", "Y"} <= set(stack.scale):
        unit = stack.units.get("X")
        fields["pixel size"] = (
            f"{{{stack.scale['X']}, {stack.scale['Y']}, units={_UNITS.get(unit or '', _plain(unit or 'Pixels'))}}}"
        )
    fields |= stack.metadata.get("envi", {})
    path.write_text(
        "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items() if value is not None),
        "utf-8",
    )
    data = RawFile(path.with_suffix(".img"), 0, stack.shape, dtype)
    with data.path.open("wb") as file:
        file.truncate(data.end)
    return data
