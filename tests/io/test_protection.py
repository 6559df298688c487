"""No way of naming an input lets it be written over."""

import os

import pytest

import napari_qtrpca as q


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "data" / "store.zarr").mkdir(parents=True)
    (tmp_path / "data" / "a.npy").touch()
    (tmp_path / "linked_folder").symlink_to(tmp_path / "data")
    (tmp_path / "linked.npy").symlink_to(tmp_path / "data" / "a.npy")
    (tmp_path / "hard.npy").hardlink_to(tmp_path / "data" / "a.npy")
    return [tmp_path / "linked.npy", str(tmp_path / "linked_folder" / "store.zarr")]


@pytest.mark.parametrize(
    "target", ["data/a.npy", "data", "data/store.zarr/new/0", "linked_folder/a.npy", "hard.npy", "data/../linked.npy"]
)
def test_an_input_is_refused_by_any_name(tmp_path, inputs, target):
    with pytest.raises(q.InputError, match="would change the input"):
        q.io.refuse_inputs([tmp_path / "harmless.npy", tmp_path / target], inputs)


def test_an_inputs_neighbours_are_free(tmp_path, inputs):
    (tmp_path / "data" / "a.npy.old").touch()

    q.io.refuse_inputs([tmp_path / "data" / name for name in ("a.npy.old", "store.zarr2", "a")], inputs)


def test_the_disk_is_asked_about_each_input_and_not_about_each_pair(tmp_path, monkeypatch):
    targets, inputs = ([tmp_path / f"{name}{number}" for number in range(100)] for name in ("result", "input"))
    for path in targets + inputs:
        path.touch()
    asked = []
    stat = os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: asked.append(path) or stat(path, **options))

    q.io.refuse_inputs(targets, inputs)

    assert len(asked) < 5 * len(inputs)
