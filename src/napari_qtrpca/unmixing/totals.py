"""Keeping each dye's total, which the bound at zero shifts.

Where a dye is absent, errors can only raise its amount, and they take that light from the dye most like it. The fit
without the bound has no such bias. A small linear penalty on each dye, the Lagrange multiplier of its total, gives the
bounded fit the same totals.
"""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.unmixing.model import Model
from napari_qtrpca.unmixing.nnls import RIDGE, fit_nonnegative

ROUNDS = 25
MOST_ENTRIES = 1 << 22  # of the pixels' normal equations
MOST_SHIFT = 0.5  # of an amount's standard error in raw data, so that wrong spectra cannot erase a dye


def penalties_for(model: Model, sample: NDArray) -> NDArray | None:
    """Each dye's penalty, from the pixels without gaps of a sample (C, ...). `None` if there are none."""
    spectra, values = model.spectra, sample.reshape(len(sample), -1)
    values = values[:, np.isfinite(values[model.used[:, 0]]).all(axis=0)]
    if not values.size:
        return None
    values = values[:, :: values.shape[1] * len(spectra) ** 2 // MOST_ENTRIES + 1]
    light, usable = model.light_of(values, np.isfinite(values))
    amounts, _, weights = model.solved(light, usable)

    gram = np.tensordot(weights, spectra[:, None] * spectra, (0, 2))
    scales = np.sqrt(np.einsum("pdd->pd", gram))
    inverse = np.linalg.inv(gram / scales[:, :, None] / scales[:, None] + RIDGE * np.eye(len(spectra)))
    # How each pixel's amounts would answer to the penalties if none were at the bound.
    response = inverse / scales[:, :, None]
    unbounded = np.einsum("pde,pe->d", response, (spectra @ (weights * light)).T / scales) / len(gram)
    step = np.linalg.pinv(response.mean(axis=0))
    limit = MOST_SHIFT / np.sqrt(np.einsum("pdd->d", inverse) / len(gram))

    penalties = np.zeros(len(spectra))
    for _ in range(ROUNDS):
        penalties = np.clip(penalties + step @ (amounts.mean(axis=1) - np.maximum(unbounded, 0)), -limit, limit)
        fit_nonnegative(spectra, light, weights, amounts, penalties)
    return penalties
