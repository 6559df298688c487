"""Zeiss CZI, against files that pylibCZIrw wrote."""

import re

import numpy as np
import pytest
import rasterio
from pylibCZIrw import czi

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)


def test_czi(tmp_path, assert_holds):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for z, c in np.ndindex(3, 8):
            file.write(COUNTS[z, c, ..., None], location=(30, -5), plane={"Z": z, "C": c})
        file.write_metadata(scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)

    assert_holds(stack := q.read(tmp_path / "a.czi"), COUNTS, "ZCYX")
    assert stack.scale == pytest.approx({"Z": 1, "Y": 0.2, "X": 0.2})


def test_scenes_stay_apart_even_where_they_overlap(tmp_path, assert_apart):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, c in np.ndindex(3, 8):
            file.write(COUNTS[scene, c, ..., None], location=(10 * scene, 0), plane={"C": c}, scene=scene)

    assert_apart(tmp_path / "a.czi", dict(zip("012", COUNTS, strict=True)), "CYX")


def test_colour_channels(tmp_path, assert_holds):
    bgr = np.moveaxis(COUNTS[:, :2], 0, -1)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for c in range(2):
            file.write(bgr[c].copy(), plane={"C": c})

    assert_holds(stack := q.read(tmp_path / "a.czi"), COUNTS[::-1, :2].swapaxes(0, 1).reshape(6, 16, 20), "CYX")
    assert stack.colours == ("#ff0000", "#00ff00", "#0000ff") * 2


def test_the_elements_of_an_airyscan_detector_are_bands(tmp_path, assert_holds):
    path = tmp_path / "a.czi"
    with czi.create_czi(str(path)) as file:
        for c, element in [*((0, element) for element in range(7)), (1, 0)]:
            file.write(COUNTS[0, 7 * c + element, ..., None], plane={"C": c, "T": element})
    # pylibCZIrw writes no H, so T is renamed in each block's list of dimensions.
    path.write_bytes(re.sub(rb"T(\0\0\0.\0\0\0\x01\0\0\0)", rb"H\1", path.read_bytes()))

    assert_holds(q.read(path), COUNTS[0], "CYX")


def test_a_missing_tile_is_masked(tmp_path):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for tile, location in enumerate([(-20, 5), (0, 5), (-20, 21)]):
            for c in range(2):
                file.write(COUNTS[tile, c, ..., None], location=location, plane={"C": c})
    missing = np.zeros((2, 32, 40), bool)
    missing[:, 16:, 20:] = True

    data = q.read(tmp_path / "a.czi").data

    assert np.array_equal(np.ma.getmaskarray(data.compute()), missing)
    assert np.array_equal(np.ma.getmaskarray(data[:, 10:, 15:].compute()), missing[:, 10:, 15:])
    assert np.array_equal(data[:, :16, 20:].compute(), COUNTS[1, :2])


@pytest.mark.parametrize(
    "times", ["<List><Offsets>0 1.5 3</Offsets></List>", "<Interval><Increment>1.5</Increment></Interval>"]
)
def test_bright_field_colours_and_frame_interval(tmp_path, monkeypatch, times):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, c in np.ndindex(3, 2):
            file.write(COUNTS[t, c, ..., None], plane={"T": t, "C": c})
    xml = (
        f"<Metadata><Information><Image><Dimensions><T><Positions>{times}</Positions></T><Channels>"
        '<Channel Id="0" Name="Bright"><Color>#FFFFFFFF</Color></Channel><Channel Id="1" Name="GFP">'
        "<Color>#FF00FF33</Color><EmissionWavelength>509</EmissionWavelength></Channel>"
        "</Channels></Dimensions></Image></Information></Metadata>"
    )
    monkeypatch.setattr(czi.CziReader, "raw_metadata", xml)

    stack = q.read(tmp_path / "a.czi")

    np.testing.assert_equal(stack.wavelengths, (np.nan, 509))
    assert (stack.colours, stack.scale, stack.units) == (("#ffffff", "#00ff33"), {"T": 1.5}, {"T": "s"})
    for name in "ome-tiff", "imagej", "tiff", "ome-zarr":
        path = q.write(tmp_path / f"{name}{q.io.FORMATS[name].ending}", stack, format=name)
        np.testing.assert_equal((q.read(path).wavelengths, q.read(path).colours), (stack.wavelengths, stack.colours))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("tiles_of_second_channel", [2, 4])
def test_gdal_is_told_of_missing_tiles_and_only_of_those(tmp_path, tiles_of_second_channel):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for c, tiles in enumerate([4, tiles_of_second_channel]):
            for location in [(-18, 5), (0, 5), (-18, 21), (0, 21)][:tiles]:
                file.write(COUNTS[0, c, ..., None], location=location, plane={"C": c})
    stack = q.read(tmp_path / "a.czi")

    with rasterio.open(q.write(tmp_path / "b.tif", stack, format="geotiff")) as file:
        assert np.array_equal(file.read_masks() == 0, np.ma.getmaskarray(stack.data.compute()))
        assert file.dtypes[0] == ("uint16" if tiles_of_second_channel == 4 else "float32")
