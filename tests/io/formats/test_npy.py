"""NumPy's own format."""

import numpy as np
import pytest

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)
CUBE = COUNTS[0]


def test_npy_is_mapped_and_never_unpickled(tmp_path, assert_holds):
    np.save(tmp_path / "f.npy", np.asfortranarray(CUBE))
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))

    assert_holds(q.read(tmp_path / "f.npy"), CUBE, "???")
    with pytest.raises(q.InputError, match=r"objects\.npy"):
        q.read(tmp_path / "objects.npy")
