"""The plugin in a real viewer. Each test has its own, as software OpenGL crashes on reuse."""

import shlex
import threading

import dask.array as da
import numpy as np
import pytest
import zarr
from click.testing import CliRunner
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog, QPushButton

import napari_qtrpca as q
from napari_qtrpca.cli import main
from napari_qtrpca.engine import tile_task
from napari_qtrpca.plugin import recover_layer
from scenes import cube, levels, noisy, rms, write_envi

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
            qtbot.waitUntil(lambda: widget.job is None, timeout=LONG)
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


def answer(monkeypatch, *paths):
    replies = iter(map(str, paths))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: next(replies))
    for name in "getOpenFileName", "getSaveFileName":
        monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (next(replies), ""))


def test_run_puts_the_functions_result_exactly_over_the_source(viewer, widget, click):
    data = DATA.copy()
    data[2], data[5, 9, 9] = np.nan, 5
    source = viewer.add_image(
        data,
        name="cube",
        scale=(1, 0.2, 0.2),
        translate=(0, 10, 30),
        rotate=20,
        colormap="magma",
        units=("px", "um", "um"),
    )

    message = click("Run")

    low_rank, sparse = viewer.layers["cube low rank"], viewer.layers["cube sparse"]
    assert np.array_equal(low_rank.data, q.recover(data).low_rank, equal_nan=True)
    for layer in low_rank, sparse:
        assert layer.data_to_world((1, 2, 3)) == pytest.approx(source.data_to_world((1, 2, 3)))
        assert layer.units == source.units
        assert layer.metadata["qtrpca_report"].stop == "converged"
    assert (low_rank.contrast_limits, low_rank.colormap) == (source.contrast_limits, source.colormap)
    assert sum(sparse.contrast_limits) == 0
    assert sparse.colormap.map(np.array([0.5]))[0, 3] == 0
    assert "8 bands along C, Gaussian noise" in message
    assert widget.widget().minimumSizeHint().width() <= 330


def test_an_error_is_a_message_and_the_widget_stays_usable(viewer, widget, click):
    assert "Open an image" in click("Run")
    viewer.add_image(np.full((4, 20, 20), np.nan), name="empty", contrast_limits=(0, 1))
    assert "no valid data" in click("Run")
    viewer.add_image(DATA, name="cube")
    widget.panel.controls["boundaries"].text = "0.5, 0.2"
    assert "increasing" in click("Run")
    widget.panel.controls["boundaries"].text = ""
    assert "Converged" in click("Run")


def test_a_cancelled_result_is_marked_and_a_finished_one_is_kept(viewer, widget, click, midway):
    assert not widget.run_button.isEnabled()
    widget.run()
    assert click("Cancel") == "Cancelled."
    unfinished = viewer.layers["cube low rank (unfinished)"]
    assert unfinished.metadata["qtrpca_report"].stop == "cancelled"
    assert "cube low rank" not in viewer.layers

    midway.set()
    click("Run")
    assert viewer.layers["cube low rank"] is unfinished
    assert np.array_equal(unfinished.data, q.recover(DATA).low_rank)

    click("Run")
    assert viewer.layers["cube low rank (run 1)"] is unfinished
    assert len(viewer.layers) == 5


@pytest.mark.parametrize("action", ["cube", "cube low rank", "dock", "viewer"])
def test_taking_things_away_midway_ends_the_run(viewer, widget, midway, action):
    run = widget.latest

    if action == "dock":
        viewer.window.remove_dock_widget(widget.parent())
    elif action == "viewer":
        viewer.close()
    else:
        viewer.layers.remove(action)
    midway.set()
    run._thread.join(60)

    assert (run.done, run.error, run.recovery.report.stop) == (True, None, "cancelled")
    assert "cube sparse" not in viewer.layers


def test_estimates_show_and_pin(viewer, widget, click):
    viewer.add_image(levels(TRUTH)[0].data, name="cube")
    widget.panel.quantizer.expand()
    click("Run")
    estimated, controls = widget.latest.result.report.estimated, widget.panel.controls

    assert controls["boundaries"].box.native.placeholderText() == "auto: 0.5, 1.5, 2.5, 3.5, 4.5"
    assert len(widget.inspector.histogram.getPlotItem().items) == 6
    assert widget.settings() == q.Settings(axes="CYX")
    for name in "boundaries", "scale", "prior":
        controls[name].pin.click()

    assert widget.settings() == q.Settings(estimated.method, "CYX", estimated.quantizer, estimated.noise)


def test_preview_uses_the_rectangle_and_the_whole_stacks_noise(viewer, widget, click):
    source = viewer.add_image(data := noisy(cube(8, 120, 130)), name="cube", scale=(1, 2, 2))
    shapes = viewer.add_shapes([np.array([[40, 60], [120, 160]])], shape_type="rectangle")

    message = click("Preview")

    preview = viewer.layers["cube preview low rank"]
    assert preview.data.shape == (8, 40, 50)
    assert preview.data_to_world((0, 0, 0)) == source.data_to_world((0, 20, 30))
    assert rms(preview.data, cube(8, 120, 130)[:, 20:60, 30:80]) < 0.012
    assert preview.metadata["qtrpca_report"].estimated.noise == q.recover(data).report.estimated.noise
    assert "whole stack will take" in message

    viewer.layers.selection.active = source
    shapes.visible = False
    click("Preview")
    assert viewer.layers["cube preview low rank"] is preview
    assert preview.data.size > 0.8 * data.size


def test_plots_extra_layers_and_compare(viewer, widget, click, qtbot):
    viewer.add_image(DATA, name="cube")
    widget.inspector.expand()
    widget.extras["residual"].value = True
    click("Run")
    widget.extras["despiked"].value = widget.extras["outlier probability"].value = True
    result, plots = widget.latest.result, widget.inspector.plots

    viewer.theme, viewer.cursor.position = "light", (0, 11, 22)
    qtbot.waitUntil(lambda: np.array_equal(plots.curves["low rank"].yData, result.low_rank[:, 11, 22]))

    assert np.array_equal(plots.curves["input"].yData, DATA[:, 11, 22])
    assert plots.convergence.listDataItems()[0].yData.tolist() == result.report.convergence
    for part in "residual", "despiked", "outlier probability":
        assert np.asarray(viewer.layers[f"cube {part}"].data) == pytest.approx(
            getattr(result, part.replace(" ", "_")), abs=1e-6
        )
    click("Show input")
    assert [layer.name for layer in viewer.layers if layer.visible] == ["cube"]
    click("Show result")
    assert viewer.layers["cube low rank"].visible


@pytest.mark.parametrize("kind", ["dask", "zarr", "multiscale", "rgb", "2-D", "6-D"])
def test_any_layer(viewer, widget, click, kind):
    truth = {
        "rgb": np.moveaxis(TRUTH[:3], 0, -1),
        "2-D": TRUTH[0],
        "6-D": TRUTH.reshape(2, 2, 2, 48, 56),
    }.get(kind, TRUTH)
    data = noisy(np.stack([truth] * 2) if kind == "6-D" else truth)
    wrap = {"dask": da.from_array, "zarr": zarr.array, "multiscale": lambda a: [a, a[:, ::2, ::2]]}.get(
        kind, np.asarray
    )
    source = viewer.add_image(wrap(data), name="cube")

    click("Preview")
    click("Run")

    low_rank = viewer.layers["cube low rank"]
    assert low_rank.rgb == source.rgb
    assert rms(low_rank.data, truth) < 0.018
    assert low_rank.extent.world[:, -2:] == pytest.approx(source.extent.world[:, -2:])
    assert "cube preview low rank" in viewer.layers


def test_channel_layers_are_joined(viewer, widget, click):
    sources = viewer.add_image(DATA[:3], channel_axis=0, name=list("abc"))

    click("Run")

    assert widget.axes.value == "CYX"
    for source, expected in zip(sources, q.recover(DATA[:3]).low_rank, strict=True):
        assert np.array_equal(viewer.layers[f"{source.name} low rank"].data, expected)
        assert viewer.layers[f"{source.name} low rank"].colormap == source.colormap


@pytest.mark.parametrize("kind", ["labels", "shapes"])
def test_a_layer_can_be_the_mask(viewer, widget, click, kind):
    viewer.add_image(DATA, name="cube", translate=(0, 100, 0))
    painted = np.zeros((48, 56), int)
    painted[10:20, 5:15] = 3
    widget.mask_layer.value = (
        viewer.add_labels(painted, translate=(100, 0))
        if kind == "labels"
        else viewer.add_shapes([np.array([[110, 5], [120, 15]])])
    )

    click("Run")

    assert np.mean(np.isnan(viewer.layers["cube low rank"].data) != (painted > 0)) < 0.01


def test_a_stack_too_large_for_memory_goes_to_disk(viewer, widget, click, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_qtrpca.engine.stores.fits_in_memory", lambda _: False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    viewer.add_image(DATA, name="cube")
    widget.panel.controls["tile"].text = "16"

    assert str(tmp_path) in click("Run")
    assert isinstance(viewer.layers["cube low rank"].data, np.memmap)
    assert rms(viewer.layers["cube low rank"].data, TRUTH) < 0.015


def test_from_click_to_script(viewer, widget, click, tmp_path, monkeypatch):
    (inputs := tmp_path / "my scans").mkdir()
    header = write_envi(inputs / "scan.bil", DATA, extra="wavelength units = Unknown\nwavelength = {1,2,3,4,5,6,7,8}")
    answer(
        monkeypatch,
        header,
        tmp_path / "saved",
        tmp_path / "s.json",
        tmp_path / "s.json",
        inputs,
        tmp_path / "batch",
    )
    monkeypatch.chdir(tmp_path)
    click("Open…")
    widget.panel.controls["method"].text = "TNNQRPCA"
    widget.panel.controls["tolerance"].text = "1e-2"
    settings = widget.settings()
    click("Run")

    click("Save results…")
    click("Save settings…")
    widget.panel.set_settings(q.Settings())
    click("Load settings…")
    assert widget.settings() == settings == q.Settings(q.TNNQRPCA(tolerance=0.01), "CYX")
    assert "1 done" in click("Run on folder…")
    click("Copy as command")
    CliRunner().invoke(main, shlex.split(QApplication.clipboard().text())[1:], catch_exceptions=False)
    click("Copy as Python")
    exec(QApplication.clipboard().text(), names := {"viewer": viewer})

    for folder in "saved", "batch", "results":
        assert np.array_equal((saved := q.read(tmp_path / folder / "scan_low_rank.hdr")).data, names["result"].low_rank)
        assert saved.wavelengths[-1] == 8


def test_open_asks_which_of_several_cubes(viewer, click, tmp_path, monkeypatch):
    zarr.save_group(tmp_path / "a.zarr", first=DATA, second=(100 * DATA).astype(">i2"), zarr_format=2)
    answer(monkeypatch, tmp_path / "a.zarr")
    monkeypatch.setattr(QInputDialog, "getItem", lambda *arguments, **_: (arguments[3][1], True))

    click("Open folder…")

    assert np.array_equal(viewer.layers["a"].data, (100 * DATA).astype("i2"))


def test_the_reader_ignores_no_data_in_the_contrast_and_save_keeps_the_map(viewer, tmp_path):
    values = (1000 * DATA).astype(np.int16)
    values[:, :, :20] = -9999
    fields = "data ignore value = -9999\nmap info = {UTM, 1, 1, 500000, 4100000, 30, 30, 11, North, WGS-84}"
    [layer] = viewer.open(header := write_envi(tmp_path / "scan.bil", values, extra=fields), plugin="napari-qtrpca")
    recover_layer(layer).wait()

    assert layer.contrast_limits[0] > -100
    for name in "a.hdr", "a.geo.tif", "a.ome.tif", "a.ome.zarr":
        viewer.layers["scan low rank"].save(str(tmp_path / name), plugin="napari-qtrpca")
        saved = q.read(tmp_path / name)
        assert (saved.axes, saved.nodata, saved.position) == ("CYX", -9999, {"X": 500000, "Y": 4100000})
        assert np.array_equal(np.asarray(saved.data) == -9999, values == -9999)
    with pytest.raises(OSError, match="would change the input"):
        viewer.layers["scan low rank"].save(str(header), plugin="napari-qtrpca")


@pytest.mark.parametrize("name", ["indian_pines", "indian_pines_corrupted", "fluorescence", "photograph"])
def test_samples_open_and_run(viewer, widget, click, name):
    source = viewer.open_sample("napari-qtrpca", name)[-1]

    assert "Converged" in click("Run")
    assert viewer.layers[f"{name} low rank"].data.shape == source.data.shape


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


def test_the_console_call_returns_at_once_with_a_handle(viewer):
    layer = viewer.add_image(DATA, name="cube")

    run = recover_layer(layer, q.TRPCA(), tile=32)

    assert not run.done
    assert np.array_equal(run.wait().low_rank, q.recover(layer, q.TRPCA(), tile=32).low_rank)
    assert viewer.layers["cube low rank"].data is run.result.low_rank


def test_save_refuses_an_unfinished_result(viewer, click, midway, tmp_path):
    click("Cancel")

    with pytest.raises(OSError, match="unfinished"):
        viewer.layers["cube low rank (unfinished)"].save(str(tmp_path / "a.ome.tif"), plugin="napari-qtrpca")


def test_a_tiff_that_napari_opened_keeps_its_pixel_size_and_is_never_replaced(viewer, tmp_path):
    [layer] = viewer.open(
        path := q.write(tmp_path / "a.ome.tif", q.Stack(DATA, "CYX", scale={"X": 0.2}, units={"X": "µm"}))
    )
    layer.scale = 1, 0.5, 1

    layer.save(str(tmp_path / "b.ome.tif"), plugin="napari-qtrpca")

    assert q.read(tmp_path / "b.ome.tif").scale == {"Y": 0.5, "X": 0.2}
    with pytest.raises(OSError, match="input"):
        layer.save(str(path), plugin="napari-qtrpca")


def test_a_saved_preview_lies_where_it_was_cut(viewer, click, tmp_path):
    viewer.open(
        write_envi(tmp_path / "a.bil", DATA, extra="map info = {UTM, 1, 1, 500, 900, 2, 2, 11, North, WGS-84}"),
        plugin="napari-qtrpca",
    )
    viewer.add_shapes([np.array([[20, 40], [84, 104]])], shape_type="rectangle")
    click("Preview")

    viewer.layers["a preview low rank"].save(str(tmp_path / "b.hdr"), plugin="napari-qtrpca")

    assert q.read(tmp_path / "b.hdr").position == {"X": 540, "Y": 880}


def test_a_shifted_labels_layer_is_refused_as_a_mask(viewer, widget, click):
    viewer.add_image(DATA, name="cube")
    widget.mask_layer.value = viewer.add_labels(np.ones((48, 56), int), translate=(20, 20))

    assert "do not lie on" in click("Run")


def test_the_copied_command_speaks_of_the_files_own_axes(viewer, widget, click, tmp_path, monkeypatch):
    import scipy.io

    scipy.io.savemat(tmp_path / "a.mat", dict.fromkeys("ab", np.moveaxis(DATA, 0, -1)))
    answer(monkeypatch, tmp_path / "a.mat")
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_, **__: ("b", True))
    click("Open…")
    widget.axes.value = "ZYX"

    assert "--axes=YXZ --variable=b" in click("Copy as command")
