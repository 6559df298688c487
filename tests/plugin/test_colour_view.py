"""Colour, composites, and what follows a run, in the viewer."""

import numpy as np
import pytest
from napari.layers.utils.stack_utils import stack_to_images
from qtpy.QtWidgets import QFileDialog

import napari_qtrpca as q
from napari_qtrpca.plugin.reader import layers_of
from scenes import cube, noisy

DATA = noisy(cube(8, 24, 28))
SIZES = {"scale": {"Z": 2.0, "Y": 0.25, "X": 0.25}, "units": dict.fromkeys("ZYX", "µm")}


@pytest.fixture(autouse=True)
def quick(widget):
    widget.panel.set_settings(q.Settings(q.TRPCA(tolerance=0.1)))


def opened(viewer, path):
    return [viewer.add_image(data, **options) for data, options, _ in layers_of(path)]


def test_colour_before_and_after_in_a_volume(viewer, widget, click, tmp_path):
    bands = {"wavelengths": (450, 520, 590, 1040), "wavelength_unit": "nm", "band_names": tuple("abcd")}
    stack = q.Stack(DATA.reshape(2, 4, 24, 28), "ZCYX", **bands, **SIZES)
    [source] = opened(viewer, q.write(tmp_path / "cube.ome.tif", stack))
    viewer.dims.set_point(1, 3)
    assert widget.caption.overlay.text == "1,040 nm, d"

    click("Colour")
    click("Run")

    before, after = viewer.layers[-2:]
    assert (before.name, after.name, widget.caption.overlay.text) == (
        "cube colour",
        "cube low rank colour",
        "true colour",
    )
    assert after.extent.world == pytest.approx(source.extent.world)
    widget.colour.bands["red"].setCurrentIndex(1)
    widget.colour.true_colour.click()
    values = np.r_[stack.source[1, 1].ravel(), widget.latest.result.low_rank[1, 1].ravel()]
    reds = np.r_[before.data[1, 0, ..., 0].compute().ravel(), after.data[1, 0, ..., 0].compute().ravel()].astype(int)
    assert np.diff(reds[np.argsort(values)]).min() == 0  # one rising scale serves both
    assert np.ptp(reds) > 100
    click("Show input")
    assert (before.visible, after.visible) == (True, False)
    click("Colour")
    assert (before.visible, widget.caption.overlay.text) == (False, "1,040 nm, d")


def test_a_few_channels_are_a_composite_from_opening_to_saving(viewer, widget, click, tmp_path, monkeypatch):
    colours = "#00ffff", "#ff8000"
    stack = q.Stack(DATA.reshape(4, 2, 24, 28), "ZCYX", colours=colours, band_names=("DNA", "actin"), **SIZES)
    opened(viewer, q.write(tmp_path / "other.ome.tif", stack))
    opened(viewer, path := q.write(tmp_path / "cells.ome.tif", stack))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))

    click("Run")
    click("Save results…")

    clean = viewer.layers["cells actin low rank"]
    assert clean.blending == "additive"
    assert clean.colormap.colors[-1] == pytest.approx([1, 128 / 255, 0, 1])
    saved = q.read(tmp_path / "out" / "cells_low_rank.ome.tif")
    assert (saved.colours, saved.band_names, saved.scale) == (colours, ("DNA", "actin"), SIZES["scale"])
    assert clean.data == pytest.approx(q.recover(path, q.TRPCA(tolerance=0.1)).low_rank[:, 1], abs=1e-4)
    assert f"{path} --out results --method" in click("Copy as command")


@pytest.mark.parametrize("reader", ["ours", "napari"])
def test_a_stack_that_napari_split_keeps_its_pixel_size(viewer, widget, click, tmp_path, monkeypatch, reader):
    sizes = {"Y": 0.25, "X": 0.25}
    path = q.write(tmp_path / "a.ome.tif", q.Stack(DATA[:2], "CYX", scale=sizes, units=dict.fromkeys("YX", "µm")))
    [whole] = opened(viewer, path) if reader == "ours" else viewer.open(path, plugin="napari")
    viewer.layers.extend(stack_to_images(whole, 0))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))

    click("Run")
    click("Save results…")
    for name in f"{whole.name} layer 1", f"{whole.name} layer 1 low rank":
        viewer.layers[name].save(str(tmp_path / "out" / f"{name}.ome.tif"), plugin="napari-qtrpca")

    saved = [q.read(file) for file in (tmp_path / "out").glob("*.tif")]
    assert [(stack.scale, stack.units["X"]) for stack in saved] == [(sizes, "µm")] * 4


def test_after_a_run_the_result_is_selected_linked_and_its_outliers_are_a_click_away(viewer, widget, click, qtbot):
    data = DATA.copy()
    data[6, 5, 20], data[1, 17, 3] = 40, 30
    source = viewer.add_image(data, name="cube", scale=(1, 2, 2), contrast_limits=(0, 1))

    assert click("Run").startswith("The clean image is")

    clean, bar = viewer.layers["cube low rank"], widget.outliers
    assert viewer.layers.selection.active is clean
    clean.contrast_limits = 0.2, 0.7
    assert source.contrast_limits == [0.2, 0.7]
    qtbot.waitUntil(bar.next.isEnabled)
    assert bar.next.text().startswith(f"{np.count_nonzero(widget.latest.result.sparse):,} outliers removed")
    for button, place in (bar.next, (6, 10, 40)), (bar.next, (1, 34, 6)), (bar.previous, (6, 10, 40)):
        button.click()
        assert (viewer.dims.point[0], *viewer.scene.camera.center[-2:]) == pytest.approx(place)
    assert bar.place.text().endswith("at C 6, Y 5, X 20")
    assert source.contrast_limits_range[1] == 40


def test_a_long_message_is_whole_and_the_count_stays_in_view(viewer, widget, click, qtbot):
    viewer.add_image(DATA)
    click("Run")

    widget.status.say("a_name_with_no_space_in_it" * 100)

    message = widget.status.message
    qtbot.waitUntil(lambda: widget.verticalScrollBar().maximum() > 0)
    assert message.verticalScrollBar().maximum() == message.horizontalScrollBar().maximum() == 0
    assert widget.viewport().geometry().bottom() <= widget.outliers.y()
    assert widget.rect().contains(widget.outliers.geometry())
