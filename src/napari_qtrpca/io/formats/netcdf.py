"""netCDF-4, and for reading also classic netCDF-3."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask.array as da
import h5netcdf  # noqa: F401  (xarray would not report its absence as a missing module)
import h5py
import numpy as np
import xarray

from napari_qtrpca.io import masks
from napari_qtrpca.io.conventions import PACKING, describes_bands, stack_of_labelled
from napari_qtrpca.io.formats import hdf5_files
from napari_qtrpca.io.sources import Reopened
from napari_qtrpca.io.variables import choose
from napari_qtrpca.stack import Stack
from napari_qtrpca.stack.labelled import labelled
from napari_qtrpca.stack.physical import in_physical_units

RAW: dict[str, Any] = {
    "mask_and_scale": False,
    "decode_times": False,
    "decode_timedelta": False,
    "decode_coords": "all",
    "cache": False,
}


def _groups(path: Path) -> dict[str, xarray.Dataset]:
    if not h5py.is_hdf5(path):
        return {"/": xarray.open_dataset(path, engine="scipy", **RAW)}
    hdf5_files.load_filters()
    return xarray.open_groups(path, engine="h5netcdf", phony_dims="sort", **RAW)


def _arrays(groups: dict[str, xarray.Dataset]) -> dict[str, xarray.DataArray]:
    return {
        f"{group}/{name}".strip("/"): dataset[name]
        for group, dataset in groups.items()
        for name in dataset.variables
        if dataset[name].ndim == 1 or name in dataset.data_vars
    }


def _open(path: Path, name: str) -> Any:
    return _arrays(_groups(path))[name].variable


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, xarray.DataArray]]:
    groups = _groups(path)
    with ExitStack() as closing:
        for dataset in groups.values():
            closing.enter_context(dataset)
        yield _arrays(groups)


def read(path: Path, variable: str | None = None) -> Stack:
    with _opened(path) as arrays:
        name = choose(path, {name: each.shape for name, each in arrays.items() if each.dtype.kind in "buif"}, variable)
        array: Any = arrays[name]
        # Products such as EMIT's keep the wavelengths as plain variables, in a group of their own.
        vectors = {
            each.name: each.variable
            for each in arrays.values()
            if each.ndim == 1 and each.size == array.sizes.get(each.dims[0]) and describes_bands(str(each.name))
        }
        array = array.assign_coords({key: each for key, each in vectors.items() if key not in array.coords})
        return stack_of_labelled(Reopened(_open, path, name, shape=array.shape, dtype=array.dtype), array)


def _with_one_packing(stack: Stack) -> Stack:
    """netCDF has one gain and one offset for all bands. Where they differ, the values are stored in physical units."""
    if all(len(set(getattr(stack, field) or ())) <= 1 for field in PACKING):
        return stack
    values = stack.data.astype(np.result_type(stack.dtype, np.float32))
    if stack.nodata is not None:
        values = da.where(stack.data == stack.nodata, np.nan, values)
    return stack.but(source=in_physical_units(values, stack), gains=None, offsets=None, nodata=np.nan)


def _fill_value(stack: Stack) -> np.generic | None:
    """The no-data value in the stack's number type, if that can hold it."""
    if (nodata := masks.nodata_to_declare(stack)) is None:
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        value = np.float64(nodata).astype(stack.dtype)
    return value if stack.dtype.kind == "f" or value == nodata else None


def write(path: Path, stack: Stack, compress: bool = False) -> None:
    stack = _with_one_packing(stack)
    array = labelled(stack.data, stack)
    array.attrs |= {key: values[0] for field, key in PACKING.items() if (values := getattr(stack, field))}
    array.encoding["_FillValue"] = _fill_value(stack)
    if "grid_mapping" in array.attrs:
        array.encoding["grid_mapping"] = array.attrs.pop("grid_mapping")
    if compress:
        array.encoding |= {"zlib": True, "complevel": 1, "chunksizes": stack.data.chunksize}
    # A slash would part a name into groups.
    array = array.rename({key: str(key).replace("/", "_") for key in (*array.dims, *array.coords) if "/" in str(key)})
    name = str(array.name).replace("/", "_")
    dataset = array.to_dataset(name=f"{name}_values" if name in (*array.coords, *array.dims) else name)
    dataset.to_netcdf(path, engine="h5netcdf")
