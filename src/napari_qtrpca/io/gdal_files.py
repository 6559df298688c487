"""Opening a file with GDAL."""

import threading
import warnings
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning

_WARNING_FILTERS = threading.Lock()


def opened(path: Path | str, mode: str = "r", **options: object) -> Any:
    """`rasterio.open`, less its warning about an image that has no place on a map."""
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(path, mode, **options)
