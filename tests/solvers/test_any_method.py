"""What holds for every method."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.solvers import METHODS
from scenes import cube, noisy, rms


@pytest.mark.parametrize("name", ["Auto", "TNNQRPCA", "TRPCA"])
@pytest.mark.parametrize("factor", [1e-9, 1e12, 1e-200])
def test_rescaling_the_input_rescales_the_result(name, factor):
    data = noisy(cube()).astype(float) - 0.4

    plain, scaled = (q.recover(data * each, METHODS[name]()).low_rank / each for each in (1, factor))

    assert rms(scaled, plain) < 1e-3


@pytest.mark.parametrize("name", METHODS)
def test_nan_infinity_masks_and_masked_arrays_are_the_same_gaps(name):
    data = noisy(cube(16, 32, 32))
    gaps = np.random.default_rng(0).random(data.shape) < 0.05
    forms = (
        (np.where(gaps, np.nan, data), None),
        (np.where(gaps, -np.inf, data), None),
        (np.ma.array(data + gaps, mask=gaps), None),
        (data - gaps, gaps),
    )

    first, *others = (q.recover(form, METHODS[name](), mask=mask) for form, mask in forms)

    assert np.isfinite(first.low_rank).all()
    assert not first.outlier_probability[gaps].any()
    assert all(np.array_equal(first.low_rank, other.low_rank) for other in others)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("value", [0, 1])
def test_a_constant_stack_is_its_own_clean_part(name, value):
    result = q.recover(np.full((8, 16, 16), value), METHODS[name]())

    assert result.low_rank == pytest.approx(value, abs=1e-4)
    assert not result.sparse.any()
