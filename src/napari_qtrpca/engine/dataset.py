"""A run's results as an xarray Dataset."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_qtrpca.engine.described import described_as
from napari_qtrpca.errors import missing_extra
from napari_qtrpca.stack import Sliceable, Stack, as_dask
from napari_qtrpca.stack.physical import in_physical_units

if TYPE_CHECKING:
    import xarray


def dataset_of(like: Stack, axes: str, parts: Iterable[tuple[str, Sliceable]]) -> xarray.Dataset:
    """The named `parts`, which have `axes`, in the physical units and with the coordinates of their input."""
    try:
        import xarray
    except ModuleNotFoundError as error:
        raise missing_extra("netcdf", "to_xarray()") from error
    from napari_qtrpca.stack.labelled import labelled

    dataset = xarray.Dataset()
    for name, part in parts:
        stack = described_as(like, name).but(source=part, axes=axes)
        values: Any = part if type(part) is np.ndarray else as_dask(part, axes)
        dataset[name] = labelled(in_physical_units(values, stack), stack)
    # Files count their dates from an epoch. In a calendar that xarray lacks the library for, they stay numbers.
    with suppress(ValueError):
        dates = xarray.decode_cf(dataset.coords.to_dataset(), mask_and_scale=False, decode_timedelta=False)
        dataset = dataset.assign_coords(dates.coords)
    return dataset
