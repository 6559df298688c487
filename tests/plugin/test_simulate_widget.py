"""The Simulate widget."""

import numpy as np
import pytest

from scenes import cube

TRUTH = cube(8, 48, 56)
LONG = 60_000


@pytest.mark.parametrize("repeats", [1, 3])
def test_simulate_then_recover_shows_the_gain(viewer, widget, click, qtbot, repeats):
    viewer.add_image(200 * TRUTH, name="cube")
    simulate = viewer.window.add_plugin_dock_widget("napari-qtrpca", "Simulate")[1]
    simulate.boxes["repeats"].value = repeats
    simulate.button.native.click()
    simulate.job.wait()

    click("Run")
    qtbot.waitUntil(lambda: "SSIM" in widget.status.message.text(), timeout=LONG)

    before, after = map(float, widget.status.message.text().split("PSNR")[1].split("dB")[0].split("→"))
    assert len(np.unique(viewer.layers["cube simulated"].data)) == 6
    assert after > before + 10
