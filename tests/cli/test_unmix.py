import numpy as np
import pytest
from click.testing import CliRunner

import napari_qtrpca as q
from dyes import NAMES, counted, lambda_stack, mixed, pure_labels, table
from napari_qtrpca.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    q.write("cells.tif", lambda_stack(counted(mixed()) + 100))
    q.write("labels.tif", pure_labels())
    table(tmp_path / "dyes.csv")


def run(line):
    return CliRunner().invoke(main, ["unmix", *line.split()], catch_exceptions=False)


def test_it_saves_what_the_function_gives():
    result = run("cells.tif dyes.csv --out maps.tif --misfit misfit.ome.tif")

    expected = q.unmix("cells.tif", "dyes.csv")
    assert result.output.startswith("Unmixed DAPI, GFP and mCherry. An offset of 100 was taken off.")
    assert q.read("maps.tif").band_names == NAMES
    np.testing.assert_array_equal(q.read("maps.tif").data, expected.amounts)
    np.testing.assert_array_equal(np.squeeze(q.read("misfit.ome.tif").data), expected.misfit)


def test_it_takes_regions_names_and_an_offset():
    assert run("cells.tif --regions labels.tif --names a,b,c --offset 100 --out maps.tif").exit_code == 0
    assert q.read("maps.tif").band_names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dyes.csv --out cells.tif --overwrite", "would change the input"),
        ("dyes.csv --out maps.tif --misfit labels.tif", "exists"),
        ("dyes.csv --out maps.tif --misfit maps.tif", "different files"),
        ("dyes.csv --out maps.tif --offset high", "one number"),
        ("--out maps.tif", "either"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tmp_path, line, message):
    result = run(f"cells.tif {line}")

    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "maps.tif").exists()
