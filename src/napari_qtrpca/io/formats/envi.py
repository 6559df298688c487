"""ENVI: a text header beside a raw data file."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import maps, masks
from napari_qtrpca.io.failures import needing
from napari_qtrpca.io.formats import envi_calibration, envi_files
from napari_qtrpca.io.formats.envi_header import PACKING_KEYS, STRUCTURE_KEYS, Header, braced, listed
from napari_qtrpca.io.portable import one_line
from napari_qtrpca.io.sources import RawFile, fill
from napari_qtrpca.io.units import unit_symbol
from napari_qtrpca.stack import Stack

TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
LAYOUTS = {"bsq": "CYX", "bil": "YCX", "bip": "YXC"}
_SIZE_KEYS = {"C": "bands", "Y": "lines", "X": "samples"}
_UNITS = {"nm": "Nanometers", "µm": "Micrometers", "mm": "Millimeters", "cm": "Centimeters", "m": "Meters"}
_INTERPRETED_KEYS = {*STRUCTURE_KEYS, *envi_calibration.GAIN_KEYS, *envi_calibration.OFFSET_KEYS}


def _source(header: Header, data: Path) -> RawFile:
    """The data file as a CYX array."""
    sizes = {axis: header.integer(key, minimum=1) for axis, key in _SIZE_KEYS.items()}
    type_code = header.integer("data type", minimum=1)
    byte_order = header.integer("byte order", minimum=0, default=0)
    interleave = header.fields.get("interleave", "bsq" if sizes["C"] == 1 else "")
    layout = LAYOUTS.get(interleave.strip("{} ").lower())
    if type_code not in TYPES or byte_order > 1 or not layout:
        raise InputError(
            f"{header.path} needs a data type among {list(TYPES)}, a byte order of 0 or 1, "
            "and an interleave of bsq, bil or bip."
        )
    for key in PACKING_KEYS:
        if re.search("[1-9]", header.fields.get(key, "")):
            raise InputError(f"{header.path} uses {key!r}, which cannot be read. Save it as a plain ENVI file.")
    dtype = np.dtype("<>"[byte_order] + TYPES[type_code])
    offset = header.integer("header offset", minimum=0, default=0)
    source = RawFile(data, offset, tuple(sizes[axis] for axis in layout), dtype, tuple(map(layout.index, "CYX")))
    return source.checked(slack=sizes["X"] * dtype.itemsize)


def _by_gdal(place: maps.Place) -> maps.Place | None:
    with needing(maps.EXTRA, "Converting an ENVI header's map position"):
        from napari_qtrpca.io.formats import gdal_places
    return gdal_places.from_envi(place.envi or {})


def _with_geometry(stack: Stack, header: Header) -> Stack:
    fields = {key: header.items(key) for key in maps.ENVI_KEYS if header.words(key)}
    if fields.keys() & {"map info", "geo points", "rpc info"}:
        others = {key: value for key, value in stack.metadata["envi"].items() if key not in maps.ENVI_KEYS}
        place = maps.from_envi(fields)._replace(by_gdal=_by_gdal)
        stack = maps.placed(stack.but(metadata=stack.metadata | {"envi": others}), place)
    if "map info" in fields:
        return stack
    pixel_size = header.items("pixel size")
    if len(pixel_size) < 2:
        return stack
    scale = {"X": float(pixel_size[0]), "Y": float(pixel_size[1])}
    unit = unit_symbol(pixel_size[-1].partition("=")[2])
    return stack.but(scale=scale, units=dict.fromkeys("YX", unit) if unit else {})


def _with_bandwidths(stack: Stack, header: Header) -> Stack:
    """Widths that do not fit the bands change no value, so they are only carried over."""
    with contextlib.suppress(InputError):
        if widths := header.numbers("fwhm", stack.sizes["C"]):
            others = {key: value for key, value in stack.metadata["envi"].items() if key != "fwhm"}
            return stack.but(bandwidths=tuple(widths), metadata=stack.metadata | {"envi": others})
    return stack


def read(path: Path, variable: str | None = None) -> Stack:
    header = Header(envi_files.header_of(path) or path)
    data = envi_files.data_of(path) if path == header.path else path
    bands = header.integer("bands", minimum=1)
    wavelengths = header.numbers("wavelength", bands)
    good_bands = header.numbers("bbl", bands)
    nodata = header.numbers("data ignore value", 1)
    source = _source(header, data)
    calibration = envi_calibration.read(header, bands)
    stack = Stack(
        source,
        "CYX",
        wavelengths=tuple(wavelengths) if wavelengths else None,
        wavelength_unit=unit_symbol(header.text("wavelength units")),
        spectral_name=header.text("wavelength name"),
        value_unit=header.text("data units"),
        band_names=tuple(header.items("band names")) or None,
        bad_bands=tuple(band for band, good in enumerate(good_bands or ()) if not good),
        nodata=nodata[0] if nodata else None,
        gains=calibration.gains,
        offsets=calibration.offsets,
        metadata={
            "envi": {key: value for key, value in header.fields.items() if key not in _INTERPRETED_KEYS},
            "envi_calibration": calibration,
        },
        files=(header.path, data),
    )
    return _with_geometry(_with_bandwidths(stack, header), header)


def _plain(text: str) -> str:
    """Text that cannot end a field or a list entry. ENVI has no escapes, so look-alikes stand in."""
    return one_line(text).translate(str.maketrans("{},=", "();:")).strip(" ;") or "-"


def _map_fields(place: maps.Place) -> Mapping[str, list[str]] | None:
    if place.envi:
        return place.envi
    with needing(maps.EXTRA, "Writing a map position to ENVI"):
        from napari_qtrpca.io.formats import gdal_places
    standard = place.standard()
    return gdal_places.to_envi(standard) if standard else None


def loses_system(stack: Stack) -> bool:
    """Whether the stack has a place on a map that a header cannot give."""
    return maps.is_placed(stack) and _map_fields(stack.metadata["map"]) is None


def _unit_name(unit: str) -> str:
    return _UNITS.get(unit) or _plain(unit)


def _header_text(stack: Stack, dtype: np.dtype) -> str:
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
        "data ignore value": masks.nodata_to_declare(stack),
        "data units": stack.value_unit and _plain(stack.value_unit),
        "wavelength name": stack.spectral_name and _plain(stack.spectral_name),
        "wavelength units": stack.wavelength_unit and _unit_name(stack.wavelength_unit),
        "wavelength": stack.wavelengths and listed(stack.wavelengths),
        "fwhm": listed(stack.bandwidths) if stack.bandwidths else None,
        "band names": stack.band_names and listed(map(_plain, stack.band_names)),
        "bbl": listed(int(band not in stack.bad_bands) for band in range(bands)) if stack.bad_bands else None,
    }
    if place := stack.metadata.get("map"):
        fields |= {key: braced(items) for key, items in (_map_fields(place) or {}).items()}
    elif {"X", "Y"} <= set(stack.scale):
        unit = _unit_name(stack.units.get("X") or "Pixels")
        fields["pixel size"] = f"{{{stack.scale['X']}, {stack.scale['Y']}, units={unit}}}"
    fields |= stack.metadata.get("envi", {}) | envi_calibration.fields_of(stack)
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items() if value is not None)


def write(path: Path, stack: Stack) -> None:
    # ENVI has no signed bytes.
    dtype = np.dtype(np.int16 if stack.dtype == np.int8 else stack.dtype).newbyteorder("<")
    path.write_text(_header_text(stack, dtype), "utf-8")
    data = RawFile(path.with_suffix(envi_files.WRITTEN_DATA_ENDING), 0, stack.shape, dtype)
    with data.path.open("wb") as file:
        file.truncate(data.end)
    fill(data, stack)
