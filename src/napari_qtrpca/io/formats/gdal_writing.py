"""Giving a TIFF file its place and its bands' meaning, in the fields that GDAL reads."""

import math
from pathlib import Path

import numpy as np
from rasterio.io import DatasetWriter

from napari_qtrpca.io import masks, portable
from napari_qtrpca.io.formats import gdal_places
from napari_qtrpca.io.gdal_files import opened
from napari_qtrpca.io.units import converted
from napari_qtrpca.stack import Stack

_IN_OWN_FIELDS = "nodata", "wavelengths", "bandwidths", "gains", "offsets", "value_unit"
"""These stay out of our notes, where they would outlive an edit by another program."""


def _describe_band(file: DatasetWriter, stack: Stack, index: int) -> None:
    band = index + 1
    unit = stack.wavelength_unit
    spectral = ("wavelength", "CENTRAL_WAVELENGTH_UM", stack.wavelengths), ("fwhm", "FWHM_UM", stack.bandwidths)
    for key, key_in_micrometres, values in spectral:
        if not values or math.isnan(value := float(values[index])):
            continue
        file.update_tags(band, **{key: repr(value)})
        if micrometres := converted(value, unit, "µm"):
            file.update_tags(band, ns="IMAGERY", **{key_in_micrometres: f"{micrometres:.12g}"})
    if unit:
        file.update_tags(band, wavelength_units=unit)
    if stack.bad_bands:
        file.update_tags(band, bbl=int(index not in stack.bad_bands))
    if stack.band_names:
        file.set_band_description(band, stack.band_names[index])
    if stack.value_unit:
        file.set_band_unit(band, stack.value_unit)


def describe(path: Path, stack: Stack) -> None:
    """Add the stack's metadata to a TIFF file that holds its pixels."""
    with opened(path, "r+") as file:
        for band, domain, items in stack.metadata.get("gdal", ()):
            if band <= file.count:
                file.update_tags(band, ns=domain, **items)
        file.update_tags(**{portable.KEY: portable.packed_text(stack.but(**dict.fromkeys(_IN_OWN_FIELDS)))})
        for index in range(file.count):
            _describe_band(file, stack, index)
        if stack.gains:
            file.scales = stack.gains
        if stack.offsets:
            file.offsets = stack.offsets
        if (nodata := masks.nodata_to_declare(stack)) is not None and _holds(stack, nodata):
            file.nodata = nodata
        if (own := stack.metadata.get("map")) and (place := own.standard()):
            gdal_places.set_place(file, place)


def _holds(stack: Stack, value: float) -> bool:
    """Whether the stack's type reaches the value. No entry can have one past that, and rasterio refuses it."""
    limits = np.finfo(stack.dtype) if stack.dtype.kind == "f" else np.iinfo(stack.dtype)
    return float(limits.min) <= value <= float(limits.max) if math.isfinite(value) else stack.dtype.kind == "f"
