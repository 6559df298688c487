"""Nikon ND2."""

import types

import numpy as np

import napari_qtrpca as q

COUNTS = np.random.default_rng(0).integers(1, 4000, (3, 8, 16, 20)).astype(np.uint16)


def test_nd2_positions_are_variables(tmp_path, assert_apart, monkeypatch):
    """No library writes ND2, so this stands in for the nd2 package's documented interface."""

    class File:
        sizes, dtype, metadata = (
            dict(zip("PCYX", COUNTS.shape, strict=True)),
            COUNTS.dtype,
            types.SimpleNamespace(channels=[]),
        )
        __init__ = __exit__ = lambda *_: None
        __enter__ = lambda self: self  # noqa: E731
        to_dask = lambda _: q.Stack(COUNTS, "TCYX").data  # noqa: E731
        voxel_size = lambda _: (0.5, 0.5, 1.0)  # noqa: E731

    monkeypatch.setattr("nd2.ND2File", File)
    (path := tmp_path / "a.nd2").touch()

    assert_apart(path, dict(zip("012", COUNTS, strict=True)), "CYX")
