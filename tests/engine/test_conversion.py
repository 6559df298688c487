"""Level codes."""

import numpy as np
import pytest

import napari_qtrpca as q
from scenes import SIX, cube, levels


def test_codes_stand_for_levels_in_any_order():
    made, options = levels(cube(8, 30, 36))
    codes = (250, 200, 150, 100, 50, 0)

    coded = q.recover(np.array(codes)[made.data], **options | {"quantizer": q.Quantizer(SIX.boundaries, (0, 1), codes)})

    assert np.array_equal(coded.low_rank, q.recover(made.data, **options).low_rank)


def test_level_numbers_are_observed_as_the_centres_of_their_levels():
    made, options = levels(cube(8, 30, 36))

    result = q.recover(made.data, **options)

    assert np.asarray(result.observed) == pytest.approx(np.array(SIX.centres)[made.data])
