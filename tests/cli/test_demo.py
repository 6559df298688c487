"""`qtrpca demo`."""

from click.testing import CliRunner

import napari_qtrpca as q
from napari_qtrpca.cli import main


def qtrpca(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_demo_gains_and_can_be_run_twice(tmp_path):
    first, second = (qtrpca("demo", "--out", tmp_path) for _ in range(2))

    assert float(first.output.split(" dB gained")[0].split()[-1]) > 10
    assert second.output == first.output
    assert q.read(tmp_path / "before_and_after.png").shape[1] > 1000
