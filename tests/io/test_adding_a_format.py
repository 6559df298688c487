"""The recipe for a new format: write its functions, and add its record to `RECORDS`."""

import dataclasses
from importlib import import_module

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.io.formats import RECORDS, Format, Writer
from scenes import cube, noisy, rms

TRUTH = cube(8, 24, 26)


def read_toy(path, variable):
    """A line with the shape, and then a line for each value."""
    shape, *values = path.read_text().splitlines()
    return q.Stack(np.array(values, np.float32).reshape([int(size) for size in shape.split()]), "CYX")


def write_toy(path, stack):
    np.savetxt(path, np.ravel(stack.data.compute()), header=" ".join(map(str, stack.shape)), comments="")


# In the package the functions are in io/formats/toy.py, and the record names them as Deferred("toy.read").
TOY = Format(
    name="toy",
    endings=(".toy",),
    read=read_toy,
    writer=Writer(endings=(".toy",), write=write_toy, axes="CYX", needs_all_axes=True),
)


@pytest.fixture
def add_record():
    before = list(RECORDS)
    yield RECORDS.append
    RECORDS[:] = before


def test_it_is_written_and_read(tmp_path, add_record, assert_holds):
    add_record(TOY)
    values = noisy(TRUTH)

    stack = q.read(q.write(tmp_path / "a.TOY", np.moveaxis(values, 0, -1), axes="YXC"))

    assert_holds(stack, values, "CYX")
    assert (stack.name, stack.format, stack.files) == ("a", "toy", (tmp_path / "a.TOY",))
    with pytest.raises(q.InputError, match="toy format cannot hold"):
        q.write(tmp_path / "movie.toy", values, axes="TYX")


def test_a_batch_finds_it_and_answers_in_it(tmp_path, add_record):
    add_record(TOY)
    q.write(tmp_path / "in" / "a.toy", noisy(TRUTH))

    [outcome] = q.recover_files(tmp_path / "in", tmp_path / "out")

    assert outcome.status == "done", outcome.error
    assert outcome.outputs[0].name == "a_low_rank.toy"
    assert rms(q.read(outcome.outputs[0]).data, TRUTH) < rms(noisy(TRUTH), TRUTH) / 2


def test_its_failures_name_the_file(tmp_path, add_record):
    add_record(TOY)
    (tmp_path / "a.toy").write_text("2 2 2\n1\n")

    with pytest.raises(q.InputError, match=r"Could not read .*a\.toy"):
        q.read(tmp_path / "a.toy")


def test_its_missing_library_names_its_extra(tmp_path, add_record):
    def needs_library(*_):
        import_module("no_such_toy_library")

    writer = dataclasses.replace(TOY.writer, write=needs_library)
    add_record(dataclasses.replace(TOY, extra="toys", read=needs_library, writer=writer))
    (tmp_path / "a.toy").touch()

    with pytest.raises(q.InputError, match=r"Reading .*napari-qtrpca\[toys\]"):
        q.read(tmp_path / "a.toy")
    with pytest.raises(q.InputError, match=r"Writing .*napari-qtrpca\[toys\]"):
        q.write(tmp_path / "b.toy", TRUTH)
