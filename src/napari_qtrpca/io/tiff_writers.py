"""Empty, uncompressed TIFF files, whose pixels are then filled in place."""

import math
from pathlib import Path
from typing import Any

import tifffile

from napari_qtrpca.io import portable
from napari_qtrpca.io.sources import RawFile
from napari_qtrpca.stack import Stack

LARGEST_CLASSIC = (1 << 32) - (1 << 26)
TIMES = {"ns", "µs", "ms", "s", "min", "h"}


def _is_big(stack: Stack) -> bool:
    planes = math.prod(stack.shape[:-2])
    return math.prod(stack.shape) * stack.dtype.itemsize + 512 * planes > LARGEST_CLASSIC


def allocate_pages(path: Path, stack: Stack, **arguments: Any) -> RawFile:
    arguments = {"bigtiff": _is_big(stack), "photometric": "minisblack", "ome": False, **arguments}
    found = tifffile.imwrite(path, shape=stack.shape, dtype=stack.dtype, byteorder="<", returnoffset=True, **arguments)
    assert found
    return RawFile(path, found[0], stack.shape, stack.dtype.newbyteorder("<"))


def allocate_plain(path: Path, stack: Stack) -> RawFile:
    return allocate_pages(path, stack, metadata={"axes": stack.axes, **portable.packed(stack)})


def allocate_ome(path: Path, stack: Stack) -> RawFile:
    fields: dict[str, Any] = {
        "axes": stack.axes,
        "Description": portable.packed_text(stack),
        "Channel": {},
        "Plane": {},
    }
    planes = math.prod(stack.shape[:-2])
    for axis in "ZYX":
        # A size with no unit would be taken as micrometres.
        if axis in stack.scale and portable.converted(1, unit := portable.unit_symbol(stack.units.get(axis)), "m"):
            fields |= {f"PhysicalSize{axis}": abs(stack.scale[axis]), f"PhysicalSize{axis}Unit": unit}
            if stack.position.get(axis) and axis != "Z":
                fields["Plane"] |= {
                    f"Position{axis}": [stack.position[axis]] * planes,
                    f"Position{axis}Unit": [unit] * planes,
                }
    if "T" in stack.scale and (unit := portable.unit_symbol(stack.units.get("T"))) in TIMES:
        fields |= {"TimeIncrement": stack.scale["T"], "TimeIncrementUnit": unit}
    if stack.band_names:
        fields["Channel"]["Name"] = [portable.one_line(name) for name in stack.band_names]
    nanometres = [portable.converted(each, stack.wavelength_unit, "nm") or 0 for each in stack.wavelengths or ()]
    if nanometres and min(nanometres) > 0:
        fields["Channel"] |= {
            "EmissionWavelength": nanometres,
            "EmissionWavelengthUnit": ["nm"] * len(nanometres),
        }
    return allocate_pages(path, stack, ome=True, metadata={key: value for key, value in fields.items() if value})


def allocate_imagej(path: Path, stack: Stack) -> RawFile:
    fields: dict[str, Any] = {"axes": stack.axes, "Info": portable.packed_text(stack)}
    for axis, key in {"X": "unit", "Y": "yunit", "Z": "zunit", "T": "tunit"}.items():
        if axis in stack.units:
            fields[key] = (
                portable.one_line(stack.units[axis])
                .replace("µ", "u")
                .replace("=", " ")
                .encode("ascii", "replace")
                .decode()
            )
    fields |= {
        key: stack.scale[axis] for axis, key in {"Z": "spacing", "T": "finterval"}.items() if axis in stack.scale
    }
    fields |= {
        f"{axis.lower()}origin": -at / stack.scale.get(axis, 1)
        for axis, at in stack.position.items()
        if at and axis in "ZYX"
    }
    if stack.band_names:
        fields["Labels"] = list(stack.band_names) * (stack.sizes["T"] * stack.sizes["Z"])
    resolution = tuple(1 / abs(stack.scale.get(axis, 1)) for axis in "XY")
    # ImageJ reads no BigTIFF, but does read a large file with one page's directory.
    return allocate_pages(
        path,
        stack,
        imagej=True,
        bigtiff=False,
        truncate=_is_big(stack),
        resolution=resolution,
        metadata=fields,
    )
