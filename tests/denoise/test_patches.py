"""Matching and filtering groups of patches, against slow NumPy and SciPy versions."""

from itertools import product

import numpy as np
import pytest
from scipy import fft, linalg

from napari_qtrpca.denoise import groups, matching, patches
from napari_qtrpca.denoise.matching import Search
from napari_qtrpca.denoise.patches import Filter, filter_patches
from napari_qtrpca.observation.correlation import Correlation

WHITE = Correlation(), Correlation()
CORRELATED = Correlation((0.3,)), Correlation((0.5, 0.1))
GROUP = 16


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def cosines(size):
    return fft.dct(np.eye(size), axis=0, norm="ortho")


def haar(size):
    basis = np.ones((1, 1))
    while len(basis) < size:
        basis = np.vstack([np.kron(basis, [1, 1]), np.kron(np.eye(len(basis)), [1, -1])]) / 2**0.5
    return basis


@pytest.mark.parametrize("slack", [0, 0.5])
@pytest.mark.parametrize(
    ("shape", "search", "stride"),
    [
        ((1, 12, 12), Search(side=4, span=1, border=0, rows=12, runs=2, frames=0), 2),
        ((1, 13, 90), Search(side=4, span=1, border=1, rows=12, runs=2, frames=0), 3),
        ((1, 40, 21), Search(side=4, span=1, border=2, rows=12, runs=2, frames=0), 3),
        ((1, 45, 50), Search(side=8, span=1, border=0, rows=16, runs=2, frames=0), 5),
        ((14, 15, 30), Search(side=4, span=4, border=1, rows=3, runs=1, frames=4), 4),
    ],
)
def test_matching_finds_the_nearest_patches_inside_the_image(shape, search, stride, slack):
    images = random(shape[0], 2, *shape[1:])
    last = np.subtract(shape, (search.span, search.side, search.side))
    times = np.unique([0, last[0] // 2, last[0]])
    rows, columns = (np.arange(0, end + stride, stride) for end in last[1:])
    slacks = np.full((len(times), len(rows), len(columns)), slack, np.float32)
    found = np.empty((slacks.size, 32, 3), np.int32)

    matching.similar(matching.guide_for(images, search, stride), times, 0, stride, search, slacks, found)

    # Two cells along each axis, a stride apart and centred on the patch, cover it and its border.
    cell, margin = max(search.side + 2 * search.border - stride, stride), 40
    counted = np.convolve(np.ones(cell), np.arange(stride + 1) % stride == 0)
    padded = np.pad(images, ((0, 0), (0, 0), (margin,) * 2, (margin,) * 2), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (search.span, *[len(counted)] * 2), axis=(0, 2, 3))
    corner = margin - (len(counted) - search.side) // 2
    frame, row, column = np.indices(last + 1)
    for group, (t, y, x) in list(zip(found, product(times, rows, columns), strict=True))[::-7]:
        own = t, min(y, last[1]), min(x, last[2])
        down, across = row - own[1], column - own[2]
        candidates = windows[frame, :, corner + y + down, corner + x + across]
        squares = (candidates - windows[t, :, corner + y, corner + x]) ** 2 * np.outer(counted, counted)
        distances = squares.sum(axis=(3, 4, 5, 6))
        distances += slack * 4 * cell**2 * search.span * (down**2 + across**2) / search.rows**2
        searched = (
            (abs(frame - t) <= search.frames) & (abs(down) <= search.rows) & (abs(across + 0.5) < 8 * search.runs)
        )
        assert tuple(group[0]) == own
        assert len({*map(tuple, group)}) == 32
        assert group.min() >= 0
        assert distances[*group.T] == pytest.approx(np.sort(distances[searched])[:32], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("value", [0, 1e30, np.nan])
def test_matching_gives_distinct_patches_inside_the_image_whatever_it_holds(value):
    images = (value * random(1, 1, 13, 13)).astype(np.float32)
    search, found = Search(side=4, span=1, border=1, rows=12, runs=2, frames=0), np.empty((16, 32, 3), np.int32)

    guide, slack = matching.guide_for(images, search, 3), np.zeros((1, 4, 4), np.float32)
    matching.similar(guide, np.arange(1), 0, 3, search, slack, found)

    assert (found.min(), found.max()) == (0, 9)
    assert [len({*map(tuple, group)}) for group in found] == [32] * 16


def filtered_by_definition(noisy, pilot, rule, strength, correlation):
    """One group (patches, frames, side, side) with noise of unit variance."""
    _, span, side, _ = noisy.shape
    basis = cosines(side)
    deviation = np.sqrt(np.outer(*(np.diag(basis @ along.matrix(side) @ basis.T) for along in correlation)))
    level = noisy.mean() if rule == groups.THRESHOLD else pilot.mean()
    values, guess = (fft.dctn(group - level, axes=(1, 2, 3), norm="ortho") / deviation for group in (noisy, pilot))
    step = side // 4
    # The covariance is that of 16 coefficients at a time: those of one parity along Y and along X.
    for frame, down, across in np.ndindex(span, step, step):
        part = np.s_[:, frame, down::step, across::step]
        rows, guessed = values[part].reshape(GROUP, 16), guess[part].reshape(GROUP, 16)
        if rule == groups.THRESHOLD:
            coefficients = haar(GROUP) @ rows
            rows = haar(GROUP).T @ (coefficients * (coefficients**2 > strength))
        else:
            covariance, power = np.cov(guessed.T, bias=True), guessed.mean(axis=0) ** 2
            mean = rows.mean(axis=0)
            rows = (rows - mean) @ linalg.solve(covariance + strength * np.eye(16), covariance)
            rows += power / (power + strength / GROUP) * mean
        values[part] = rows.reshape(GROUP, 4, 4)
    return fft.idctn(values * deviation, axes=(1, 2, 3), norm="ortho") + level


@pytest.mark.parametrize("correlation", [WHITE, CORRELATED], ids=["white", "correlated"])
@pytest.mark.parametrize(("side", "span"), [(4, 1), (8, 1), (4, 3)])
@pytest.mark.parametrize("rule", [groups.THRESHOLD, groups.COVARIANCE])
def test_one_group_is_filtered_as_its_rule_says(rule, side, span, correlation):
    # The patches lie side by side, so that none overlap.
    noisy, pilot = (5 + 4 * random(span, side, 1, GROUP * side, seed=seed) for seed in (0, 1))
    corners = np.array([[[0, 0, side * n] for n in range(GROUP)]], np.int32)
    summed, weights = np.zeros_like(noisy), np.zeros_like(noisy[:, :, 0])
    variance, transform = np.full_like(noisy, 4), patches._transform(side, span, 1, correlation)

    leverage = np.zeros((1, 1), np.float32)

    options = span, rule, np.float32(1.5), False, transform
    groups.filter_groups(noisy, pilot, variance, corners, 0, 0, *options, summed, weights, leverage)

    def group(images):
        return images.reshape(span, side, GROUP, side).transpose(2, 0, 1, 3).astype(float)

    expected = 2 * filtered_by_definition(group(noisy) / 2, group(pilot) / 2, rule, 1.5, correlation)
    assert group(summed) / group(weights) == pytest.approx(expected, abs=4e-3)
    if rule == groups.COVARIANCE and correlation == WHITE:
        probes = random(40, *expected.shape, seed=2)
        moved = [2 * filtered_by_definition(group(noisy) / 2 + z, group(pilot) / 2, rule, 1.5, WHITE) for z in probes]
        assert leverage[0, 0] == pytest.approx(np.mean(probes * (moved - expected) / 2), rel=0.03)


@pytest.mark.parametrize("rule", [groups.THRESHOLD, groups.COVARIANCE])
@pytest.mark.parametrize(
    ("frames", "components", "side", "span"), [(1, 1, 4, 1), (1, 5, 4, 1), (1, 16, 4, 1), (1, 3, 8, 1), (15, 2, 4, 4)]
)
def test_patches_pass_through_whole_when_there_is_no_noise(frames, components, side, span, rule):
    images = np.einsum("cd,tdyx->tcyx", random(components, components), random(frames, components, 70, 35, seed=1))
    strength = 0 if rule == groups.THRESHOLD else 1
    how = Filter(rule, strength, Search(side, span, border=1, rows=4, runs=1, frames=span - 1))

    result = filter_patches(images, images, np.float32(1e-7), CORRELATED, how).mean

    assert result == pytest.approx(images, abs=1e-3)


def test_a_group_finds_the_one_direction_that_its_components_share():
    clean = np.array([0.5, -0.5, 0.5, 0.5], np.float32)[None, :, None, None] * 20 * random(40, 40)
    noisy = clean + random(*clean.shape, seed=1)
    how = Filter(groups.COVARIANCE, 1, Search(side=4, span=1, border=1, rows=12, runs=2, frames=0))

    result = filter_patches(noisy, clean, np.float32(1), WHITE, how).mean

    # Only the noise along that direction, one of four, is left.
    assert np.mean((result - clean) ** 2) == pytest.approx(1 / 4, rel=0.1)
