"""What makes two runs the same run."""

import os
import subprocess
import sys
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr

import napari_qtrpca as q
from napari_qtrpca.api import request_for
from napari_qtrpca.engine import sample
from napari_qtrpca.outputs.identity import run_key
from scenes import cube, noisy

DATA = noisy(cube(4, 32, 32))
KEYS = """
import glob, h5py, numpy as np, zarr, napari_qtrpca as q
from napari_qtrpca.api import request_for
from napari_qtrpca.outputs.identity import run_key
array = np.load("a.npy")
parts = q.Stack(array, "CYX", files=tuple(set(glob.glob("*.tif"))))
lazy = q.read("a.npy").data
inputs = "a.npy", "a.zarr", "0.ome.tif", parts, array, lazy, zarr.open("a.zarr"), h5py.File("a.h5")["a"]
for mask in None, array > 0.9, lazy > 0.9, "mask.npy":
    print(*(run_key(request_for(data, q.Settings(), mask)) for data in inputs))
"""


def write_one_file_a_channel(folder):
    """An OME-TIFF dataset in which every file describes them all."""
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1"><UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(len(DATA))
    )
    for channel, plane in enumerate(DATA):
        description = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{channel}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
            f'Type="float" SizeX="32" SizeY="32" SizeC="4" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(folder / f"{channel}.ome.tif", plane, description=description, metadata=None)


def test_every_process_finds_the_same_key(tmp_path):
    import h5py

    np.save(tmp_path / "a.npy", DATA)
    np.save(tmp_path / "mask.npy", DATA > 0.9)
    zarr.create_array(tmp_path / "a.zarr", data=DATA)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"] = DATA
    write_one_file_a_channel(tmp_path)

    first, second = (
        subprocess.check_output([sys.executable, "-c", KEYS], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )

    assert len(q.read(tmp_path / "0.ome.tif").files) == 4
    assert first == second


def test_the_array_of_a_file_and_the_mask_tell_runs_apart(tmp_path):
    zarr.save_group(path := tmp_path / "a.zarr", first=DATA, second=DATA + 1)
    runs = ("first", None), ("second", None), ("first", DATA > 0.9), ("first", DATA > 0.8)

    assert len({run_key(request_for(q.read(path, name), q.Settings(), mask)) for name, mask in runs}) == len(runs)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_an_array_that_differs_only_outside_the_sample_is_another_input(tmp_path, monkeypatch, wrap):
    monkeypatch.setattr(sample, "SAMPLE_ENTRIES", 1)
    data = noisy(cube(4, 96, 96))
    first = q.recover(wrap(data), q.Auto("fast"), out=tmp_path)

    assert q.recover(wrap(data.copy()), q.Auto("fast"), out=tmp_path).report.seconds == first.report.seconds
    data[0, 1, 1] += 1
    with pytest.raises(q.InputError, match="another input"):
        q.recover(wrap(data), q.Auto("fast"), out=tmp_path)


def test_a_view_of_a_mapped_file_is_not_copied(tmp_path):
    q.recover(DATA)
    mapped = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f4", (4, 3000, 3000))
    mapped[:, 1100:1200, 1100:1200] = noisy(cube(4, 100, 100))

    tracemalloc.start()
    updates = q.iterate(mapped[:, :, 10:], q.Auto("fast"), out=tmp_path / "out", threads=1)
    next(updates)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    updates.close()

    assert peak < 0.7 * mapped.nbytes
