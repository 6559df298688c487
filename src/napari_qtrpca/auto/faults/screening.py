"""The faults that show in the data alone, and their refit against an estimate."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from napari_qtrpca.auto.faults import lines, pixels, spikes
from napari_qtrpca.denoise import pyramid

VALUE, CLIPPED_LOW, CLIPPED_HIGH, GAP, BROKEN = range(5)
"""The kinds of entry. A broken one says nothing of the scene."""
SPIKE_ROUNDS = 4
HIDDEN_SPIKES = 20
FEW_SPIKES = 0.004


class Planes(NamedTuple):
    """Values (planes, Y, X) with their gaps filled, and each plane's noise.

    Attributes
    ----------
    terms : ndarray, (planes, 3)
        The floor, gain and offset of the variance.
    deviation : ndarray, (planes,)
        At the plane's mean light.
    protected : ndarray of bool, (planes,)
    """

    data: NDArray
    terms: NDArray
    deviation: NDArray
    protected: NDArray


@dataclass(frozen=True)
class Faults:
    """What is known to be wrong with a tile.

    Attributes
    ----------
    kinds : ndarray, (planes, Y, X)
    stripes : dict
        The offsets (planes, lines) of the lines that run along axis 1 and along axis 2.
    names : frozenset of str
        Of the kinds of broken entry.
    """

    kinds: NDArray
    stripes: dict[int, NDArray]
    names: frozenset[str] = frozenset()

    @classmethod
    def none(cls, kinds: NDArray) -> Self:
        return cls(kinds, {axis: np.zeros((len(kinds), kinds.shape[3 - axis]), np.float32) for axis in (1, 2)})

    @property
    def striped(self) -> bool:
        return any(offsets.any() for offsets in self.stripes.values())

    def offsets(self) -> NDArray:
        return self.stripes[1][:, None, :] + self.stripes[2][:, :, None]

    def with_broken(self, where: NDArray, name: str, protected: NDArray) -> Self:
        where = where & ~protected[:, None, None] & (self.kinds != GAP)
        if not where.any():
            return self
        return replace(self, kinds=np.where(where, np.uint8(BROKEN), self.kinds), names=self.names | {name})

    def testable(self, axis: int, protected: NDArray) -> NDArray:
        """The lines that may be stripes: not protected, and not at the edge of an area of no-data."""
        blank = minimum_filter1d(np.mean(self.kinds == GAP, axis=axis) > 0.5, 2)
        return ~protected[:, None] & ~maximum_filter1d(blank, 11)


def _with_broken(planes: Planes, faults: Faults) -> Faults:
    for axis in 1, 2:
        samples = lines.along_lines(planes.data, axis)
        if samples is not None and (dead := lines.dead_lines(samples, planes.deviation)).any():
            faults = faults.with_broken(np.expand_dims(dead, axis), "dead lines", planes.protected)
    hot = pixels.hot_pixels(planes.data, float(np.sqrt(np.mean(planes.deviation**2))))
    return faults.with_broken(hot, "hot pixels", planes.protected) if hot.any() else faults


def _destripe(values: NDArray, planes: Planes, faults: Faults) -> Faults:
    """Take the stripes out of `values`, in place."""
    stripes = dict(faults.stripes)
    for spectral in (True, False) if len(values) >= spikes.FEWEST_BANDS else (False,):
        for axis in stripes:
            samples = lines.along_lines(values, axis)
            if samples is not None and (more := lines.stripes(samples, planes.deviation, spectral)).any():
                more *= faults.testable(axis, planes.protected)
                stripes[axis] = stripes[axis] + more
                values -= np.expand_dims(more, axis)
    return replace(faults, stripes=stripes)


def _despiked(values: NDArray, guess: NDArray, planes: Planes, kinds: NDArray, rate: float) -> NDArray:
    """`values` less the entries that stand out from their neighbours in an earlier `guess`."""
    many_bands = len(values) >= spikes.FEWEST_BANDS
    if many_bands:
        # A spike stands out best once the neighbouring bands are subtracted.
        around = spikes.spectral_highpass(guess)
        own = around if guess is values else around + (values - guess)
        found = spikes.spikes(own, around, values, planes.terms, rate)
        if (clipped := (kinds == CLIPPED_LOW) | (kinds == CLIPPED_HIGH)).any():
            # Scattered values at a limit are suspect even in clusters; a saturated area is not.
            lone = clipped & (pyramid.blurred(pyramid.blurred(clipped)) < 0.45)
            np.copyto(found, own, where=lone & (np.abs(own) > 3 * planes.deviation[:, None, None]))
        found[planes.protected] = 0
        cleaner = values - found
        values, guess = cleaner, cleaner if guess is values else guess
    found = spikes.spikes(values, guess, values, planes.terms, rate)
    found = spikes.unlike_their_pixel(found, guess) if many_bands else found
    found[planes.protected] = 0
    return np.subtract(values, found, out=found)


def screen(planes: Planes, faults: Faults) -> tuple[Faults, NDArray, float]:
    """The faults that show without an estimate, the values without them, and the share of spikes."""
    faults = _with_broken(planes, faults)
    values = pyramid.filled_across(planes.data, faults.kinds < GAP) if faults.names else planes.data.copy()
    faults = _destripe(values, planes, faults)
    if len(values) >= spikes.FEWEST_BANDS:
        # A narrow line whose strength varies from pixel to pixel scatters like noise.
        terms = planes.terms.copy()
        terms[:, 0] += np.maximum(spikes.own_scatter(values) - 9 * planes.deviation**2, 0)
        planes = planes._replace(terms=terms)
    guess = _despiked(values, values, planes, faults.kinds, 0)
    # Fine detail passes for spikes at a low threshold, so only plain spikes may lower it.
    rate = plain = float(np.mean(guess[:, ::3] != values[:, ::3]))
    for _ in range(SPIKE_ROUNDS if plain else 0):
        guess = _despiked(values, guess, planes, faults.kinds, min(2 * rate, HIDDEN_SPIKES * plain))
        before, rate = rate, float(np.mean(guess[:, ::3] != values[:, ::3]))
        if rate - before < FEW_SPIKES:
            break
    return faults, guess, rate


def refit_stripes(planes: Planes, faults: Faults, mean: NDArray) -> tuple[Faults, NDArray]:
    """The stripes as measured against an estimate, and that estimate less any stripe that it has absorbed."""
    stripes = dict(faults.stripes)
    for axis, offsets in faults.stripes.items():
        data, kinds, clean = (lines.along_lines(array, axis) for array in (planes.data, faults.kinds, mean))
        if data is None or kinds is None or clean is None:
            continue
        if offsets.any() and len(mean) >= spikes.FEWEST_BANDS:
            absorbed = lines.stripes(clean, planes.deviation / 2, spectral=True)
            absorbed *= offsets.any(axis=1, keepdims=True) & faults.testable(axis, planes.protected)
            mean = mean - np.expand_dims(absorbed, axis)
            clean = clean - absorbed[..., None]
        found = lines.leftover_stripes(np.where(kinds < GAP, data - clean, 0), planes.deviation)
        stripes[axis] = (found * faults.testable(axis, planes.protected) if found.any() else found).astype(np.float32)
    return replace(faults, stripes=stripes), mean
