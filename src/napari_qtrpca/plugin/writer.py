"""napari's Save, for OME-TIFF, ENVI, GeoTIFF and OME-Zarr."""

from pathlib import Path
from typing import Any

from napari_qtrpca import io
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import LAYER_STACK, stack_of_layer, suggested_axes
from napari_qtrpca.stack import Stack


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write an image layer. The dialog has already asked before replacing a file; an input is never replaced."""
    stack, known = stack_of_layer(data, attributes), attributes.get("metadata", {}).get(LAYER_STACK)
    stack = stack.but(axes=suggested_axes(stack), files=known.files if isinstance(known, Stack) else ())
    format = "geotiff" if path.lower().endswith((".geo.tif", ".geo.tiff")) else None
    try:
        written = io.write(Path(path), stack, format=format, overwrite=True)
    except InputError as error:
        # napari takes a ValueError to mean that no writer fits, and drops its message.
        raise OSError(str(error)) from None
    return [str(file) for file in io.files_of(written)]
