"""Missing data."""

import numpy as np
import pytest

import napari_qtrpca as q
from scenes import cube, noisy, rms

TRUTH = cube(24, 64, 72)


def test_gaps_are_filled_but_wholly_invalid_pixels_and_bands_stay_nan():
    mask = np.random.default_rng(0).random(TRUTH.shape) < 0.3
    mask[5], mask[:, :20, :10] = True, True
    void = mask.all(axis=0) | mask.all(axis=(1, 2), keepdims=True)

    result = q.recover(noisy(TRUTH, 0.005), mask=mask, tile=40)

    assert np.array_equal(np.isnan(result.low_rank), void)
    assert rms(result.low_rank[mask & ~void], TRUTH[mask & ~void]) < 0.004
    assert result.report.outlier_share < 1e-3


def test_valid_data_is_found_in_one_corner_and_its_absence_is_an_error():
    data = np.full((8, 700, 700), np.nan, np.float32)
    with pytest.raises(q.InputError, match="no valid data"):
        q.recover(data)
    data[:, :30, :30] = noisy(truth := cube(8, 30, 30))

    assert rms(q.recover(data, tile=200).low_rank[:, :30, :30], truth) < 0.018


def test_a_wide_hole_in_one_band_is_filled_from_the_others():
    data = noisy(TRUTH, 0.01)
    data[5, 15:50, 15:50] = np.nan

    assert rms(q.recover(data).low_rank[5, 15:50, 15:50], TRUTH[5, 15:50, 15:50]) < 0.02
