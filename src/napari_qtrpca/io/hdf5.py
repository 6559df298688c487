"""HDF5 and NeXus."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_qtrpca.io.portable import unit_symbol
from napari_qtrpca.io.sources import Reopened, choose
from napari_qtrpca.stack import Stack, axes_from_names


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _open(path: Path, name: str) -> h5py.Dataset:
    return h5py.File(path, "r", locking=False)[name]


def numeric_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    found = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "buif" and item.shape:
            found[name] = item

    file.visititems(note)
    return found


def lazy(path: Path, dataset: h5py.Dataset) -> Reopened:
    return Reopened(_open, path, dataset.name, shape=dataset.shape, dtype=dataset.dtype)


def _nexus_signal(group: h5py.Group) -> h5py.Dataset | None:
    """The dataset that NeXus's chain of `default` attributes leads to."""
    for _ in range(8):
        if (name := _text(group.attrs.get("signal", group.attrs.get("default", "")))) not in group or not name:
            break
        if isinstance(group := group[name], h5py.Dataset):
            return group if group.ndim > 2 else None
    return None


def _scales(dataset: h5py.Dataset) -> list[tuple[str, Any]]:
    """Each axis's name and coordinates, from dimension scales or from either of NeXus's conventions."""
    group = dataset.parent
    listed = group.attrs.get("axes", dataset.attrs.get("axes", ()))
    names = (
        _text(listed).replace(":", ",").split(",")
        if isinstance(listed, str | bytes)
        else [_text(name) for name in listed]
    )
    if len(names) != dataset.ndim:
        numbered = {
            _text(item.attrs["axis"]): name for name, item in group.items() if item is not None and "axis" in item.attrs
        }
        names = [numbered.get(str(axis + 1), "") for axis in range(dataset.ndim)]
    return [
        (
            dimension.label or name or (dimension[0].name.rpartition("/")[2] if len(dimension) else ""),
            dimension[0] if len(dimension) else group.get(name or "?"),
        )
        for dimension, name in zip(dataset.dims, names, strict=True)
    ]


def read(path: Path, variable: str | None = None) -> Stack:
    with h5py.File(path, "r", locking=False) as file:
        dataset = _nexus_signal(file) if variable is None else file.get(variable)
        if not isinstance(dataset, h5py.Dataset):
            datasets = numeric_datasets(file)
            dataset = datasets[choose(path, {name: each.shape for name, each in datasets.items()}, variable)]
        scales = _scales(dataset)
        # Names such as "photon_energy" and "sample_x" end in what they are.
        axes = axes_from_names(name.rpartition("_")[2] for name, _ in scales) or "?" * dataset.ndim
        fill = np.ravel(dataset.attrs.get("_FillValue", ()))
        stack = Stack(lazy(path, dataset), axes, nodata=float(fill[0]) if fill.size else None)
        if (
            "C" in axes
            and isinstance(bands := scales[axes.index("C")][1], h5py.Dataset)
            and bands.ndim == 1
            and bands.dtype.kind in "uif"
        ):
            unit = bands.attrs.get("units", bands.attrs.get("Unit", ""))
            return stack.but(wavelengths=tuple(map(float, bands[()])), wavelength_unit=unit_symbol(_text(unit)))
        return stack
