"""The papers' experiments."""

import csv

import numpy as np
import pytest
from click.testing import CliRunner

import napari_qtrpca as q
from napari_qtrpca.cli import main
from napari_qtrpca.reproduce import EXPERIMENTS
from napari_qtrpca.reproduce.experiment import rows
from napari_qtrpca.reproduce.output import write_plot
from scenes import cube


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_measures_and_plots_its_first_case(tmp_path, name):
    experiment = EXPERIMENTS[name]

    [row] = rows([next(iter(experiment.cases(experiment.images([]))))], 1)
    write_plot(tmp_path / "plot.png", experiment, [row])

    assert row["PSNR"] > 20 if "PSNR" in row else 0 < row["error"] < 1
    assert np.ptp(np.asarray(q.read(tmp_path / "plot.png").data)) > 0


def test_table_1_stands_beside_the_published_figures():
    cases = [case for case in EXPERIMENTS["table1"].cases({}) if [case.labels[key] for key in "pKW"] == [0, 6, 2]]

    tnn, tf, auto = rows(cases, 1)

    assert (tnn["published error"], tf["published error"]) == (0.1295, 0.0829)
    for row in tnn, tf:
        assert row["error"] == pytest.approx(row["published error"], rel=0.2)
    assert auto["error"] < 1.02 * tf["error"]


def test_the_command_takes_the_users_files_and_replaces_nothing(tmp_path):
    image = q.write(tmp_path / "=a$^$.tif", cube(3).astype(np.float32))
    arguments = ["reproduce", "images", str(image), "--out", str(tmp_path), "--trials", "2"]

    first, second = (CliRunner().invoke(main, arguments) for _ in range(2))

    table = {row["method"]: row for row in csv.DictReader((tmp_path / "images.csv").read_text().splitlines())}
    assert (first.exit_code, second.exit_code) == (0, 1)
    assert float(table["TRPCA"]["PSNR"]) > float(table["RPCA"]["PSNR"]) > 20
    assert table["Auto"]["image"] == "'=a$^$"
