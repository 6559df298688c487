"""A real viewer. Each test has its own, as software OpenGL crashes on reuse."""

import threading

import pytest
from qtpy.QtWidgets import QPushButton

from napari_qtrpca.engine import tile_task
from scenes import cube, noisy

TRUTH = cube(8, 48, 56)
DATA = noisy(TRUTH)
LONG = 60_000


@pytest.fixture
def viewer(qtbot):
    import napari

    viewer = napari.Viewer()
    yield viewer
    if viewer in napari.Viewer._instances:
        viewer.close()


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("napari-qtrpca", "Recover")[1]


@pytest.fixture
def click(widget, qtbot):
    def click(text, wait=True):
        [button] = [button for button in widget.findChildren(QPushButton) if button.text() == text]
        button.click()
        if wait:
            qtbot.waitUntil(lambda: widget.runner.job is None, timeout=LONG)
        return widget.status.message.text()

    return click


@pytest.fixture
def midway(viewer, widget, click, qtbot, monkeypatch):
    """A run that has shown its first picture, and is held there until the returned event is set."""
    release, steps = threading.Event(), tile_task.run_steps

    def held(*arguments):
        for number, step in enumerate(steps(*arguments)):
            if number:
                release.wait(60)
            yield step

    monkeypatch.setattr(tile_task, "run_steps", held)
    viewer.add_image(DATA, name="cube")
    click("Run", wait=False)
    qtbot.waitUntil(lambda: "cube sparse" in viewer.layers, timeout=LONG)
    yield release
    release.set()
