"""Recover, Colour, Plot and Unmix in one viewer."""

import threading

import numpy as np
import pytest
from napari.layers.utils.stack_utils import stack_to_images
from napari.settings import get_settings

import napari_qtrpca as q
from dyes import NAMES, counted, lambda_stack, mixed, pure_labels, table
from napari_qtrpca.plugin import recover_layer
from napari_qtrpca.plugin.reader import composite_of
from napari_qtrpca.plugin.unmix_widget import REGIONS
from napari_qtrpca.unmixing import run

DATA = counted(mixed())
DYES = [f"{name} in cells low rank" for name in NAMES]
QUICK = q.TRPCA(tolerance=0.1)


@pytest.fixture(autouse=True)
def own_dock_positions(monkeypatch):
    monkeypatch.setattr(get_settings().application, "plugin_widget_positions", {})


def dock(viewer, name):
    return viewer.window.add_plugin_dock_widget("napari-qtrpca", name)[1]


def add(viewer, stack):
    return [viewer.add_image(data, **options) for data, options, _ in composite_of(stack.but(name="cells"))]


def unmixed(widget):
    widget.unmix()
    widget.runner.job.wait()
    return widget.result


def in_view(viewer):
    return [layer.name for layer in viewer.layers if layer.visible]


def test_colour_the_input_and_the_outliers_take_turns_with_the_dyes(viewer, widget, click, qtbot, tmp_path):
    data = DATA.copy()
    data[3, 20, 20] = 5000
    add(viewer, lambda_stack(data))
    unmix = dock(viewer, "Unmix")
    unmix.table.value = table(tmp_path / "dyes.csv")
    click("Run")
    click("Colour")

    unmixed(unmix)
    assert in_view(viewer) == DYES
    assert not widget.colour.button.isChecked()
    assert widget.caption.overlay.text == ""
    assert viewer.window._qt_window.tabifiedDockWidgets(widget.parent()) == [unmix.parent()]

    click("Show input")
    assert in_view(viewer) == ["cells"]
    assert widget.caption.overlay.text.endswith("nm")
    click("Show result")
    assert in_view(viewer) == DYES

    widget.outliers.next.click()
    qtbot.waitUntil(lambda: in_view(viewer) == ["cells low rank", "cells sparse"])


def test_the_clean_layer_is_unmixed_as_its_recovery_is_with_saturated_values_left_out(viewer, tmp_path):
    [layer] = add(viewer, lambda_stack(np.minimum(DATA * (400 / DATA.max()), 255).astype(np.uint8)))
    unmix = dock(viewer, "Unmix")
    unmix.table.value = table(tmp_path / "dyes.csv")
    recovery = recover_layer(layer, QUICK).wait()
    clean = viewer.layers["cells low rank"]
    clean.scale = 1, 3, 3

    found = unmixed(unmix)
    np.testing.assert_array_equal(found.amounts, q.unmix(recovery, unmix.table.value).amounts)
    assert found.stack.scale["X"] == 3

    clean.data = np.asarray(clean.data)[:, :20]
    assert unmixed(unmix).amounts.shape == (3, 20, 48)


def test_the_dyes_of_a_composite_are_named_after_it_and_lie_below_the_regions(viewer):
    stack = q.Stack(DATA[1::3], "CYX", colours=("#0000ff", "#00ff00", "#ffff00", "#ff0000"))
    channels = add(viewer, stack)
    unmix = dock(viewer, "Unmix")
    recover_layer(channels, QUICK).wait()
    viewer.add_labels(pure_labels(), name="regions")
    unmix.source.value, unmix.names.value = REGIONS, ",".join(NAMES)

    unmixed(unmix)

    assert in_view(viewer) == [*DYES, "regions"]


def test_a_tiff_that_is_split_with_only_unmix_open_keeps_its_pixel_size(viewer, tmp_path):
    unmix = dock(viewer, "Unmix")
    [whole] = viewer.open(q.write(tmp_path / "cells.tif", lambda_stack(DATA)), plugin="napari")
    viewer.layers.extend(stack_to_images(whole, 0))
    viewer.add_labels(pure_labels())
    unmix.source.value = REGIONS

    assert unmix.joined.text() == "12 layers as channels"
    assert unmixed(unmix).stack.scale["X"] == 0.25


def test_closing_the_unmix_dock_stops_its_work(viewer, tmp_path, monkeypatch):
    add(viewer, lambda_stack(DATA))
    unmix, release = dock(viewer, "Unmix"), threading.Event()
    unmix.table.value = table(tmp_path / "dyes.csv")
    monkeypatch.setattr(run, "unmix", lambda *_, **__: release.wait(60))
    unmix.unmix()
    job = unmix.runner.job

    viewer.window.remove_dock_widget(unmix)

    release.set()
    assert job.cancelled.is_set()


def test_pins_are_ringed_in_their_colours_above_the_colour_view(viewer, widget, click, qtbot):
    [layer] = add(viewer, lambda_stack(DATA))
    plot = dock(viewer, "Plot")
    qtbot.waitUntil(plot.isVisible)
    for place in (0, 2.5, 5), (0, 10, 1):
        viewer.cursor.position = place
        plot.pin()
    qtbot.waitUntil(lambda: not plot.busy)
    click("Colour")

    rings = viewer.layers[-1]
    np.testing.assert_allclose([rings.data_to_world(point) for point in rings.data], [[2.5, 5], [10, 1]])
    colours = [f"#{bytes(np.rint(255 * colour[:3]).astype(np.uint8)).hex()}" for colour in rings.border_color]
    assert colours == [pin.colour for pin in plot.pins]
    assert viewer.layers.selection.active is layer

    plot.unpin()
    qtbot.waitUntil(lambda: not len(rings.data))


def test_a_few_channels_have_whole_numbers_on_the_axis(viewer, qtbot):
    add(viewer, q.Stack(DATA[:3], "CYX"))
    plot = dock(viewer, "Plot")
    qtbot.waitUntil(plot.isVisible)

    assert plot.canvas.getAxis("bottom")._tickLevels[0] == [(0, "0"), (1, "1"), (2, "2")]
