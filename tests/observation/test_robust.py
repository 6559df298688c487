"""Robust statistics against NumPy's."""

import numpy as np
import pytest

from napari_qtrpca.observation.robust import quantile


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("share", [0.0, 0.37, 0.5, 1.0, [0.05, 0.95]], ids=str)
def test_quantiles_are_numpys(share, axis, keepdims):
    values = np.random.default_rng(0).normal(size=(6, 1, 7)).astype(np.float32)

    found = quantile(values, share, axis, keepdims)

    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.quantile(values, share, axis, keepdims=keepdims), rtol=1e-5, strict=False)
    assert found.shape == np.quantile(values, share, axis, keepdims=keepdims).shape
    np.testing.assert_allclose(quantile(values, share), np.quantile(values, share), rtol=1e-5)
