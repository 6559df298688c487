"""Opening a file with GDAL."""

from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from napari_qtrpca.runtime.threads import ignoring


def opened(path: Path | str, mode: str = "r", **options: object) -> Any:
    """`rasterio.open`, less its warning about an image that has no place on a map."""
    with ignoring(NotGeoreferencedWarning):
        return rasterio.open(path, mode, **options)
