"""A TIFF file's positions, tiles and series stay apart, and this package's repeats stay repeats."""

import numpy as np
import pytest
import tifffile

import napari_qtrpca as q
from napari_qtrpca.errors import SeveralArrays

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
@pytest.mark.parametrize(
    ("name", "letter"), [("a.ome.tif", "R"), ("a.ome.tif", "A"), *(("a.tif", each) for each in "RMPJK")]
)
def test_every_letter_for_a_position(tmp_path, assert_apart, name, letter, options):
    tifffile.imwrite(tmp_path / name, COUNTS, photometric="minisblack", metadata={"axes": f"{letter}CYX"}, **options)

    assert_apart(tmp_path / name, dict(zip("012", COUNTS, strict=True)), "CYX")


@pytest.mark.parametrize("letter", "PHE")
def test_omes_phases_lifetimes_and_wavelengths_are_bands(tmp_path, assert_holds, letter):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", CUBE, metadata={"axes": f"{letter}YX"})

    assert_holds(q.read(path), CUBE, "CYX")
    assert q.io.variables_of(path) == []


def test_a_single_position_is_one_stack(tmp_path, assert_holds):
    tifffile.imwrite(path := tmp_path / "a.tif", CUBE[None], metadata={"axes": "PCYX"})

    assert_holds(q.read(path), CUBE, "CYX")
    assert q.io.variables_of(path) == []


def test_each_ome_tile_has_its_own_place(tmp_path):
    planes = {"PositionX": np.repeat([10.0, 20.0, 30.0], 8).tolist(), "PositionXUnit": ["µm"] * 24}
    metadata = {"axes": "RCYX", "PhysicalSizeX": 0.5, "Plane": planes}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", COUNTS, photometric="minisblack", metadata=metadata)

    assert [q.read(path, name).position["X"] for name in "012"] == [10, 20, 30]


def test_series_keep_their_numbers_beside_one_with_tiles(tmp_path, assert_apart):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        file.write(COUNTS[2], metadata={"axes": "CYX"})
        file.write(COUNTS[:2], metadata={"axes": "RCYX"})

    assert_apart(path, {"0": COUNTS[2], "1/0": COUNTS[0], "1/1": COUNTS[1]}, "CYX")
    with pytest.raises(SeveralArrays) as raised:
        q.read(path, "1")
    assert raised.value.names == ["1/0", "1/1"]


def test_a_cube_beside_a_preview_is_one_stack_unless_the_images_are_positions(tmp_path):
    for name, images, axes in ("preview", CUBE[0], "YX"), ("positions", CUBE[:2], "RYX"):
        with tifffile.TiffWriter(tmp_path / f"{name}.ome.tif") as file:
            file.write(CUBE, metadata={"axes": "CYX"})
            file.write(images, metadata={"axes": axes})

    assert q.read(tmp_path / "preview.ome.tif").shape == CUBE.shape
    assert q.io.variables_of(tmp_path / "preview.ome.tif") == []
    assert q.io.variables_of(tmp_path / "positions.ome.tif") == ["0", "1/0", "1/1"]


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_our_own_repeats_are_repeats(tmp_path, assert_holds, name):
    path = q.write(tmp_path / name, COUNTS, axes="RCYX")

    assert_holds(q.read(path), COUNTS, "RCYX")
    assert q.io.variables_of(path) == []


@pytest.mark.parametrize(
    ("name", "mark"), [("a.ome.tif", {"Description": '{"napari-qtrpca": {}}'}), ("a.tif", {"napari-qtrpca": {}})]
)
def test_repeats_as_release_0_1_marked_them(tmp_path, assert_holds, name, mark):
    tifffile.imwrite(tmp_path / name, COUNTS, photometric="minisblack", metadata={"axes": "RCYX", **mark})

    assert_holds(q.read(tmp_path / name), COUNTS, "RCYX")
