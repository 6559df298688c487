import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls

from napari_qtrpca.unmixing.nnls import fit_nonnegative


@pytest.mark.parametrize(("dyes", "bands"), [(1, 1), (4, 4), (5, 28), (20, 40)])
def test_it_agrees_with_scipy(dyes, bands):
    rng = np.random.default_rng(0)
    spectra = rng.random((dyes, bands)) ** 3
    values = spectra.T @ rng.normal(size=(dyes, 150)) + rng.normal(size=(bands, 150))
    weights, amounts = rng.uniform(0.1, 10, values.shape), rng.normal(size=(dyes, 150))

    fit_nonnegative(spectra, values, weights, amounts)

    roots = np.sqrt(weights).T
    expected = [nnls(spectra.T * root[:, None], pixel * root)[0] for pixel, root in zip(values.T, roots, strict=True)]
    np.testing.assert_allclose(amounts.T, expected, rtol=1e-6, atol=1e-7)


@settings(deadline=None, derandomize=True, max_examples=150)
@given(
    seed=st.integers(0, 1 << 30),
    dyes=st.integers(1, 9),
    bands=st.integers(1, 20),
    pixels=st.integers(1, 140),
    gaps=st.sampled_from([0, 0.3]),
    twins=st.booleans(),
    size=st.sampled_from([1e-12, 1, 1e12]),
)
def test_the_amounts_meet_the_kkt_conditions(seed, dyes, bands, pixels, gaps, twins, size):
    rng = np.random.default_rng(seed)
    spectra = rng.random((dyes, bands)) * 10.0 ** rng.integers(-3, 4, (dyes, 1))
    spectra[0] = spectra[-twins]
    values = size * rng.normal(0.5, 1, (bands, pixels))
    weights = rng.uniform(0.01, 1, values.shape) * (rng.random(values.shape) >= gaps) / size**2
    amounts = rng.normal(size=(dyes, pixels))

    fit_nonnegative(spectra, values, weights, amounts)

    gradient = spectra @ (weights * (spectra.T @ amounts - values))
    slack = 1e-6 * spectra @ (weights * np.abs(values))
    assert not np.signbit(amounts).any()
    assert (gradient >= -slack).all()
    assert (np.abs(gradient) <= slack)[amounts > 0].all()
