"""What holds for every reader."""

import subprocess
import sys

import h5py
import imageio.v3 as imageio
import numpy as np
import pytest
import scipy.io
import tifffile

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


@pytest.mark.parametrize(("extra", "package"), [("nd2", "nd2"), ("lif", "liffile"), ("czi", "pylibCZIrw")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, extra, package):
    monkeypatch.delitem(sys.modules, f"napari_qtrpca.io.formats.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / f"a.{extra}").touch()

    for function in q.read, q.io.variables_of:
        with pytest.raises(q.InputError, match=rf"napari-qtrpca\[{extra}\]"):
            function(tmp_path / f"a.{extra}")


@pytest.mark.parametrize(
    "name", ["a.ome.tif", "imagej.tif", "plain.tif", "packed.tif", "a.npy", "a.h5", "a.mat", "a.png"]
)
@pytest.mark.parametrize("share", [0, 0.4, 0.9])
def test_a_truncated_file_is_refused_by_name(tmp_path, name, share):
    path = tmp_path / name
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file["cube"] = CUBE
    elif name in ("plain.tif", "packed.tif"):
        tifffile.imwrite(path, CUBE, metadata=None, compression="zlib" if name == "packed.tif" else None)
    else:
        {
            "a.mat": lambda: scipy.io.savemat(path, {"cube": CUBE}),
            "a.png": lambda: imageio.imwrite(path, CUBE[0]),
        }.get(name, lambda: q.write(path, CUBE))()
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    try:
        values = np.asarray(q.read(path).data)
    except q.InputError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert np.array_equal(values, CUBE), "only a cut past the last pixel may pass"


@pytest.mark.parametrize("name", ["a.tif", "a.lif", "a.nd2", "a.czi", "a.unknown"])
def test_an_unreadable_file_has_no_list_of_variables(tmp_path, name):
    (tmp_path / name).write_text("not an image, whatever its name says")

    for path in tmp_path / name, tmp_path / "missing" / name:
        with pytest.raises(q.InputError, match=name):
            q.io.variables_of(path)


@pytest.mark.parametrize("format", list(q.io.FORMATS))
def test_a_stacks_files_are_all_that_was_written_and_begin_with_the_opened_one(tmp_path, format):
    files = q.io.files_of(q.write(tmp_path / f"a{q.io.FORMATS[format].ending}", CUBE, format=format))

    assert sorted(files) == sorted(tmp_path.iterdir())
    for path in files:
        assert q.read(path).files == (path, *(other for other in files if other != path))
        assert sorted(q.io.files_behind(path)) == sorted(files)
        assert (q.io.identity_of(path), q.io.stem_of(path), q.io.variables_of(path)) == (files[0], "a", [])


def test_importing_io_loads_no_library():
    code = "import sys, napari_qtrpca.io; print(*sys.modules)"
    libraries = "numba scipy dask tifffile zarr h5py imageio imagecodecs nd2 liffile pylibCZIrw"

    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not set(loaded.split()) & set(libraries.split())
