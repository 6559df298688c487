"""A status means what it says."""

import math

import pytest

import napari_qtrpca as q
from napari_qtrpca.solvers.base import Step, run_steps
from scenes import cube, noisy, tubal


def verdicts(residuals, scheduled=False, **options):
    steps = (
        Step(None, residual, progress=number / len(residuals) if scheduled else None)
        for number, residual in enumerate(residuals, start=1)
    )
    return [stop for _, stop in run_steps(q.TRPCA(tolerance=0.01, **options), steps)]


@pytest.mark.parametrize(
    ("residuals", "scheduled", "last"),
    [
        ([1, 0.1, 0.001], False, "converged"),
        ([1, 0.1, 0.001], True, "converged"),
        ([1, 0.1, 0.05], True, "completed"),
        ([9, 3, 1], False, "reached max_iterations"),
        ([1, 0.2, 3], True, "diverged"),
        ([1, 2, 3], False, "diverged"),
    ],
)
def test_each_ending_has_its_own_status(residuals, scheduled, last):
    assert verdicts(residuals, scheduled, max_iterations=3) == ["running", "running", last]


def test_a_step_that_is_not_finite_is_an_error():
    with pytest.raises(q.InputError, match="diverged"):
        verdicts([1, math.nan])


def test_autos_tolerance_ends_its_passes_over_an_image():
    plain, loose = (q.recover(noisy(cube()), q.Auto(tolerance=tolerance)).report for tolerance in (1e-9, 0.5))

    assert (plain.stop, loose.stop) == ("completed", "converged")
    assert loose.iterations < plain.iterations
    assert loose.convergence[-1] < 0.5


def test_auto_converges_on_a_tensor():
    made, options = tubal(0, 2, (10, 80, 80))

    report = q.recover(made.data, q.Auto(tolerance=0.01), **options).report

    assert report.stop == "converged"
    assert report.convergence[-1] < 0.01
