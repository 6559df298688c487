"""Zeiss CZI, against files that pylibCZIrw wrote."""

import numpy as np
import pytest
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
