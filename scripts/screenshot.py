"""Take the README's screenshot. Usage: xvfb-run -a -s "-screen 0 1400x900x24" python scripts/screenshot.py"""

from pathlib import Path

import napari
from qtpy.QtTest import QTest

if __name__ == "__main__":
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    truth, source = viewer.open_sample("napari-qtrpca", "indian_pines_corrupted")
    _, widget = viewer.window.add_plugin_dock_widget("napari-qtrpca", "Recover")
    widget.inspector.expand()
    widget.run()
    widget.latest.wait()
    viewer.layers["indian_pines_corrupted low rank"].translate = 0, 0, 132
    viewer.dims.set_current_step(0, 14)
    QTest.qWait(1500)
    viewer.reset_view()
    viewer.cursor.position = 14, 60, 70
    QTest.qWait(500)
    viewer.screenshot(Path(__file__).parents[1] / "docs" / "images" / "viewer.png", canvas_only=False, flash=False)
    viewer.close()
