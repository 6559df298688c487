"""MATLAB files of versions 5 to 7, and of version 7.3, which is HDF5 with the axes reversed."""

from pathlib import Path

import h5py
import numpy as np
import scipy.io
from numpy.typing import NDArray

from napari_qtrpca.io.formats import hdf5
from napari_qtrpca.io.sources import Transposed
from napari_qtrpca.io.variables import choose
from napari_qtrpca.stack import Sliceable, Stack

NUMERIC = {
    "double",
    "single",
    "logical",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


def _load(path: Path, name: str) -> NDArray:
    return scipy.io.loadmat(path, variable_names=[name])[name]


def _stack(source: Sliceable, vectors: list[NDArray]) -> Stack:
    """The array with its bands last, and with the wavelengths in `vectors` if exactly one has their number."""
    axes = {2: "YX", 3: "YXC"}.get(len(source.shape), "?" * len(source.shape))
    fitting = [values for values in vectors if values.size == source.shape[-1]]
    return Stack(
        source,
        axes,
        wavelengths=tuple(np.ravel(fitting[0]).astype(float).tolist()) if len(fitting) == 1 else None,
    )


def _names_wavelengths(name: str, shape: tuple[int, ...]) -> bool:
    return name.lower().startswith(("wav", "lambda")) and min(shape) == 1


def _read_hdf5(path: Path, variable: str | None) -> Stack:
    with h5py.File(path, "r", locking=False) as file:
        arrays = {
            name: dataset
            for name, dataset in hdf5.numeric_datasets(file).items()
            if not name.startswith("#") and bytes(dataset.attrs.get("MATLAB_class", b"double")).decode() in NUMERIC
        }
        chosen = arrays[choose(path, {name: dataset.shape[::-1] for name, dataset in arrays.items()}, variable)]
        vectors = [dataset[()] for name, dataset in arrays.items() if _names_wavelengths(name, dataset.shape)]
        return _stack(Transposed(hdf5.lazy(chosen)), vectors)


def read(path: Path, variable: str | None = None) -> Stack:
    if h5py.is_hdf5(path):
        return _read_hdf5(path, variable)
    shapes = {name: shape for name, shape, kind in scipy.io.whosmat(path) if kind in NUMERIC}
    # These versions can only be read a whole variable at a time, which is at most 2 GB.
    values = _load(path, choose(path, shapes, variable))
    return _stack(values, [_load(path, name) for name, shape in shapes.items() if _names_wavelengths(name, shape)])
