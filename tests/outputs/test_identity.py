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


def test_two_masks_in_one_file_tell_runs_apart(tmp_path):
    import h5py

    with h5py.File(path := tmp_path / "masks.h5", "w") as file:
        file.update(first=np.uint8(DATA > 0.9), second=np.uint8(DATA > 0.8))
    np.save(data := tmp_path / "a.npy", DATA)

    assert len({run_key(request_for(data, q.Settings(), q.read(path, name))) for name in ("first", "second")}) == 2


def test_files_of_one_name_size_and_time_are_told_apart(tmp_path):
    for day, values in ("day1", DATA), ("day2", DATA + 1):
        os.utime(q.write(tmp_path / day / "scan.npy", values), ns=(0, 0))  # as some archives unpack them

    first, second = (q.recover_files(tmp_path / day, tmp_path / "out")[0] for day in ("day1", "day2"))

    assert first.status == "done"
    assert "another input" in second.error


@pytest.mark.parametrize("wrap", [np.asarray, da.asarray])
def test_two_parts_of_one_file_are_two_inputs(tmp_path, wrap):
    stack = q.read(q.write(tmp_path / "a.ome.tif", DATA))
    top, bottom = (stack.but(source=wrap(half)) for half in (stack.data[:, :16], stack.data[:, 16:]))
    q.recover(top, out=tmp_path / "out")

    with pytest.raises(q.InputError, match="another input"):
        q.recover(bottom, out=tmp_path / "out")


def test_an_image_of_a_plate_costs_and_depends_on_no_other(tmp_path):
    zarr.create_group(plate := tmp_path / "plate.zarr")
    for name in "ab":
        q.write(plate / name, DATA, format="ome-zarr")

    def key():
        return run_key(request_for(q.read(plate, "a"), q.Settings()))

    first = key()
    (plate / "b" / "0" / "zarr.json").write_text("damaged")
    assert key() == first
    zarr.open_array(plate / "a" / "0")[0] = 0
    assert key() != first
