"""Bounds and predictions."""

import numpy as np
import pytest
from scipy import stats

import napari_qtrpca as q
from napari_qtrpca import theory

ONE_BIT = q.Quantizer([0.0], (-1, 1))


def test_the_one_bit_logistic_link_has_its_closed_forms():
    found, edge = theory.link(ONE_BIT, q.Logistic(0.5), alpha=1), stats.logistic.cdf(4)

    assert found.steepness == pytest.approx(edge / 0.5)
    assert found.flatness == pytest.approx(edge * (1 - edge) / 0.25)
    assert found.separation == pytest.approx(found.flatness / 4)


def test_the_gaussian_link_matches_finite_differences():
    x = np.linspace(-1, 1, 2001)
    logs = np.log(np.diff(stats.norm.cdf((np.array([-np.inf, -0.3, 0.4, np.inf])[:, None] - x) / 0.6), axis=0))
    slopes = np.gradient(logs, x, axis=1, edge_order=2)

    found = theory.link(q.Quantizer([-0.3, 0.4]), q.Gaussian(0.6), alpha=0.5)

    assert found.steepness == pytest.approx(np.abs(slopes).max(), rel=1e-3)
    assert found.flatness == pytest.approx(-np.gradient(slopes, x, axis=1, edge_order=2).max(), rel=1e-2)


def test_the_theorems_have_their_stated_values_and_rates():
    link, shape = theory.Link(1, 2, 1, 0.5), (10, 10**6, 10**6)
    log = np.log(2e7)

    assert theory.factorization_bound(shape, 4, 0, link, 9) == pytest.approx([48 * np.sqrt(4 * log / 9e6)] * 2)
    assert theory.factorization_bound((10, 20, 20), 4, 2000, link) == (4, 6)
    assert theory.convex_bound(shape, 4, 0, link).total == pytest.approx(np.sqrt(8 * log * 2e-3))
    assert theory.factorization_limit(shape, 4, 0, 0.8, 4) == pytest.approx(0.8 / 16 * 1e-3, rel=1e-4)
    assert theory.convex_limit(shape, 4, 0, 0.8, 4) == pytest.approx(np.sqrt(0.8e-3))
    with pytest.raises(q.InputError, match="Theorem 2"):
        theory.factorization_limit((1, 4, 4), 1, 0, 1)


def test_incoherence_runs_from_flat_tensors_to_single_entries():
    flat, spike = np.zeros((2, 5, 8, 8))
    flat[0], spike[0, 0, 0] = 1, 1

    assert theory.incoherence(flat[:1]) == pytest.approx(1)
    assert theory.incoherence(flat) == pytest.approx(5**2)
    assert theory.incoherence(spike) == pytest.approx(8 * 8 * 5**2)


def test_information_and_the_best_dither():
    assert theory.fisher_information([0.0], ONE_BIT, q.Gaussian(0.5), 3) == pytest.approx(
        3 * 2 / np.pi / 0.25, rel=1e-3
    )
    # For one bit and one clean value x, the variance is 4 s^2 cosh^2(x / 2s), least at x / 2s = 1.1997.
    assert theory.best_dither(ONE_BIT, values=[0.6]).scale == pytest.approx(0.3 / 1.1997, rel=0.02)
    assert theory.best_dither(q.Quantizer.uniform(8, (-1, 1))).scale < theory.best_dither(ONE_BIT).scale
