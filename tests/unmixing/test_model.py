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

    def weighted_fit(pixel, light):
        variance = law.at(light[:, None, None] + 10, LEAST_PHOTONS).ravel()
        root = (variance + LEAST_VARIANCE * variance.mean()) ** -0.5
        return nnls(SPECTRA.T * root[:, None], pixel * root)[0]

    for pixel, found in zip(values.T - 10.0, amounts.T, strict=True):
        first = weighted_fit(pixel, np.full(BANDS, pixel.mean()))
        np.testing.assert_allclose(found, weighted_fit(pixel, first @ SPECTRA))
