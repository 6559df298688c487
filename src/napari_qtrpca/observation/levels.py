"""The chance of each quantizer level, and patterns: the multisets of levels that repeats produce."""

import functools
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_qtrpca.observation import Noise
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.runtime.compilation import kernel
from napari_qtrpca.runtime.threads import blockwise

MOST_PATTERNS = 1100


def log_chances(boundaries: ArrayLike, noise: Noise, clean: NDArray) -> NDArray:
    """``log f_l(x)``, Eq. (5) of Wang et al. (2023), as (levels, len(clean)). Finite far in the tails."""
    below, above = noise.log_tails(np.asarray(boundaries, float)[:, None], clean)
    # Subtract in whichever tail is the smaller, where the difference does not cancel.
    lower = below[1:] < above[:-1]
    large, small = np.where(lower, below[1:], above[:-1]), np.where(lower, below[:-1], above[1:])
    inner = large + np.log(np.maximum(-np.expm1(np.minimum(small - large, 0)), 1e-300))
    return np.concatenate([below[:1], inner, above[-1:]])


def group_size(levels: int, repeats: int) -> int:
    """The most repeats whose patterns, with any of them missing, fit one table."""
    size = 1
    while size < repeats and comb(levels + size + 1, levels) <= MOST_PATTERNS:
        size += 1
    return size


@functools.lru_cache(maxsize=16)
def multisets(levels: int, size: int) -> tuple[NDArray, NDArray]:
    """Each pattern's count of each level, and the pattern that one more level makes of it.

    Pattern 0 is empty: it stands for an entry with no valid repeat.
    """
    patterns = [p for n in range(size + 1) for p in combinations_with_replacement(range(levels), n)]
    number = {pattern: index for index, pattern in enumerate(patterns)}
    counts = np.array([np.bincount(np.array(p, int), minlength=levels) for p in patterns])
    grown = [[number[tuple(sorted((*p, level)))] for level in range(levels)] for p in patterns if len(p) < size]
    return counts, np.array(grown, np.uint16)


@kernel
def _add_level(patterns: NDArray, levels: NDArray, grown: NDArray) -> None:
    for i in range(len(patterns)):
        patterns[i] = grown[patterns[i], levels[i]]


def encode(observed: Observed, repeats: range, grown: NDArray) -> NDArray:
    """The pattern of some of the repeats, at each entry."""
    patterns = np.zeros(observed.shape, np.uint16)
    for repeat in repeats:
        more = patterns if observed.valid is None else patterns.copy()
        blockwise(_add_level, (more, observed.data[repeat].astype(np.uint16, copy=False)), grown)
        if observed.valid is not None:
            np.copyto(patterns, more, where=observed.valid[repeat])
    return patterns
