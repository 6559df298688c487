"""HDF5 and NeXus, against files that h5py wrote."""

import h5py
import numpy as np
import pytest

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


def test_hdf5_lists_its_cubes_and_nexus_names_one(tmp_path, assert_holds):
    with h5py.File(path := tmp_path / "a.nxs", "w") as file:
        file["entry/data/counts"], file["entry/dark"], file["entry/data/energy"] = (
            CUBE,
            COUNTS[1],
            np.arange(8.0),
        )
    with pytest.raises(q.InputError, match=r"variable=.*entry/dark.*entry/data/counts"):
        q.read(path)
    with pytest.raises(q.InputError, match="no array 'flat'"):
        q.read(path, "flat")
    assert_holds(q.read(path, "/entry/dark"), COUNTS[1], "???")

    with h5py.File(path, "a") as file:
        file.attrs["default"], file["entry"].attrs["default"] = "entry", "data"
        file["entry/data"].attrs.update(signal="counts", axes=["energy", "sample_y", "sample_x"])
        file["entry/data/energy"].attrs["units"] = "eV"
    assert_holds(stack := q.read(path), CUBE, "CYX")
    assert (stack.wavelengths[-1], stack.wavelength_unit) == (7, "eV")


@pytest.mark.parametrize("variable", ["linked", "virtual"])
def test_the_file_behind_a_dataset_is_among_its_files(tmp_path, assert_holds, variable):
    with h5py.File(detector := tmp_path / "detector.h5", "w") as file:
        file["counts"] = CUBE
    layout = h5py.VirtualLayout(CUBE.shape, CUBE.dtype)
    layout[...] = h5py.VirtualSource(detector.name, "counts", CUBE.shape)
    with h5py.File(path := tmp_path / "scan.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(detector.name, "counts")
        file.create_virtual_dataset("virtual", layout)

    assert_holds(stack := q.read(path, variable), CUBE, "???")
    assert stack.files == (path, detector)
