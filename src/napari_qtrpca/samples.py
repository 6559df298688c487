"""The sample stacks that ship with the package."""

from importlib.resources import files
from pathlib import Path

NAMES = "indian_pines", "indian_pines_corrupted", "indian_pines_truth", "fluorescence", "movie", "spectra", "photograph"


def path_of(name: str) -> Path:
    """The file of one of `NAMES`, for `read` or `recover`."""
    ending = ".csv" if name == "spectra" else ".ome.tif"
    return Path(str(files("napari_qtrpca_data") / "sample_data" / f"{name}{ending}"))
