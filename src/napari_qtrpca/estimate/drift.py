"""A noise level that drifts over a movie, or with the depth in a volume."""

import numpy as np
from numpy.typing import NDArray

KNOTS = 5
FEWEST_TIMES = 2 * KNOTS
CHANCE, CERTAIN = 0.05, 0.15  # changes in the log of the deviation that a changing scene can give, and hardly can


def drift_of(times: NDArray, ratios: NDArray, freedom: NDArray) -> tuple[float, ...]:
    """Factors on the deviation at equal steps of time, or none if it is steady.

    `ratios` (planes, blocks) are the measured energies over those of a steady law, with their degrees of `freedom`.
    """
    counts = freedom.sum(axis=1)
    if len(np.unique(times[counts > 0])) < FEWEST_TIMES:
        return ()
    times, ratios, freedom, counts = (array[counts > 0] for array in (times, ratios, freedom, counts))
    capped = np.minimum(ratios, 4 * np.maximum(np.median(ratios, axis=1, keepdims=True), 1))
    deviations = np.sqrt(np.sum(freedom * capped, axis=1) / counts)
    hats = np.maximum(1 - np.abs(times[:, None] * (KNOTS - 1) - np.arange(KNOTS)), 0)
    # A slight cost on bends bridges the times that the sample lacks.
    bends = 0.02 * np.sqrt(len(times)) * np.diff(np.eye(KNOTS), 2, axis=0)
    factors = np.linalg.lstsq(np.vstack([hats, bends]), np.r_[deviations, np.zeros(KNOTS - 2)])[0]
    if factors.min() <= 0:
        return ()
    logs = np.log(factors / np.sqrt(np.mean(factors**2)))
    error = 3 * np.std(deviations / (hats @ factors)) * np.sqrt(KNOTS / len(times))
    believed = np.clip((np.ptp(logs) - CHANCE - error) / (CERTAIN - CHANCE), 0, 1)
    return tuple(np.exp(believed * logs).round(4).tolist()) if believed else ()
