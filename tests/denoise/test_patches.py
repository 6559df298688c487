"""Matching and filtering groups of patches, against slow NumPy and SciPy versions."""

import numpy as np
import pytest
from scipy import fft, linalg

from napari_qtrpca.denoise import groups, matching
from napari_qtrpca.denoise.patches import Filter, filter_patches


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("shape", "border"), [((12, 12), 0), ((13, 50), 1), ((40, 21), 2)])
def test_matching_finds_the_nearest_patches_inside_the_image(shape, border):
    images = random(2, *shape)
    rows, columns = (np.array([0, size // 2, size - 4]) for size in shape)
    found = np.empty((9, 32, 2), np.int32)

    matching.similar(matching.padded_guide(images), rows, columns, border, np.zeros(shape, np.float32), found)

    padded = np.pad(images, ((0, 0), (border,) * 2, (border,) * 2), mode="edge")
    patches = np.lib.stride_tricks.sliding_window_view(padded, (4 + 2 * border,) * 2, axis=(1, 2))
    for group, (y, x) in zip(found, ((y, x) for y in rows for x in columns), strict=True):
        distances = ((patches - patches[:, y : y + 1, x : x + 1]) ** 2).sum(axis=(0, 3, 4))
        left = max(min(x - 16, shape[1] - 3 - 32), 0)
        nearest = np.sort(distances[max(y - 12, 0) : y + 13, left : left + 32], axis=None)[:32]
        assert len({*map(tuple, group)}) == 32
        assert group.min() >= 0
        assert distances[tuple(group.T)] == pytest.approx(nearest, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("rule", [groups.THRESHOLD, groups.WIENER, groups.COVARIANCE])
def test_one_group_is_filtered_as_its_rule_says(rule):
    # Sixteen patches side by side, so that none overlap.
    noisy, pilot = 2 * random(4, 1, 64), 2 * random(4, 1, 64, seed=1)
    corners = np.array([[[0, 4 * n] for n in range(16)]], np.int32)
    summed, weights = np.zeros_like(noisy), np.zeros((4, 64), np.float32)

    groups.filter_groups(
        noisy, pilot, np.ones_like(weights), corners, rule, np.float32(1.5), groups.COSINES, summed, weights
    )

    values, guess = ((a - pilot.mean()).reshape(4, 16, 4).transpose(1, 0, 2).reshape(16, 16) for a in (noisy, pilot))
    line, haar = fft.dct(np.eye(4), axis=0, norm="ortho"), np.ones((1, 1))
    cosines = np.kron(line, line)
    while len(haar) < 16:
        haar = np.vstack([np.kron(haar, [1, 1]), np.kron(np.eye(len(haar)), [1, -1])]) / 2**0.5
    if rule == groups.COVARIANCE:
        covariance, power = np.cov(guess.T, bias=True), (cosines @ guess.mean(axis=0)) ** 2
        expected = (values - values.mean(axis=0)) @ linalg.solve(covariance + 1.5 * np.eye(16), covariance)
        expected += cosines.T @ (power / (power + 1.5 / 16) * (cosines @ values.mean(axis=0)))
    else:
        coefficients, power = haar @ values @ cosines.T, (haar @ guess @ cosines.T) ** 2
        gains = coefficients**2 > 1.5 if rule == groups.THRESHOLD else power / (power + 1.5)
        expected = haar.T @ (gains * coefficients) @ cosines
    filtered = (summed[:, 0] / weights).reshape(4, 16, 4).transpose(1, 0, 2).reshape(16, 16)
    assert filtered == pytest.approx(expected + pilot.mean(), abs=2e-3)


@pytest.mark.parametrize("components", [1, 5, 19])
def test_patches_pass_through_whole_when_nothing_is_shrunk(components):
    images = np.tensordot(random(components, components), random(components, 70, 29, seed=1), 1)

    result = filter_patches(images, images, np.ones((70, 29), np.float32), Filter(groups.THRESHOLD, 0))

    assert result == pytest.approx(images, abs=1e-3)
