"""An old file's side files do not describe the file that replaces it."""

import numpy as np
import pytest
import rasterio
import tifffile

import napari_qtrpca as q

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
CUBE = np.ones((2, 8, 8), np.float32)
SCALED = '<PAMDataset><PAMRasterBand band="1"><NoDataValue>1</NoDataValue><Scale>7</Scale></PAMRasterBand></PAMDataset>'
WORLD = "30\n0\n0\n-30\n500015\n4099985\n"


@pytest.mark.parametrize(("name", "format"), [("a.tif", "geotiff"), ("a.tif", None), ("a.img", None)])
def test_overwriting_removes_what_gdal_would_read_beside_the_old_file(tmp_path, name, format):
    path = tmp_path / name
    q.write(path, CUBE, format=format)
    own = set(tmp_path.iterdir())
    for ending in ".msk", ".OVR":
        tifffile.imwrite(tmp_path / (name + ending), np.zeros((8, 8), np.uint8))
    (tmp_path / f"{name}.aux.xml").write_text(SCALED)

    q.write(path, CUBE, format=format, overwrite=True)

    assert set(tmp_path.iterdir()) == own
    with rasterio.open(path) as file:
        assert (file.scales[0], file.nodata, file.read_masks(1).all()) == (1, None, True)


def test_a_side_file_whose_image_has_gone_is_removed_only_when_allowed(tmp_path):
    (tmp_path / "a.tif.aux.xml").write_text(SCALED)

    with pytest.raises(q.InputError, match=r"a\.tif\.aux\.xml exists"):
        q.write(tmp_path / "a.tif", CUBE)
    assert q.read(q.write(tmp_path / "a.tif", CUBE, overwrite=True)).nodata is None


@pytest.mark.parametrize(("other", "kept"), [("b.png", set()), ("a.shp", {"a.prj"}), ("a.tiff", {"a.prj", "a.tfw"})])
def test_a_world_file_goes_unless_it_may_be_another_files(tmp_path, other, kept):
    q.write(tmp_path / "a.tif", CUBE)
    for name in "a.tfw", other:
        (tmp_path / name).write_text(WORLD)
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32610).to_wkt(), "utf-8-sig")

    q.write(tmp_path / "a.tif", CUBE, overwrite=True)

    assert {path.name for path in tmp_path.iterdir()} == {"a.tif", other, *kept}


@pytest.mark.parametrize(
    ("name", "text", "kept"),
    [
        ("a.TAB", "!table\n!version 300\n", False),
        ("a.tab", "nm\tsample\n400\t1\n", True),
        ("a.prj", "# Athena project file\n", True),
    ],
)
def test_a_file_that_only_ends_like_a_side_file_stays(tmp_path, name, text, kept):
    q.write(tmp_path / "a.tif", CUBE)
    (tmp_path / name).write_text(text)

    q.write(tmp_path / "a.tif", CUBE, overwrite=True)

    assert (tmp_path / name).exists() == kept
