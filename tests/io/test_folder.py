"""Pictures, and a folder of one a band."""

import imagecodecs
import imageio.v3 as imageio
import numpy as np
import pytest
import tifffile

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


def test_pictures_and_a_folder_of_bands_in_natural_order(tmp_path, assert_holds):
    colour = np.ascontiguousarray(np.moveaxis(CUBE[:3], 0, -1))
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(colour))
    imageio.imwrite(tmp_path / "photo.jpg", (colour // 16).astype(np.uint8))
    (folder := tmp_path / "bands").mkdir()
    for number, band in enumerate(CUBE, start=6):
        imageio.imwrite(folder / f"band{number}.png", band)
    (folder / "notes.txt").write_text("not an image")

    assert_holds(q.read(tmp_path / "deep.png"), colour, "YXC")
    assert_holds(q.read(tmp_path / "photo.jpg"), imageio.imread(tmp_path / "photo.jpg"), "YXC")
    assert_holds(q.read(folder), CUBE, "CYX")
    imageio.imwrite(folder / "band99.png", CUBE[0, :5])
    with pytest.raises(q.InputError, match="band99"):
        q.read(folder)


def test_a_folders_files_are_its_bands(tmp_path):
    paths = [tmp_path / f"band{number}.tif" for number in (9, 10, 11)]
    for path, band in zip(paths, CUBE, strict=False):
        tifffile.imwrite(path, band)

    assert q.read(tmp_path).files == tuple(paths)
    assert q.io.is_stack(tmp_path)
    assert q.io.variables_of(tmp_path) == q.io.files_behind(tmp_path) == []


def test_a_file_of_positions_is_no_band(tmp_path):
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", CUBE[0])
    tifffile.imwrite(tmp_path / "c.ome.tif", CUBE[:2], metadata={"axes": "RYX"})

    assert not q.io.is_stack(tmp_path)
