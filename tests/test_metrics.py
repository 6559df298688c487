"""Scores."""

import numpy as np
import pytest

import napari_qtrpca as q


def test_metrics():
    truth = np.random.default_rng(0).random((3, 20, 20))

    assert q.metrics.psnr(truth + 0.01 * truth.max(), truth) == pytest.approx(40)
    assert q.metrics.relative_error(1.1 * truth, truth) == pytest.approx(0.1)
    assert q.metrics.spectral_angle(truth * truth[0], truth) == pytest.approx(0, abs=1e-5)
    assert q.metrics.ssim(truth, truth) == pytest.approx(1)
    assert q.metrics.ssim(truth[::-1], truth) == pytest.approx(1 / 3, abs=0.1)
