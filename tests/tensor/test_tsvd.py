"""The t-SVD, against block circulant matrices."""

import numpy as np
import pytest

import napari_qtrpca as q

TUBES = [(1,), (4,), (5,), (2, 3), (4, 2)]


def block_circulant(tensor):
    if tensor.ndim == 2:
        return tensor
    blocks = [block_circulant(part) for part in tensor]
    return np.block([[blocks[row - column] for column in range(len(blocks))] for row in range(len(blocks))])


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("tubes", TUBES)
def test_algebra_is_that_of_block_circulant_matrices(tubes):
    left, right = random(*tubes, 4, 3), random(*tubes, 3, 5, seed=1)
    matrix = block_circulant(left)

    assert block_circulant(q.t_product(left, right)) == pytest.approx(matrix @ block_circulant(right))
    assert block_circulant(q.t_transpose(left)) == pytest.approx(matrix.T)
    assert block_circulant(q.t_identity(3, tubes)) == pytest.approx(np.eye(matrix.shape[1]))
    assert q.nuclear_norm(left) == pytest.approx(np.linalg.norm(matrix, "nuc") / np.prod(tubes))
    assert q.spectral_norm(left) == pytest.approx(np.linalg.norm(matrix, 2))


@pytest.mark.parametrize("tubes", TUBES)
def test_t_svd_has_orthonormal_factors_and_finds_the_rank(tubes):
    tensor = q.t_product(random(*tubes, 6, 2), random(*tubes, 2, 4, seed=1))

    u, s, v = q.t_svd(tensor)

    assert q.t_product(q.t_product(u, s), q.t_transpose(v)) == pytest.approx(tensor)
    for factor in u, v:
        assert q.t_product(q.t_transpose(factor), factor) == pytest.approx(q.t_identity(4, tubes), abs=1e-9)
    assert s * (1 - np.eye(4)) == pytest.approx(0, abs=1e-12)
    assert q.tubal_rank(tensor) == 2
