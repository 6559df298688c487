"""The papers' experiments."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.reproduce import EXPERIMENTS
from napari_qtrpca.reproduce.experiment import rows
from napari_qtrpca.reproduce.output import write_plot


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
