"""Writing HyperSpy's format, block by block, through RosettaSciIO."""

from pathlib import Path

import h5py
import numpy as np
from dask.array.core import slices_from_chunks
from numpy.typing import NDArray
from rsciio.hspy import file_writer

from napari_qtrpca.io import portable
from napari_qtrpca.io.formats.coordinates import places_along, title_of
from napari_qtrpca.io.formats.signals import METADATA_KEY
from napari_qtrpca.stack import Stack, rearranged, window
from napari_qtrpca.stack.origin import DIMENSIONS, VALUE_NOTES, even_step

EXACT = 1e-6
"""The share of a step within which bands are written as a uniform axis, which HyperSpy's filters need."""


def _uniform(offset: float, scale: float, size: int) -> dict[str, object]:
    return {"_type": "UniformDataAxis", "offset": offset, "scale": scale, "size": size}


def _grid(places: NDArray, unit: str | None) -> dict[str, object]:
    if step := even_step(places, EXACT):
        return {"units": unit, **_uniform(float(places[0]), step, len(places))}
    if (np.diff(places) > 0).all() or (np.diff(places) < 0).all():
        return {"units": unit, "_type": "DataAxis", "axis": places.astype(float)}
    return {"units": None, **_uniform(0, 1, len(places))}  # HyperSpy refuses places that are out of order


def _spectral_axis(stack: Stack) -> dict[str, object]:
    grid = _grid(np.array(stack.wavelengths or range(stack.sizes["C"]), float), stack.wavelength_unit)
    return {
        "name": stack.spectral_name,
        "is_binned": stack.metadata.get(METADATA_KEY, {}).get("is_binned", False),
        **grid,
    }


def _axis(stack: Stack, letter: str) -> dict[str, object]:
    if letter == "C":
        return _spectral_axis(stack)
    return {"name": DIMENSIONS[letter], **_grid(*places_along(stack, letter))}


def write(path: Path, stack: Stack) -> None:
    """A spectrum at each place, or images if there is one band. Axes of length 1 are left out."""
    signal_axes = "C" if stack.sizes["C"] > 1 else "YX"
    axes = "".join(letter for letter in stack.axes if stack.sizes[letter] > 1 or letter in signal_axes)
    metadata = stack.metadata.get(METADATA_KEY, {}).get("metadata", {})
    quantity = {"quantity": title_of("Intensity", stack.value_unit)} if stack.value_unit and not stack.gains else {}
    if own := stack.metadata.get(VALUE_NOTES, {}).get("quantity"):
        quantity = {"quantity": own}
    data = rearranged(stack.data, stack.axes, axes)
    signal = {
        "data": data,
        "axes": [_axis(stack, letter) | {"navigate": letter not in signal_axes} for letter in axes],
        "metadata": {
            **metadata,
            "General": {"title": portable.one_line(stack.name)},
            "Signal": {"signal_type": "", **quantity, **metadata.get("Signal", {})},
            portable.KEY: portable.packed_text(stack),
        },
        "attributes": {"_lazy": False},
        "package_info": {"name": portable.KEY},
        **{key: {} for key in ("original_metadata", "tmp_parameters", "learning_results", "models")},
    }
    # The library would hand the values to any active cluster, whose workers cannot share an open file.
    file_writer(str(path), signal, write_dataset=False)
    with h5py.File(path, "r+") as file:
        [group] = file["Experiments"].values()
        layout = {"chunks": data.chunksize, "compression": "gzip", "shuffle": True}
        values = group.create_dataset("data", data.shape, data.dtype, **layout)
        for region in slices_from_chunks(data.chunks):
            values[region] = window(data, region)
