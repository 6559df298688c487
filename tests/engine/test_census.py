"""A quantizer is inferred only from every value of the stack."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.api import request_for
from napari_qtrpca.engine import census, sample
from napari_qtrpca.engine.execution import Execution
from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.preview import preview_request
from napari_qtrpca.errors import Cancelled
from scenes import cube, levels, noisy

LEVELS = levels(cube(4, 96, 96))[0].data


class Counted:
    """An array that counts the entries that are read from it."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.entries = array, array.shape, array.dtype, 0

    def __getitem__(self, region):
        self.entries += self.array[region].size
        return self.array[region]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ENTRIES", 1)


def test_a_level_outside_the_sample_is_kept_and_replays():
    data = LEVELS.copy()
    data[2, 0, 0] = 9

    result = q.recover(data, q.Auto("fast"))

    quantizer = result.report.estimated.quantizer
    assert quantizer.codes == (0, 1, 2, 3, 4, 5, 9)
    replayed = q.recover(data, q.Auto("fast"), quantizer=quantizer, noise=result.report.estimated.noise)
    for each in result, replayed:
        assert np.array_equal(np.asarray(each.observed), data)


def test_many_values_outside_the_sample_mean_no_quantizer():
    data = LEVELS.copy()
    data[2, 0, :40] = np.arange(100, 140)

    result = q.recover(data, q.Auto("fast"))

    assert result.report.estimated.quantizer is False
    assert result.low_rank + result.sparse + result.residual == pytest.approx(data, abs=1e-3)


def test_the_census_counts_every_valid_entry_once(monkeypatch):
    monkeypatch.setattr(census, "BLOCK_ENTRIES", 500)
    data = np.stack([LEVELS, LEVELS + 3])
    data[1, 3, 95, 95] = 77
    mask = data == 4

    with Execution.checked(2).on_threads():
        found = census.census_of_stack(request_for(data, q.Settings(axes="RCYX", tile=40), mask))

    codes, tally = np.unique(data[~mask], return_counts=True)
    assert (found.codes.tolist(), found.tally.tolist()) == (codes.tolist(), tally.tolist())


def test_the_census_ends_early_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(census, "BLOCK_ENTRIES", 500)
    request = request_for(data := Counted(noisy(LEVELS)), q.Settings())
    execution = Execution.checked(1)

    with execution.on_threads():
        assert census.census_of_stack(request) is None
        assert data.entries <= 500
        execution.cancel.set()
        with pytest.raises(Cancelled):
            census.census_of_stack(request)


def test_a_preview_counts_its_window_and_not_the_stack(monkeypatch):
    monkeypatch.setattr(sample, "SCANNED_ENTRIES", 1)
    tall = np.tile(LEVELS, (1, 12, 1))
    tall[0, 1, 1] = 6
    data = Counted(tall)
    whole = request_for(data, q.Settings(q.Auto("fast"), "CYX"))

    plan = Plan.resolved(preview_request(whole, {"Y": slice(0, 32), "X": slice(0, 32)}))

    assert plan.calibration.quantizer.codes == tuple(range(7))
    assert data.entries < 0.1 * tall.size
