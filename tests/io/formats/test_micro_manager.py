"""Micro-Manager's two formats, written here byte by byte."""

import json
import struct

import numpy as np
import pytest
import rasterio

import napari_qtrpca as q
from napari_qtrpca.batch.problems import problems_in
from napari_qtrpca.stack import Stamp

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


DIRECTORY_BYTES = 162  # Micro-Manager's pages have 13 tags, and their pixels follow at once
NOTES = b'{"Camera": "a"}\0'
PAGE_BYTES = DIRECTORY_BYTES + CUBE[0].nbytes + len(NOTES)


def write_pages(path, header, images, trailer=b""):
    """Write a TIFF file with `header` after its first 8 bytes. Returns the offsets of the pages."""
    offsets = [8 + len(header) + PAGE_BYTES * number for number in range(len(images))]
    content = b"II*\0" + struct.pack("<I", offsets[0]) + header
    for image, offset, following in zip(images, offsets, [*offsets[1:], 0], strict=True):
        pixels = offset + DIRECTORY_BYTES
        numbers = {254: 0, 256: 20, 257: 16, 258: 16, 259: 1, 262: 1, 273: pixels, 274: 1, 277: 1, 278: 16}
        numbers |= {279: image.nbytes, 296: 1}
        tags = b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in numbers.items())
        tags += struct.pack("<HHII", 51123, 2, len(NOTES), pixels + image.nbytes)
        content += struct.pack("<H", 13) + tags + struct.pack("<I", following) + image.tobytes() + NOTES
    path.write_bytes(content + trailer)
    return offsets


def write_ndtiff(folder, coordinates, images, name="a_NDTiffStack.tif"):
    path = folder / name
    offsets = write_pages(path, struct.pack("<5I", 483729, 3, 0, 2355492, 2) + b"{}", images)
    with (folder / "NDTiff.index").open("wb") as index:
        for axes, offset in zip(coordinates, offsets, strict=True):
            for text in json.dumps(axes), path.name:
                index.write(struct.pack("<I", len(text)) + text.encode())
            index.write(struct.pack("<IiiiiIii", offset + DIRECTORY_BYTES, 20, 16, 1, 0, 0, 0, 0))
    return path


def write_position(path, position, images):
    """One file of a stack with a file for each of three positions."""
    summary = {"MicroManagerVersion": "2.0", "Frames": 1, "Slices": 1, "Channels": len(images), "Positions": 3}
    text = json.dumps(summary).encode().ljust(200)
    start = 40 + len(text)
    header = struct.pack("<8I", 54773648, start + PAGE_BYTES * len(images), 0, 0, 0, 0, 2355492, len(text)) + text
    rows = [(channel, 0, 0, position, start + PAGE_BYTES * channel) for channel in range(len(images))]
    index = struct.pack("<II", 3453623, len(rows)) + np.array(rows, "<u4").tobytes()
    write_pages(path, header, images, index)


@pytest.mark.parametrize("axis", ["position", "well"])
def test_ndtiff_positions_go_by_their_labels(tmp_path, assert_apart, axis):
    labels = "B2", "A1", "C3"
    coordinates = [{"time": time, axis: label} for time in range(8) for label in labels]

    path = write_ndtiff(tmp_path, coordinates, COUNTS.swapaxes(0, 1).reshape(-1, 16, 20))

    assert_apart(path, dict(zip(labels, COUNTS, strict=True)), "TYX")
    assert q.read(path, "A1").files == (path, tmp_path / "NDTiff.index")


def test_ndtiff_tiles_that_were_never_visited_are_not_listed(tmp_path, assert_apart):
    coordinates = [{"row": row, "column": column} for row, column in ((0, 0), (0, 1), (1, 0))]

    path = write_ndtiff(tmp_path, coordinates, CUBE[:3])

    assert_apart(path, dict(zip(["0-0", "0-1", "1-0"], CUBE[:3], strict=True)), "YX")


def test_a_stack_with_a_file_for_each_position(tmp_path, assert_apart):
    paths = [tmp_path / f"a_MMStack_Pos{position}.ome.tif" for position in range(3)]
    for position, path in enumerate(paths):
        write_position(path, position, COUNTS[position])

    assert_apart(paths[1], dict(zip("012", COUNTS, strict=True)), "CYX")
    assert q.read(paths[1], "0").files == (paths[1], paths[0])
    assert [(each.path, each.position) for each in problems_in(paths, None)] == [(paths[0], name) for name in "012"]


def test_ndtiff_in_several_files_is_one_problem(tmp_path, assert_holds):
    paths, index = [], b""
    for name, times in ("a_NDTiffStack.tif", range(5)), ("a_NDTiffStack_1.tif", range(5, 8)):
        paths.append(write_ndtiff(tmp_path, [{"time": time} for time in times], CUBE[times], name))
        index += (tmp_path / "NDTiff.index").read_bytes()
    (tmp_path / "NDTiff.index").write_bytes(index)

    for path in paths:
        assert_holds(q.read(path), CUBE, "TYX")
    assert [each.path for each in problems_in(paths, None)] == paths[:1]


def test_a_position_looks_at_no_other_positions_file(tmp_path, monkeypatch):
    paths = [tmp_path / f"a_MMStack_Pos{position}.ome.tif" for position in range(3)]
    for position, path in enumerate(paths):
        write_position(path, position, COUNTS[position])
    assert set(q.io.members_of(paths[0])) == set(paths)
    looked_at, stamp_of = set(), Stamp.of
    monkeypatch.setattr(Stamp, "of", lambda path: looked_at.add(path) or stamp_of(path))

    assert np.array_equal(q.read(paths[0], "2").data.compute(), COUNTS[2])
    assert looked_at == {paths[0], paths[2]}

    write_position(paths[2], 2, COUNTS[2, :4])
    with pytest.raises(q.InputError, match="missing 4 pages"):
        q.read(paths[0], "2")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_gdal_is_told_of_a_plane_that_was_not_taken(tmp_path):
    coordinates = [{"position": position, "channel": channel} for position, channel in ((0, 0), (0, 1), (1, 0))]
    path = write_ndtiff(tmp_path, coordinates, CUBE[:3])

    for position, measured in ("0", [True, True]), ("1", [True, False]):
        with rasterio.open(q.write(tmp_path / f"{position}.tif", q.read(path, position), format="geotiff")) as file:
            assert file.read_masks().any(axis=(1, 2)).tolist() == measured
            assert (file.nodata is None) == all(measured)
