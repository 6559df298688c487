"""PNG and JPEG."""

from pathlib import Path

import imagecodecs
import imageio.v3 as imageio
import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.io.sources import Reopened
from napari_qtrpca.stack import Stack

_PNG_DEPTH_OFFSET = 24  # the byte of a PNG file that gives its bits per sample


def _decode(path: Path) -> NDArray:
    return imageio.imread(path, plugin="pillow", index=0)


def read(path: Path, variable: str | None = None) -> Stack:
    found = imageio.improps(path, plugin="pillow", index=0)
    source: Reopened | NDArray = Reopened(_decode, path, shape=found.shape, dtype=found.dtype)
    with path.open("rb") as file:
        head = file.read(_PNG_DEPTH_OFFSET + 1)
    if imagecodecs.png_check(head) and head[_PNG_DEPTH_OFFSET] == 16 and len(found.shape) == 3:
        # Pillow cuts 16-bit colour down to 8 bits.
        source = np.asarray(imagecodecs.png_decode(path.read_bytes()))
    return Stack(source, "YXC"[: len(found.shape)])
