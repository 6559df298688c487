"""The quantizer of data with few distinct values."""

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.estimate.noise import finest_details
from napari_qtrpca.observation import Quantizer
from napari_qtrpca.observation.observed import Observed

MOST_INFERRED_LEVELS = 32


def _photon_counts(counts: NDArray, known: NDArray) -> bool:
    """Whether whole numbers from 0 have a variance equal to their mean, and do not pile up at the top."""
    tally = np.bincount(counts[known])
    if len(tally) == 2:
        return bool(tally[1] < 0.2 * tally.sum())
    found = finest_details(counts, known)
    lit = found.usable & (found.level >= 0.5)
    ratio = np.sum(found.detail[lit] ** 2) / np.sum(found.level[lit]) if lit.sum() > 20 else 1
    return bool(tally[-1] < min(0.01 * tally.sum(), tally[-2] + 3) and 0.7 < ratio < 1.4)


def infer_quantizer(sample: Observed) -> Quantizer | None:
    """The quantizer whose levels are the sample's few distinct values, if it has such."""
    single = sample.richest_repeat()
    values, known = single.data.reshape(single.planes), single.known_planes
    present = values[known]
    if len(np.unique(present[:: present.size // 2000 + 1])) > MOST_INFERRED_LEVELS:
        return None
    codes, tally = np.unique(present, return_counts=True)
    codes = codes.astype(float)
    common = np.count_nonzero(tally > 1e-3 * present.size)
    if not 2 <= common <= len(codes) <= min(MOST_INFERRED_LEVELS, present.size // 16):
        return None
    gaps = np.diff(codes)
    if gaps.max() > 12 * gaps.min():
        return None
    steps = (codes - codes[0]) / gaps.min()
    if np.allclose(steps, np.rint(steps), atol=1e-3) and (len(codes) > 2 or codes[0] == 0):
        counts = np.rint((np.where(known, values, codes[0]) - codes[0]) / gaps.min()).astype(int)
        if _photon_counts(counts, known):
            return None
    span = codes[0] - gaps[0] / 2, codes[-1] + gaps[-1] / 2
    return Quantizer(tuple(codes[:-1] + gaps / 2), span, tuple(codes))
