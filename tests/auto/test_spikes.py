"""The kernels that look for spikes, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from napari_qtrpca.auto.faults import neighbours


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def test_the_spectral_highpass_subtracts_the_running_median():
    stack = random(9, 4, 5)
    medians = ndimage.median_filter(stack, (5, 1, 1))
    medians[:2], medians[-2:] = np.median(stack[:5], axis=0), np.median(stack[-5:], axis=0)

    assert neighbours.less_median_of(stack, neighbours.planes_around((9,))) == pytest.approx(stack - medians)
