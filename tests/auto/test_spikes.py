"""The kernels that look for spikes, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from napari_qtrpca.auto.faults import spikes


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def test_the_spectral_highpass_subtracts_the_running_median():
    stack = random(9, 4, 5)

    assert spikes.spectral_highpass(stack) == pytest.approx(
        stack - ndimage.median_filter(stack, (5, 1, 1), mode="mirror")
    )
