"""Leica LIF, written here byte by byte."""

import struct

import numpy as np
import pytest

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


X, Y, WAVELENGTH, TILE = 1, 2, 5, 10  # the codes of the dimensions
CUBE_DIMENSIONS = [(X, 20, 0, 19e-6, 2), (Y, 16, 0, 15e-6, 40), (WAVELENGTH, 8, 5e-7, 7e-8, 640)]


def write_lif(path, *series):
    """Each series is a name and a cube, or several tiles of such cubes."""
    elements = ""
    blocks = b""
    for number, (name, values) in enumerate(series):
        tiles = [(TILE, len(values), 0, 0, CUBE.nbytes)] if values.ndim == 4 else []
        dimensions = "".join(
            f'<DimensionDescription DimID="{code}" NumberOfElements="{size}" Origin="{origin}" '
            f'Length="{length}" Unit="m" BytesInc="{stride}" BitInc="0"/>'
            for code, size, origin, length, stride in CUBE_DIMENSIONS + tiles
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription>'
            '<Channels><ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="65535" '
            'Unit="" LUTName="Gray" BytesInc="0" NameOfMeasuredQuantity="" IsLUTInverted="0" BitInc="0"/></Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{values.nbytes}" MemoryBlockID="M{number}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 18, 0x2A, values.nbytes, 0x2A, 2)
        blocks += f"M{number}".encode("utf-16-le") + values.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    path.write_bytes(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks)
    return path


def test_lif(tmp_path, assert_holds):
    path = write_lif(tmp_path / "a.lif", ("scan", CUBE))

    assert_holds(stack := q.read(path), CUBE, "CYX")
    assert stack.wavelengths == pytest.approx(range(500, 580, 10))
    assert stack.scale == pytest.approx({"Y": 1, "X": 1})
    assert q.io.variables_of(path) == []


def test_tiles_and_series_stay_apart(tmp_path, assert_apart):
    path = write_lif(tmp_path / "a.lif", ("mosaic", COUNTS[:2]), ("scan", COUNTS[2]))

    assert_apart(path, {"mosaic/0": COUNTS[0], "mosaic/1": COUNTS[1], "scan": COUNTS[2]}, "CYX")
    assert q.read(path, "mosaic/1").wavelengths == pytest.approx(range(500, 580, 10))
