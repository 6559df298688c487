"""Writing a stack, block by block and atomically."""

import os
from collections.abc import Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import maps
from napari_qtrpca.runtime.atomic import replacing
from napari_qtrpca.stack import Stack, as_dask, rearranged

BLOCK_ENTRIES = 1 << 22
BLOCK_ROWS = 256


class Format(NamedTuple):
    """`allocate` names the function that writes the metadata and returns an array to fill."""

    ending: str
    allocate: str
    order: str | None


FORMATS = {
    "ome-tiff": Format(".ome.tif", "tiff_writers.allocate_ome", "RTZCYX"),
    "imagej": Format(".tif", "tiff_writers.allocate_imagej", "TZCYX"),
    "tiff": Format(".tif", "tiff_writers.allocate_plain", "RTZCYX"),
    "geotiff": Format(".tif", "geotiff.allocate", "CYX"),
    "envi": Format(".hdr", "envi.allocate", "CYX"),
    "ome-zarr": Format(".ome.zarr", "zarr.allocate", "TCZYX"),
    "npy": Format(".npy", "npy.allocate", None),
}
ENVI_DATA = ".img"


def _holds(name: str, stack: Stack) -> bool:
    order = FORMATS[name].order
    fits = order is None or all(axis in order or size == 1 for axis, size in stack.sizes.items())
    return fits and (name != "imagej" or stack.dtype.name in ("uint8", "uint16", "int16", "float32"))


def default_format(stack: Stack) -> str:
    """The format that the stack came in, if that can be written and can hold it; else OME-TIFF."""
    name = {"zarr": "ome-zarr", "tiff": "ome-tiff"}.get(stack.format, stack.format)
    return name if name in FORMATS and _holds(name, stack) else "ome-tiff"


def _format_of(path: Path, stack: Stack) -> str:
    name = path.name.lower()
    if name.endswith((".ome.tif", ".ome.tiff")):
        return "ome-tiff"
    if name.endswith((".tif", ".tiff")):
        return next(
            each
            for each in ("geotiff", "imagej", "tiff")
            if _holds(each, stack) and (each != "geotiff" or "map" in stack.metadata)
        )
    if found := {".hdr": "envi", ENVI_DATA: "envi", ".zarr": "ome-zarr", ".npy": "npy"}.get(path.suffix.lower()):
        return found
    raise InputError(
        f"Cannot tell a format from the name {path.name}. End it with .ome.tif, .tif, .hdr, .ome.zarr or .npy."
    )


def check_format(name: str, stack: Stack) -> None:
    if name not in FORMATS:
        raise InputError(f"format={name!r} is not one of {', '.join(FORMATS)}.")
    if not _holds(name, stack):
        raise InputError(f"The {name} format cannot hold {stack.dtype} with the axes {stack.axes}. Use ome-tiff.")
    if maps.loses_system(stack, name):
        raise InputError(
            f"This coordinate system cannot be carried over to {name}. Write {stack.format}, and convert with GDAL."
        )


def files_of(path: Path) -> list[Path]:
    """Every file that writing `path` makes; the one that names the whole comes first."""
    return (
        [path.with_suffix(".hdr"), path.with_suffix(ENVI_DATA)]
        if path.suffix.lower() in (".hdr", ENVI_DATA)
        else [path]
    )


def refuse_inputs(targets: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Raise `InputError` if writing a target would change an input, through a link or a folder too."""
    sources = {os.path.normcase(os.path.realpath(path)) + os.sep for path in inputs}
    for target in targets:
        place, exists = os.path.normcase(os.path.realpath(target)) + os.sep, target.exists()
        for source in sources:
            if (
                place.startswith(source)
                or source.startswith(place)
                or (exists and Path(source).exists() and target.samefile(Path(source)))
            ):
                raise InputError(f"Writing {target} would change the input {Path(source)}. Choose another place.")


def _described(data: Any, like: Stack | None, axes: str | None) -> Stack:
    """The data with its axes, and with as much of `like`'s metadata as fits it."""
    if isinstance(data, Stack):
        like, data = like or data, data.source
    data = data if hasattr(data, "shape") else np.asarray(data)
    unnamed = Stack(data, "?" * len(data.shape))
    if like is None:
        return unnamed.named(axes)
    like = like.named(axes if "?" in like.axes and axes and len(axes) == len(like.axes) else None)
    stack = like.but(
        source=data,
        axes=unnamed.named(
            axes or (like.axes if len(like.axes) == len(data.shape) else like.axes.replace("R", ""))
        ).axes,
    )
    if stack.sizes["C"] != like.sizes["C"]:
        raise InputError(f"The data has {stack.sizes['C']} bands, but like= describes {like.sizes['C']}.")
    return stack


def _chunks(shape: tuple[int, ...], axes: str) -> list[int]:
    """Blocks of whole rows, which make long writes and meet few tiles."""
    chunks, room = [], BLOCK_ENTRIES
    for axis, size in zip(axes[::-1], shape[::-1], strict=True):
        chunks.append(max(min(size, room, BLOCK_ROWS if axis == "Y" else size), 1))
        room //= chunks[-1]
    return chunks[::-1]


def write(
    path: str | PathLike[str],
    data: Any,
    like: Stack | None = None,
    *,
    axes: str | None = None,
    format: str | None = None,
    overwrite: bool = False,
    drafts: Path | None = None,
) -> Path:
    """Write an array or a `Stack`. The file appears whole or not at all.

    Parameters
    ----------
    path : path
        Its ending picks the format: ``.ome.tif``, ``.tif`` (GeoTIFF if `like` has a map position, else
        ImageJ), ``.hdr`` (ENVI), ``.ome.zarr`` or ``.npy``.
    data : array or Stack
    like : Stack, optional
        Gives the axes, wavelengths, units, position and bad bands. NaN is written as its no-data value.
    axes : str, optional
        The data's axes, where they differ from `like`'s or there is none.
    format : str, optional
        One of `FORMATS`, in place of the one that the ending picks.
    overwrite : bool
        Replace a file that exists. A file that `like` or `data` was read from is never replaced.
    drafts : Path, optional
        A folder on the same disk for the unfinished file.
    """
    stack, path = _described(data, like, axes), Path(path).expanduser().absolute()
    name = format or _format_of(path, stack)
    check_format(name, stack)
    path, *_ = targets = files_of(path)
    refuse_inputs(targets, (*stack.files, *getattr(data, "files", ())))
    if not overwrite and (existing := next(filter(Path.exists, targets), None)):
        raise InputError(f"{existing} exists. Choose another name, or allow overwrite.")

    order = FORMATS[name].order or stack.axes
    if name in ("ome-tiff", "tiff", "ome-zarr"):
        order = "".join(axis for axis in order if axis in stack.axes + "YX" and (axis != "R" or stack.sizes["R"] > 1))
    chunks = dict(zip(order, _chunks(tuple(stack.sizes[axis] for axis in order), order), strict=True))
    array = as_dask(stack.source, stack.axes, [chunks.get(axis, 1) for axis in stack.axes])
    dtype = np.dtype(np.uint8 if stack.dtype == bool else np.float32 if stack.dtype == np.float16 else stack.dtype)
    array = rearranged(array, stack.axes, order).map_blocks(
        _filled, dtype, stack.nodata, dtype=dtype, meta=np.empty((0,) * len(order), dtype)
    )
    module, _, function = FORMATS[name].allocate.partition(".")
    with replacing(path, drafts) as draft:
        target = getattr(import_module(f"napari_qtrpca.io.{module}"), function)(
            draft, stack.but(source=array, axes=order)
        )
        array.store(target, lock=False)
    return path


def _filled(block: NDArray, dtype: np.dtype, nodata: float | None) -> NDArray:
    """The block with its gaps as the no-data value, or else as NaN."""
    if np.ma.is_masked(block) and nodata is None and dtype.kind != "f":
        raise InputError("A masked array of integers needs like= with a no-data value.")
    block = (
        np.ma.filled(block.astype(dtype, copy=False), np.nan if nodata is None else nodata)
        if np.ma.is_masked(block)
        else np.asarray(block, dtype)
    )
    return np.where(np.isnan(block), dtype.type(nodata), block) if nodata is not None and dtype.kind == "f" else block
