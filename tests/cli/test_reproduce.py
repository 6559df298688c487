"""`qtrpca reproduce`."""

import csv

import numpy as np
from click.testing import CliRunner

import napari_qtrpca as q
from napari_qtrpca.cli import main
from scenes import cube


def test_the_command_takes_the_users_files_and_replaces_nothing(tmp_path):
    image = q.write(tmp_path / "=a$^$.tif", cube(3).astype(np.float32))
    arguments = ["reproduce", "images", str(image), "--out", str(tmp_path), "--trials", "2"]

    first, second = (CliRunner().invoke(main, arguments) for _ in range(2))

    table = {row["method"]: row for row in csv.DictReader((tmp_path / "images.csv").read_text().splitlines())}
    assert (first.exit_code, second.exit_code) == (0, 1)
    assert float(table["TRPCA"]["PSNR"]) > float(table["RPCA"]["PSNR"]) > 20
    assert table["Auto"]["image"] == "'=a$^$"
