"""What GDAL knows of an image: its place, its mask, and the meaning of its bands."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from napari_qtrpca.io import maps, masks, portable
from napari_qtrpca.io.failures import reading
from napari_qtrpca.io.formats import side_files
from napari_qtrpca.io.formats.gdal_places import place_of
from napari_qtrpca.io.gdal_files import opened
from napari_qtrpca.io.sources import Reopened
from napari_qtrpca.io.units import converted, unit_symbol
from napari_qtrpca.stack import Stack

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s,.].*)?")
_NOT_CARRIED = re.compile(
    rf"wavelength(_units)?|fwhm(_um)?|central_wavelength_um|bbl|{portable.KEY}|(statistics|tifftag)_.*|ns|bidx",
    re.IGNORECASE,
)
"""Items that the stack's fields hold, that hold only for the input, or that are names of rasterio's arguments."""
_ALPHA_REACH = 256
"""Within this many pixels of the middle, a true alpha channel is mostly transparent or opaque."""
_STRUCTURAL_DOMAINS = "IMAGE_STRUCTURE", "SUBDATASETS", "DERIVED_SUBDATASETS", "RPC", "COLOR_PROFILE", "EXIF", "xml:"


class _Validity:
    """The masks of a file's first `count` bands as a CYX array, which is 0 where nothing was measured."""

    dtype = np.dtype(np.uint8)

    def __init__(self, path: Path, page: int, count: int) -> None:
        self.file = opened(_name_of(path, page))
        self.shape = count, *self.file.shape

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        bands, rows, columns = (np.arange(size)[part] for size, part in zip(self.shape, region, strict=True))
        if not (len(bands) and len(rows) and len(columns)):
            return np.empty((len(bands), len(rows), len(columns)), self.dtype)
        span = (rows.min(), rows.max() + 1), (columns.min(), columns.max() + 1)
        valid = self.file.read_masks((bands + 1).tolist(), window=span)
        return valid[:, rows - rows.min()][:, :, columns - columns.min()]


def _name_of(path: Path, page: int) -> Path | str:
    return f"GTIFF_DIR:{page + 1}:{path}" if page else path


def _items(file: DatasetReader, band: int) -> dict[str, str]:
    return {key.lower(): text for key, text in (file.tags(band, ns="IMAGERY") | file.tags(band)).items()}


def _quantity(items: dict[str, str], key: str, key_in_micrometres: str) -> tuple[float, str | None]:
    """A band's wavelength or width, and its unit. It is NaN if the band has none."""
    for name, usual_unit in (key, items.get("wavelength_units")), (key_in_micrometres, "µm"):
        if found := _QUANTITY.fullmatch(items.get(name, "")):
            return float(found[1]), unit_symbol(found[2] or usual_unit)
    return math.nan, None


def _in_unit(quantities: Sequence[tuple[float, str | None]], unit: str | None) -> tuple[float, ...] | None:
    values = tuple(
        value if own in (unit, None) else converted(value, own, unit) or math.nan for value, own in quantities
    )
    return None if np.isnan(values).all() else values


def _wavelength(items: dict[str, str]) -> tuple[float, str | None]:
    return _quantity(items, "wavelength", "central_wavelength_um")


def _is_alpha(file: DatasetReader, band: int) -> bool:
    """GDAL calls the fourth of four bands of bytes alpha unless told not to, even if it holds infrared light."""
    if file.colorinterp[band - 1] != ColorInterp.alpha or not math.isnan(_wavelength(_items(file, band))[0]):
        return False
    if name := file.descriptions[band - 1]:
        return bool(re.search("alpha|mask|transparen", name, re.IGNORECASE))
    middle = [(max(size // 2 - _ALPHA_REACH, 0), min(size // 2 + _ALPHA_REACH, size)) for size in file.shape]
    values = file.read(band, window=tuple(middle))
    return bool(np.isin(values, (values.min(), values.max())).mean() > 0.5)


def _with_mask(stack: Stack, file: DatasetReader, path: Path, page: int) -> Stack:
    flags = file.mask_flag_enums[0]
    if flags == [MaskFlags.nodata] or {MaskFlags.all_valid, MaskFlags.alpha} & set(flags):
        return stack
    count = file.count if MaskFlags.per_dataset not in flags and file.count == stack.sizes["C"] else 1
    return masks.with_mask(stack, Reopened(_Validity, path, page, count, shape=(count, *file.shape), dtype=np.uint8))


def _with_bands(stack: Stack, file: DatasetReader, bands: Sequence[int]) -> Stack:
    items = [_items(file, band) for band in bands]
    centres = [_wavelength(each) for each in items]
    unit = next((unit for _, unit in centres if unit), None)
    by_band = list(zip(file.descriptions, file.scales, file.offsets, file.units, strict=True))
    names, gains, offsets, value_units = zip(*(by_band[band - 1] for band in bands), strict=True)
    numbered_names = tuple(name or f"Band {band}" for band, name in zip(bands, names, strict=True))
    found = {
        "wavelengths": _in_unit(centres, unit),
        "wavelength_unit": unit,
        "bandwidths": _in_unit([_quantity(each, "fwhm", "fwhm_um") for each in items], unit),
        "band_names": numbered_names if any(names) else None,
        "bad_bands": tuple(band for band, each in enumerate(items) if not float(each.get("bbl", 1))),
        "gains": gains if set(gains) != {1} else None,
        "offsets": offsets if any(offsets) else None,
        "value_unit": value_units[0] if len(set(value_units)) == 1 else None,
    }
    return stack.but(**{name: value for name, value in found.items() if value})


def _other_items(file: DatasetReader, bands: Sequence[int]) -> list[tuple[int, str | None, dict[str, str]]]:
    """What a result carries over: each band's number in it, or 0 for the whole, a domain, and its items."""
    listed = []
    for number, band in enumerate((0, *bands)):
        domains = (domain for domain in file.tag_namespaces(band) if not domain.startswith(_STRUCTURAL_DOMAINS))
        for domain in None, *filter(None, domains):
            items = {key: text for key, text in file.tags(band, ns=domain).items() if not _NOT_CARRIED.fullmatch(key)}
            if items:
                listed.append((number, domain, items))
    return listed


def _with_place(stack: Stack, file: DatasetReader, path: Path) -> Stack:
    if not (place := place_of(file)):
        return stack
    if not place.wkt and (projection := side_files.projection_of(path)):
        with reading(projection):
            place = place._replace(wkt=CRS.from_wkt(projection.read_text("utf-8-sig", "replace").strip()).to_wkt())
        stack = stack.but(files=(*stack.files, projection))
    return maps.placed(stack.but(format="geotiff"), place)


def described(stack: Stack, path: Path, page: int) -> Stack:
    """The stack with all that GDAL reads in a page of its file, and in the files beside it."""
    with opened(_name_of(path, page)) as file:
        # GDAL gives a PNG's transparent colour, which is masked already, as a no-data value.
        nodata = stack.nodata if file.nodata is None or masks.has_mask(stack) else file.nodata
        stack = _with_mask(stack, file, path, page)
        alpha = next((band for band in file.indexes if _is_alpha(file, band)), None)
        if alpha and file.count == stack.sizes["C"] > 1:
            stack = masks.with_alpha(stack, alpha - 1)
        bands = [band for band in file.indexes if band != alpha]
        if len(bands) == stack.sizes["C"]:
            stack = _with_bands(stack, file, bands)
        else:
            bands = []  # the stack's bands are pages, of which GDAL describes one
        # A no-data value that another program took away stays away.
        stack = portable.unpacked(stack, file.tags().get(portable.KEY)).but(
            nodata=nodata,
            metadata=stack.metadata | {"gdal": _other_items(file, bands)},
            files=(*stack.files, *side_files.read_by_gdal(path)),
        )
        return _with_place(stack, file, path)
