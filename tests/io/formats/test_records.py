"""The manifest, the manual and the package's extras say what the records do."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import yaml

import napari_qtrpca as q
from napari_qtrpca.io.formats import FORMATS, RECORDS, Deferred

ROOT = Path(__file__).parents[3]
MANIFEST = yaml.safe_load((ROOT / "napari.yaml").read_text("utf-8"))["contributions"]
MANUAL = (ROOT / "docs" / "formats.md").read_text("utf-8")
EXTRAS_OF_NO_FORMAT = {"qt", "cluster", "test", "all"}


def quoted(text):
    return re.findall("`(.*?)`", text)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_a_record_is_sound(record):
    for function in record.read, record.variables, record.writer and record.writer.write:
        assert not isinstance(function, Deferred) or callable(function.load())
    assert all(re.fullmatch(r"(\.[a-z0-9]+)+", ending) for ending in record.endings)
    assert [other.name for other in RECORDS].count(record.name) == 1
    for other in RECORDS:
        if set(other.endings) & set(record.endings):
            assert (other.read, other.variables) == (record.read, record.variables)


def test_the_manifest_claims_the_endings_that_napari_leaves():
    [reader] = MANIFEST["readers"]
    endings = {ending for record in RECORDS if not record.left_to_napari for ending in record.all_endings if ending}

    assert sorted(reader["filename_patterns"]) == sorted(f"*{ending}" for ending in endings)


def test_the_manifest_offers_the_writers():
    offered = {writer["command"]: tuple(writer["filename_extensions"]) for writer in MANIFEST["writers"]}

    assert offered == {
        f"napari-qtrpca.write_{name.replace('-', '_')}": writer.napari_endings
        for name, writer in FORMATS.items()
        if writer.napari_endings
    }


def test_the_manual_has_a_row_for_each_record():
    table = re.search(r"^\| Format \|.*?\n\n", MANUAL, re.DOTALL | re.MULTILINE)[0]
    rows = [line.strip("|").split("|") for line in table.strip().splitlines()[2:]]
    listed = [
        [quoted(cell) for cell in (name, endings, library, result)] for _, name, endings, library, _, result in rows
    ]
    image = q.Stack(np.zeros((4, 4), np.float32), "YX")

    assert listed == [
        [
            [record.name],
            list(record.endings),
            [record.extra] if record.extra else [],
            [q.io.default_format(image.but(format=record.name))],
        ]
        for record in RECORDS
    ]


def test_the_manual_names_every_writer():
    section = MANUAL.partition("## Writing")[2].partition("\n## ")[0]

    assert {*FORMATS, *(writer.ending for writer in FORMATS.values())} <= set(quoted(section))


def test_the_packages_extras_are_the_records():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]

    assert set(extras) - EXTRAS_OF_NO_FORMAT == {record.extra for record in RECORDS if record.extra}
