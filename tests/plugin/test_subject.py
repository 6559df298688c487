"""Layers of every kind as the data and as the mask."""

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr

import napari_qtrpca as q
from scenes import cube, noisy, rms

TRUTH = cube(8, 48, 56)
DATA = noisy(TRUTH)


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

    assert widget.chooser.axes.value == "CYX"
    for source, expected in zip(sources, q.recover(DATA[:3]).low_rank, strict=True):
        assert np.array_equal(viewer.layers[f"{source.name} low rank"].data, expected)
        assert viewer.layers[f"{source.name} low rank"].colormap == source.colormap


@pytest.mark.parametrize("kind", ["labels", "shapes"])
def test_a_layer_can_be_the_mask(viewer, widget, click, kind):
    viewer.add_image(DATA, name="cube", translate=(0, 100, 0))
    painted = np.zeros((48, 56), int)
    painted[10:20, 5:15] = 3
    widget.chooser.mask_layer.value = (
        viewer.add_labels(painted, translate=(100, 0))
        if kind == "labels"
        else viewer.add_shapes([np.array([[110, 5], [120, 15]])])
    )

    click("Run")

    assert np.mean(np.isnan(viewer.layers["cube low rank"].data) != (painted > 0)) < 0.01


def test_a_shifted_labels_layer_is_refused_as_a_mask(viewer, widget, click):
    viewer.add_image(DATA, name="cube")
    widget.chooser.mask_layer.value = viewer.add_labels(np.ones((48, 56), int), translate=(20, 20))

    assert "do not lie on" in click("Run")


def test_positions_that_napari_opened_as_one_layer_are_not_averaged(viewer, click, tmp_path):
    positions = np.stack([DATA, DATA + 1]).reshape(2, 2, 2, 2, 48, 56)
    tifffile.imwrite(path := tmp_path / "a.tif", positions, photometric="minisblack", metadata={"axes": "RTZCYX"})
    viewer.open(path, plugin="napari")

    assert "positions" in click("Run")
    assert len(viewer.layers) == 1
