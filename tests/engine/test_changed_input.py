"""An input that changes during a run is an error, and never part of a mixture."""

import os

import numpy as np
import pytest
import zarr

import napari_qtrpca as q
from napari_qtrpca.engine import schedule
from napari_qtrpca.engine.source import Source
from napari_qtrpca.outputs import identity
from scenes import cube, noisy, rms, write_envi

OLD = noisy(cube(4, 48, 48))
NEW = 2 * OLD
FAST = q.Auto("fast")


@pytest.fixture
def after_two_tiles(monkeypatch):
    """Have something done, once, just before the third tile is read."""

    def arrange(action):
        solved, solve = [], schedule.solve_tile

        def counted(*arguments):
            solved.append(None)
            if len(solved) == 3:
                action()
            return solve(*arguments)

        monkeypatch.setattr(schedule, "solve_tile", counted)

    return arrange


def run(data, **options):
    return q.recover(data, FAST, tile=24, threads=1, **options)


def replace_keeping_size_and_time(path, values):
    status = path.stat()
    np.save(other := path.with_name("other.npy"), values)
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(path)


def rewrite_keeping_size_and_time(path, values):
    status = path.stat()
    np.save(path, values)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("out", [None, "out"])
@pytest.mark.parametrize(
    "change", ["rewritten", "backdated", "replaced", "deleted", "mask", "header", "chunks", "array"]
)
def test_a_change_midway_is_an_error(tmp_path, after_two_tiles, change, out):
    np.save(path := tmp_path / "a.npy", OLD)
    np.save(mask := tmp_path / "mask.npy", OLD < 0)
    header = write_envi(tmp_path / "b.bil", OLD)
    chunked = zarr.create_array(tmp_path / "c.zarr", data=OLD)
    array = OLD.copy()
    data, action = {
        "rewritten": (path, lambda: np.save(path, NEW)),
        "backdated": (path, lambda: rewrite_keeping_size_and_time(path, NEW)),
        "replaced": (path, lambda: replace_keeping_size_and_time(path, NEW)),
        "deleted": (path, path.unlink),
        "mask": (path, lambda: np.save(mask, OLD > 0.5)),
        "header": (header, lambda: write_envi(tmp_path / "b.bil", OLD, "bsq")),
        "chunks": (tmp_path / "c.zarr", lambda: chunked.set_basic_selection(..., NEW)),
        "array": (array, lambda: np.copyto(array, NEW)),
    }[change]
    after_two_tiles(action)

    with pytest.raises(q.InputError, match="has changed"):
        run(data, mask=mask if change == "mask" else None, out=out and tmp_path / out)

    assert not list(tmp_path.glob("out/[!.]*"))


def test_tiles_of_the_earlier_file_are_not_resumed(tmp_path, after_two_tiles, monkeypatch):
    monkeypatch.setattr(identity, "PROBE_BYTES", 0)  # so that both files give one key
    np.save(path := tmp_path / "a.npy", OLD)
    after_two_tiles(lambda: replace_keeping_size_and_time(path, NEW))
    with pytest.raises(q.InputError, match="has changed"):
        run(path, out=tmp_path / "out")

    assert rms(run(path, out=tmp_path / "out").low_rank, NEW) < 0.08


def test_a_change_of_permissions_is_no_change(tmp_path, after_two_tiles):
    np.save(path := tmp_path / "a.npy", OLD)
    after_two_tiles(lambda: path.chmod(0o600))

    assert run(path).report.finished


def test_a_file_that_changed_before_or_after_the_run_is_not_read_as_the_same(tmp_path):
    np.save(path := tmp_path / "a.npy", OLD)
    stack = q.read(path)
    result = run(stack)

    np.save(path, NEW)

    with pytest.raises(q.InputError, match="has changed"):
        run(stack)
    with pytest.raises(q.InputError, match="has changed"):
        np.asarray(result.residual)


def test_a_zarr_store_is_read_no_more_than_a_file(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", OLD)
    zarr.create_array(tmp_path / "a.zarr", data=OLD)
    formats, read = [], Source.read
    monkeypatch.setattr(Source, "read", lambda self, region: formats.append(self.stack.format) or read(self, region))

    for name in "a.npy", "a.zarr":
        run(tmp_path / name)

    assert formats.count("zarr") == formats.count("npy") > 0


def test_a_stray_file_in_a_zarr_store_is_no_change(tmp_path, after_two_tiles):
    zarr.create_array(path := tmp_path / "a.zarr", data=OLD)
    after_two_tiles((path / ".DS_Store").touch)

    assert run(path).report.finished


def test_a_file_that_is_replaced_while_its_header_is_read_is_not_run(tmp_path, monkeypatch):
    np.save(path := tmp_path / "a.npy", OLD)
    open_memmap = np.lib.format.open_memmap

    def replaced_afterwards(*arguments):
        mapped = open_memmap(*arguments)
        q.write(path, NEW.astype(float), format="tiff", overwrite=True)
        return mapped

    monkeypatch.setattr(np.lib.format, "open_memmap", replaced_afterwards)

    with pytest.raises(q.InputError, match="has changed"):
        run(path)


def test_a_store_is_watched_even_if_it_holds_the_mask(tmp_path, after_two_tiles):
    path = q.write(tmp_path / "a.ome.zarr", OLD)
    zarr.create_array(path / "labels", data=np.uint8(OLD < 0))
    after_two_tiles(lambda: zarr.open_array(path / "0").set_basic_selection(..., NEW))

    with pytest.raises(q.InputError, match="has changed"):
        run(path, mask=path / "labels")
