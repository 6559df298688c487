import numpy as np
import pytest
from scipy.optimize import nnls

from dyes import AMOUNTS, SPECTRA, counted, mixed
from napari_qtrpca.observation.variance import Variance
from napari_qtrpca.unmixing.model import LEAST_PHOTONS, LEAST_VARIANCE, Model

BANDS = SPECTRA.shape[1]


@pytest.mark.parametrize("curvature", [-0.01, 0, 0.01])
def test_the_weights_are_those_of_the_noise_at_the_fitted_light(curvature):
    law = Variance(np.linspace(1, 3, BANDS), np.array([1.0]), np.array([9.0]), np.array([curvature]))
    law = law.of_planes(np.arange(BANDS), np.zeros(BANDS))
    model = Model(SPECTRA, np.full((BANDS, 1), 10.0), np.ones((BANDS, 1), bool), law, 0)
    values = counted(mixed(AMOUNTS + 40))[:, 24] + 10

    amounts, _ = model.fit(values, np.ones(values.shape, bool))

    variance = law.at((SPECTRA.T @ amounts + 10)[:, None], LEAST_PHOTONS)[:, 0]
    roots = (variance + LEAST_VARIANCE * variance.mean(axis=0)).T ** -0.5
    pairs = zip(values.T - 10.0, roots, strict=True)
    np.testing.assert_allclose(amounts.T, [nnls(SPECTRA.T * root[:, None], y * root)[0] for y, root in pairs], atol=0.2)
