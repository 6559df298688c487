"""HDF5 and NeXus."""

from pathlib import Path

import h5py
import numpy as np

from napari_qtrpca.io.sources import Reopened
from napari_qtrpca.io.units import unit_symbol
from napari_qtrpca.io.variables import choose
from napari_qtrpca.stack import Stack, axes_from_names

LONGEST_DEFAULT_CHAIN = 8
"""Links can make a NeXus file's `default` attributes lead in a circle."""


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _open(path: Path, name: str) -> h5py.Dataset:
    return h5py.File(path, "r", locking=False)[name]


def numeric_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Every array of real numbers in the file, by its path there."""
    found = {}

    def note(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "buif" and item.shape:
            found[name] = item

    file.visititems(note)
    return found


def lazy(dataset: h5py.Dataset) -> Reopened:
    """The dataset as an array that outlives its open file. Behind a link, that is not the file that was opened."""
    return Reopened(_open, Path(dataset.file.filename), dataset.name, shape=dataset.shape, dtype=dataset.dtype)


def _files_of(dataset: h5py.Dataset) -> list[Path]:
    """The dataset's own file, and those that hold its values if it is virtual or stored outside."""
    own = Path(dataset.file.filename)
    virtual = [own.parent / source.file_name for source in dataset.virtual_sources()] if dataset.is_virtual else []
    external = [Path(name).absolute() for name, _, _ in dataset.external or ()]
    return [path for path in (own, *virtual, *external) if path.is_file()]


def _nexus_signal(group: h5py.Group) -> h5py.Dataset | None:
    """The cube that NeXus's chain of `default` attributes leads to."""
    for _ in range(LONGEST_DEFAULT_CHAIN):
        name = _text(group.attrs.get("signal", group.attrs.get("default", "")))
        if not name or name not in group:
            break
        member = group[name]
        if isinstance(member, h5py.Dataset):
            return member if member.ndim > 2 else None
        group = member
    return None


def _nexus_axes(dataset: h5py.Dataset) -> list[str]:
    """Each axis's name, from an `axes` list or else from the `axis` numbers of the datasets beside this one."""
    group = dataset.parent
    listed = group.attrs.get("axes", dataset.attrs.get("axes", ()))
    if isinstance(listed, str | bytes):
        listed = _text(listed).replace(":", ",").split(",")
    if len(listed) == dataset.ndim:
        return [_text(name) for name in listed]
    numbered = {
        _text(item.attrs["axis"]): name for name, item in group.items() if item is not None and "axis" in item.attrs
    }
    return [numbered.get(str(axis + 1), "") for axis in range(dataset.ndim)]


def _scales(dataset: h5py.Dataset) -> list[tuple[str, object]]:
    """Each axis's name and whatever holds its coordinates, from dimension scales or else from NeXus's fields."""
    scales: list[tuple[str, object]] = []
    for dimension, name in zip(dataset.dims, _nexus_axes(dataset), strict=True):
        if len(dimension):
            scale_name = dimension[0].name.rpartition("/")[2]
            scales.append((dimension.label or name or scale_name, dimension[0]))
        else:
            scales.append((dimension.label or name, dataset.parent.get(name) if name else None))
    return scales


def _with_wavelengths(stack: Stack, coordinates: object) -> Stack:
    if not (isinstance(coordinates, h5py.Dataset) and coordinates.ndim == 1 and coordinates.dtype.kind in "uif"):
        return stack
    unit = coordinates.attrs.get("units", coordinates.attrs.get("Unit", ""))
    return stack.but(
        wavelengths=tuple(map(float, coordinates[()])),
        wavelength_unit=unit_symbol(_text(unit)),
        files=(*stack.files, *_files_of(coordinates)),
    )


def read(path: Path, variable: str | None = None) -> Stack:
    with h5py.File(path, "r", locking=False) as file:
        dataset = _nexus_signal(file) if variable is None else file.get(variable)
        if not isinstance(dataset, h5py.Dataset):
            datasets = numeric_datasets(file)
            dataset = datasets[choose(path, {name: each.shape for name, each in datasets.items()}, variable)]
        scales = _scales(dataset)
        # Names such as "photon_energy" and "sample_x" end in what they are.
        axes = axes_from_names(name.rpartition("_")[2] for name, _ in scales) or "?" * dataset.ndim
        fill_value = np.ravel(dataset.attrs.get("_FillValue", ()))
        nodata = float(fill_value[0]) if fill_value.size else None
        stack = Stack(lazy(dataset), axes, nodata=nodata, files=tuple(_files_of(dataset)))
        return _with_wavelengths(stack, scales[axes.index("C")][1]) if "C" in axes else stack
