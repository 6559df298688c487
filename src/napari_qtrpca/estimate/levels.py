"""The quantizer of data with few distinct values."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.estimate.noise import finest_details
from napari_qtrpca.observation import Quantizer
from napari_qtrpca.observation.observed import Observed

MOST_INFERRED_LEVELS = 32


def _photon_counts(counts: NDArray, known: NDArray, tally: NDArray) -> bool:
    """Whether whole numbers from 0 have a variance equal to their mean, and do not pile up at the top."""
    if len(tally) == 2:
        return bool(tally[1] < 0.2 * tally.sum())
    found = finest_details(counts, known)
    lit = found.usable & (found.level >= 0.5)
    ratio = np.sum(found.detail[lit] ** 2) / np.sum(found.level[lit]) if lit.sum() > 20 else 1
    return bool(tally[-1] < min(0.01 * tally.sum(), tally[-2] + 3) and 0.7 < ratio < 1.4)


def infer_quantizer(sample: Observed, codes: NDArray, tally: NDArray) -> Quantizer | None:
    """The quantizer whose levels are `codes`, if they behave like levels.

    `codes` are all the distinct values of the stack, in increasing order, and `tally` counts each.
    """
    single = sample.richest_repeat()
    values, known = single.data.reshape(single.planes), single.known_planes
    common = np.count_nonzero(tally > 1e-3 * tally.sum())
    if not 2 <= common <= len(codes) <= min(MOST_INFERRED_LEVELS, int(known.sum()) // 16):
        return None
    gaps = np.diff(codes)
    if gaps.max() > 12 * gaps.min():
        return None
    steps = (codes - codes[0]) / gaps.min()
    if np.allclose(steps, np.rint(steps), atol=1e-3) and (len(codes) > 2 or codes[0] == 0):
        counts = np.rint((np.where(known, values, codes[0]) - codes[0]) / gaps.min()).astype(int)
        if _photon_counts(counts, known, np.bincount(np.rint(steps).astype(int), tally)):
            return None
    span = codes[0] - gaps[0] / 2, codes[-1] + gaps[-1] / 2
    return Quantizer(tuple(codes[:-1] + gaps / 2), span, tuple(codes))
