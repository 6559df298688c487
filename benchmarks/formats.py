"""Reading and writing a format, as a ratio to the plain call of the library behind it."""

import csv
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import napari_qtrpca as q
from measure import header, row, timed

REPEATS = 3


class Case(NamedTuple):
    """`write` and `read` are the library's own calls. `is_written` says that the package writes the format too."""

    title: str
    name: str
    stack: q.Stack
    write: Callable[[Path], object]
    read: Callable[[Path], object]
    is_written: bool = True


def spectra(shape, axes):
    values = np.random.default_rng(0).normal(1000, 30, shape).astype(np.float32)
    return q.Stack(values, axes, wavelengths=tuple(400.0 + np.arange(shape[axes.index("C")])), wavelength_unit="nm")


def table():
    stack = spectra((1000, 1000), "TC")

    def write(path):
        heading = ",".join(map(str, ["spectrum", *stack.wavelengths]))
        np.savetxt(path, np.c_[np.arange(1000), stack.source], "%.9g", ",", header=heading, comments="")

    def read(path):
        with path.open(newline="") as file:
            _, *rows = csv.reader(file)
        return np.array(rows, float)

    return Case("Table, 1,000 × 1,000", "a.csv", stack, write, read)


def netcdf():
    import xarray

    stack = spectra((64, 512, 512), "CYX")
    array = xarray.DataArray(stack.source, {"wavelength": list(stack.wavelengths)}, ("wavelength", "y", "x"))
    return Case(
        "netCDF, 64 × 512 × 512",
        "a.nc",
        stack,
        lambda path: array.to_netcdf(path, engine="h5netcdf"),
        lambda path: xarray.load_dataarray(path, engine="h5netcdf"),
    )


def hyperspy():
    from rsciio import hspy

    stack = spectra((64, 64, 1024), "YXC")
    axes = [
        {"name": name, "size": size, "scale": 1, "offset": 0, "navigate": name != "energy"}
        for name, size in zip(("y", "x", "energy"), stack.shape, strict=True)
    ]
    signal = {
        "data": stack.source,
        "axes": axes,
        "metadata": {"General": {"title": "a"}, "Signal": {"signal_type": ""}},
        "attributes": {"_lazy": False},
        "package_info": {"name": "benchmark"},
        **{key: {} for key in ("original_metadata", "tmp_parameters", "learning_results", "models")},
    }
    return Case(
        "HyperSpy, 64 × 64 × 1,024", "a.hspy", stack, lambda path: hspy.file_writer(path, signal), hspy.file_reader
    )


def ome_tiff():
    import tifffile

    planes = 4000
    place = {
        "scale": dict.fromkeys("YX", 0.2),
        "position": dict.fromkeys("YX", 9.0),
        "units": dict.fromkeys("YX", "µm"),
    }
    stack = spectra((planes // 4, 4, 64, 64), "TCYX").but(**place)
    fields = {"axes": "TCYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2}
    fields["Plane"] = {"PositionX": [9.0] * planes, "PositionY": [9.0] * planes}
    return Case(
        "OME-TIFF, 4,000 planes in its XML",
        "a.ome.tif",
        stack,
        lambda path: tifffile.imwrite(path, stack.source, photometric="minisblack", metadata=fields),
        tifffile.imread,
    )


def photon_records():
    import ptufile

    counts = np.random.default_rng(0).poisson(0.3, (2, 256, 256, 1, 64)).astype(np.uint16)
    return Case(
        "PicoQuant, 2 × 256 × 256 × 64",
        "a.ptu",
        q.Stack(counts[..., 0, :], "TYXC"),
        lambda path: ptufile.imwrite(path, counts, 12.5e-9, 195e-12, 1e-5, has_frames=True),
        lambda path: ptufile.imread(path, dtype=np.uint32),
        is_written=False,
    )


CASES = table, netcdf, hyperspy, ome_tiff, photon_records


def forget():
    """Empty the cache of parsed OME-XML, so that each read is a first one."""
    from napari_qtrpca.io.formats import ome_xml

    ome_xml.parsed.cache_clear()


def read_whole(path):
    forget()
    return np.asarray(q.read(path).data)


def write_plainly(case, path):
    """The library's call, and the wait for the disk that the package has too."""
    path.unlink(missing_ok=True)
    case.write(path)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def compare(case, folder):
    plain, ours = folder / case.name, folder / "ours" / case.name
    writing = timed(lambda: write_plainly(case, plain), REPEATS)[1]
    reading = timed(lambda: case.read(plain), REPEATS)[1]
    values, our_reading = timed(lambda: read_whole(plain), REPEATS)
    np.testing.assert_allclose(values, case.stack.source, rtol=1e-7)
    cells = ["", ""]
    if case.is_written:
        cells = [writing, timed(lambda: q.write(ours, case.stack, overwrite=True), REPEATS)[1] / writing]
    row(case.title, reading, our_reading / reading, *cells)


def libraries(arguments):
    """Opening and reading all of a file, and writing one. The file is in the page cache."""
    header("Format", "Library reads, seconds", "Package / library", "Library writes, seconds", "Package / library")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            compare(case(), Path(folder))


if __name__ == "__main__":
    libraries(None)
