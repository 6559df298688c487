"""Which reader a path needs."""

import os
import re
from importlib import import_module
from os import PathLike
from pathlib import Path

from napari_qtrpca.errors import InputError
from napari_qtrpca.io import envi
from napari_qtrpca.io.sources import reading
from napari_qtrpca.stack import Stack

READERS = {
    suffix: module
    for module, suffixes in {
        "tiff": ".tif .tiff .btf .tf8 .lsm",
        "envi": ".hdr",
        "matlab": ".mat",
        "hdf5": ".h5 .hdf5 .hdf .he5 .nxs .nx .nx5",
        "npy": ".npy",
        "pictures": ".png .jpg .jpeg",
        "nd2": ".nd2",
        "lif": ".lif",
        "czi": ".czi",
    }.items()
    for suffix in suffixes.split()
}
EXTRAS = {"nd2": "nd2", "liffile": "lif", "pylibCZIrw": "czi"}
SAVED = "low_rank", "sparse"
ZARR_MARKERS = "zarr.json", ".zarray", ".zgroup"


def natural_order(path: Path) -> list[int | str]:
    """A sort key that puts band2 before band10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def _reader(path: Path) -> str | None:
    if path.is_dir():
        return "zarr" if any((path / marker).exists() for marker in ZARR_MARKERS) else "folder"
    return READERS.get(path.suffix.lower()) or ("envi" if envi.header_of(path) else None)


def stacks_in(folder: Path, deep: bool = True) -> list[Path]:
    """A folder's stacks in natural order, with its subfolders that are stacks if `deep`."""
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    found = (path for path in visible if (deep and is_stack(path) if path.is_dir() else path.suffix.lower() in READERS))
    return sorted(found, key=natural_order)


def is_stack(path: Path) -> bool:
    """Whether `path` is one stack: a file of a known format, a Zarr store, or a folder of one image a band."""
    reader = _reader(path)
    if reader == "folder":
        return bool(import_module("napari_qtrpca.io.folder").is_band_folder(path))
    return bool(reader) and (reader != "envi" or path.suffix.lower() in (".hdr", *envi.DATA_SUFFIXES))


def identity_of(path: Path) -> Path:
    """One path for each stack, however it was named: an ENVI pair goes by its header."""
    return Path(
        os.path.realpath((envi.header_of(path) if path.is_file() and _reader(path) == "envi" else None) or path)
    )


def files_behind(path: Path) -> list[Path]:
    """The files that a stack may be read from, as far as their names tell."""
    if path.is_file() and _reader(path) == "envi":
        return [path, identity_of(path), *envi.beside(path, identity_of(path).stem, envi.DATA_SUFFIXES)]
    return [] if path.is_dir() and _reader(path) == "folder" else [path]


def stem_of(path: Path) -> str:
    """The name without its format's endings."""
    endings = "|".join(map(re.escape, [*READERS, *envi.DATA_SUFFIXES[1:], ".ome", ".zarr"]))
    return re.sub(f"(?<=.)({endings})+$", "", path.name, flags=re.IGNORECASE)


def is_result(path: Path) -> bool:
    """Whether a batch wrote this file, going by its name and the report or tiles beside it."""
    stem = stem_of(path)
    names = (stem.removesuffix(f"_{part}") for part in SAVED if stem.endswith(f"_{part}"))
    return any(
        path.with_name(f"{name}_report.json").exists() or path.with_name(f".{name}_report.tiles").exists()
        for name in names
    )


def read(path: str | PathLike[str], variable: str | None = None) -> Stack:
    """Open a file, or a folder of one image a band, without reading its pixels.

    Parameters
    ----------
    path : path
        TIFF (plain, OME, ImageJ, Geo, LSM), ENVI, MATLAB, HDF5, NeXus, Zarr, OME-Zarr, NumPy, PNG,
        JPEG, ND2, LIF or CZI.
    variable : str, optional
        Which array, series or scene to read from a file that holds several.
    """
    path = Path(path).expanduser()
    with reading(path):
        path.stat()
        path = path.resolve() if path.name in ("", "..") else path.absolute()
        if (reader := _reader(path)) is None:
            raise InputError(
                f"{path} is not of a known format, and has no ENVI header beside it. Known: {' '.join(READERS)} .zarr"
            )
        try:
            stack: Stack = import_module(f"napari_qtrpca.io.{reader}").read(path, variable)
        except ModuleNotFoundError as error:
            if extra := EXTRAS.get(str(error.name).partition(".")[0]):
                raise InputError(
                    f'Reading {path} needs the "{extra}" extra: pip install "napari-qtrpca[{extra}]"'
                ) from None
            raise
    if stack.dtype.kind not in "buif":
        raise InputError(f"{path} holds {stack.dtype}, not real numbers.")
    # Vendors' lists sometimes describe another cube than the one in the file.
    bands = stack.sizes["C"] if "?" not in stack.axes else -1
    mismatched = {name: None for name in ("wavelengths", "band_names") if len(getattr(stack, name) or ()) != bands}
    return stack.but(
        name=stem_of(path), files=stack.files or (path,), variable=variable, format=stack.format or reader, **mismatched
    )
