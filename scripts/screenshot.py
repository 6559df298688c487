"""Take the README's screenshot. Usage: xvfb-run -a -s "-screen 0 1400x900x24" python scripts/screenshot.py"""

from pathlib import Path

import napari
import numpy as np
from qtpy.QtTest import QTest

if __name__ == "__main__":
    viewer = napari.Viewer()
    viewer.window.resize(1400, 740)
    [source] = viewer.open_sample("napari-qtrpca", "fluorescence")
    _, widget = viewer.window.add_plugin_dock_widget("napari-qtrpca", "Recover")
    widget.colour.button.click()
    widget.run()
    widget.latest.wait()

    # The input on the left and the clean image on the right
    for layer in source, *widget.latest.layers:
        layer.visible = False
    height, width = source.extent.world[1, -2:]
    widget.colour.after.translate = 0, 1.02 * width
    viewer.add_points(
        np.array([[-0.06 * height, 0.5 * width], [-0.06 * height, 1.52 * width]]),
        name="titles",
        size=0,
        face_color="transparent",
        border_color="transparent",
        units=source.units[-2:],
        text={"string": ["input", "clean image"], "color": "white", "size": 16},
    )
    viewer.layers.selection.clear()
    viewer.canvas.overlays.scale_bar.update({"visible": True, "position": "bottom_left"})
    viewer.window._qt_viewer.dockLayerControls.hide()
    viewer.window._qt_viewer.dockLayerList.hide()
    QTest.qWait(1500)
    viewer.reset_view(margin=0.02)
    QTest.qWait(500)
    viewer.screenshot(Path(__file__).parents[1] / "docs" / "images" / "viewer.png", canvas_only=False, flash=False)
    viewer.close()
