"""Projections and proximal maps, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_qtrpca as q
from napari_qtrpca.maths import projections

TUBES = [(1,), (4,), (5,), (2, 3), (4, 2)]


def block_circulant(tensor):
    if tensor.ndim == 2:
        return tensor
    blocks = [block_circulant(part) for part in tensor]
    return np.block([[blocks[row - column] for column in range(len(blocks))] for row in range(len(blocks))])


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("tubes", [*TUBES, (331,), (18, 19)])  # the longest take the FFT, not the matrix product
@pytest.mark.parametrize("threshold", [0.1, 2.0, 1000.0])
def test_prox_nuclear_removes_a_subgradient(tubes, threshold):
    values = random(*tubes, 3, 2)

    shrunk = projections.prox_nuclear(values, threshold)

    subgradient = (values - shrunk) / threshold
    assert np.linalg.norm(block_circulant(subgradient), 2) <= 1 + 1e-8
    assert np.vdot(subgradient, shrunk) == pytest.approx(
        np.linalg.norm(block_circulant(shrunk), "nuc") / np.prod(tubes)
    )


@given(st.integers(0, 99), st.floats(0, 30))
def test_projections_land_on_the_nearest_point_of_their_ball(seed, radius):
    values = random(4, 3, 5, seed=seed)
    balls = (
        (projections.project_l1, lambda x: np.abs(x).sum(), lambda x: np.abs(x).max()),
        (projections.project_nuclear, q.nuclear_norm, q.spectral_norm),
    )
    for project, norm, dual_norm in balls:
        point = project(values, radius)
        assert norm(point) <= radius + 1e-8
        # No point of the ball goes further along the direction that was removed.
        assert np.vdot(values - point, point) == pytest.approx(radius * dual_norm(values - point), abs=1e-7)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=20), st.integers(0, 25))
def test_project_l0_keeps_the_largest_even_among_ties(values, count):
    kept = projections.project_l0(np.array(values), count)

    assert np.count_nonzero(kept) <= count
    assert np.sum(kept**2) == sum(sorted((value**2 for value in values), reverse=True)[:count])
