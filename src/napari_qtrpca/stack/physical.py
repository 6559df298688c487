"""From a stack's raw values to physical ones."""

from typing import Any

import numpy as np

from napari_qtrpca.stack.arrays import Array
from napari_qtrpca.stack.stack import Stack


def in_physical_units(values: Array, stack: Stack, axes: str | None = None, bands: slice = slice(None)) -> Array:
    """Floats times the stack's gains and plus its offsets. They have its axes and all its bands, unless told others."""
    along_bands = [-1 if axis == "C" else 1 for axis in axes or stack.axes]
    scaled: Any = values
    if stack.gains:
        scaled = scaled * np.array(stack.gains[bands], values.dtype).reshape(along_bands)
    if stack.offsets:
        scaled = scaled + np.array(stack.offsets[bands], values.dtype).reshape(along_bands)
    return scaled
