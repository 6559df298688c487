import threading

import numpy as np
import pytest
from qtpy.QtWidgets import QFileDialog

import napari_qtrpca as q
from dyes import AMOUNTS, NAMES, SPECTRA, counted, lambda_stack, mixed, pure_labels, table, totals
from napari_qtrpca.plugin import recover_layer
from napari_qtrpca.plugin.reader import layer_of
from napari_qtrpca.plugin.unmix_widget import REGIONS, STACKS
from napari_qtrpca.unmixing import run

DATA = counted(mixed())
LIGHT = totals(AMOUNTS) * SPECTRA.sum(axis=1)


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("napari-qtrpca", "Unmix")[1]


def add(viewer, stack):
    data, options, _ = layer_of(stack.but(name="cells"))
    return viewer.add_image(data, **options)


def test_a_table_gives_coloured_layers_on_the_source_and_a_file(viewer, widget, click, tmp_path, monkeypatch):
    assert click("Unmix") == "Open a spectral stack first."
    source = add(viewer, q.read(q.write(tmp_path / "cells.tif", lambda_stack(DATA))))
    assert click("Unmix").startswith("Choose a table")
    widget.table.value = table(tmp_path / "dyes.csv")

    for _ in range(2):
        assert click("Unmix").startswith("Unmixed DAPI, GFP and mCherry.")

    _, *dyes, misfit = viewer.layers
    assert [layer.name for layer in (*dyes, misfit)] == [f"{name} in cells" for name in (*NAMES, "misfit")]
    assert [layer.visible for layer in viewer.layers] == [False, True, True, True, False]
    np.testing.assert_array_equal([layer.data for layer in dyes], q.unmix(DATA, SPECTRA).amounts)
    assert dyes[1].colormap.colors[-1].tolist() == [0, 1, 0, 1]
    assert {layer.blending for layer in dyes} == {"additive"}
    np.testing.assert_allclose(dyes[0].extent.world, source.extent.world[:, 1:])

    for name, said in ("maps", "Saved"), ("cells.tif", "would change the input"):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name: (str(tmp_path / name), ""))
        assert said in click("Save…")
    assert q.read(tmp_path / "maps.tif").band_names == NAMES


def test_shapes_count_in_the_frame_that_they_were_drawn_in(viewer, widget, click):
    add(viewer, lambda_stack(np.stack([DATA[:, :, ::-1], DATA]), "TCYX"))
    boxes = [
        [[1, 3, 0.25 * y, 0.25 * (x + dx)] for y, dx in [(16, -3), (16, 3), (32, 3), (32, -3)]] for x in (8, 24, 40)
    ]
    viewer.add_shapes(np.array(boxes), shape_type="polygon", units=viewer.layers[0].units)
    widget.source.value, widget.names.value = REGIONS, "a, b, c"

    click("Unmix")

    layers = [viewer.layers[f"{name} in cells"] for name in "abc"]
    assert layers[0].data.shape == (2, 12, 48, 48)
    np.testing.assert_allclose([totals(layer.data[1, 7]) for layer in layers], LIGHT, rtol=0.03)


def test_split_channels_and_their_clean_layers_are_one_stack(viewer, widget, click):
    channels = viewer.add_image(mixed(spectra=SPECTRA[:, 1::3]), channel_axis=0, name="cells")
    viewer.add_labels(pure_labels())
    widget.source.value = REGIONS
    light = totals(AMOUNTS) * SPECTRA[:, 1::3].sum(axis=1)

    click("Unmix")
    assert widget.joined.text() == "4 layers as channels"
    np.testing.assert_allclose(totals(widget.result.amounts), light, rtol=1e-3)

    recovery = recover_layer(channels, q.TRPCA(tolerance=0.1)).wait()
    widget.layer.value = viewer.layers[f"{channels[2].name} low rank"]
    click("Unmix")
    expected = q.unmix(recovery, regions=pure_labels())
    np.testing.assert_allclose(widget.result.amounts, expected.amounts)


def test_stacks_of_one_dye_show_a_warning_and_a_run_can_be_cancelled(viewer, widget, click, tmp_path, monkeypatch):
    add(viewer, lambda_stack(DATA))
    widget.source.value = STACKS
    widget.stacks.value = [
        q.write(tmp_path / f"{NAMES[dye]}.tif", lambda_stack(mixed(AMOUNTS[[dye]], SPECTRA[[dye]]))) for dye in (0, 1)
    ]

    assert click("Unmix").startswith("Unmixed DAPI and GFP.")
    assert "may be missing" in widget.status.warnings.labels[0].text()

    release, first = threading.Event(), widget.result
    monkeypatch.setattr(run, "unmix", lambda *_, **__: release.wait(60))
    click("Unmix", wait=False)
    assert click("Cancel") == "Cancelled."
    release.set()
    assert widget.result is first
