"""The pyramid, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from napari_qtrpca.denoise import pyramid


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 1), (9, 12), (20, 37)])
def test_pyramid_filters(shape):
    images, binomial = random(2, *shape), np.array([1, 4, 6, 4, 1]) / 16
    even = np.pad(images, ((0, 0), (0, shape[0] % 2), (0, shape[1] % 2)), mode="edge")
    halves = even.reshape(2, even.shape[1] // 2, 2, -1, 2).mean(axis=(2, 4))
    doubled = ndimage.zoom(halves, (1, 2, 2), order=1, mode="nearest", grid_mode=True)[:, : shape[0], : shape[1]]

    assert pyramid.blurred(images) == pytest.approx(
        ndimage.correlate(images, np.outer(binomial, binomial)[None], mode="nearest"), abs=1e-5
    )
    assert pyramid.halved(images) == pytest.approx(halves, abs=1e-5)
    assert pyramid.add_doubled(images.copy(), halves) == pytest.approx(images + doubled, abs=1e-5)
