"""Spectra that were measured at other wavelengths, as a stack's bands would record them."""

import re

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.io.units import converted, unit_symbol
from napari_qtrpca.stack import Stack

SAME_PLACE = 0.1  # of a band's width; printed wavelengths are rounded
FADED = 0.1  # of its peak; a spectrum that ends below this is 0 beyond its end
POINTS_IN_A_BAND = 257
DENSITY_FORMATS = "envi", "geotiff"


def _spelled(unit: str | None) -> str:
    return re.sub(r"^1/(.*)|[\s^]", lambda found: f"{found[1]}-1" if found[1] else "", unit_symbol(unit) or "").lower()


def _in_unit_of(stack: Stack, own: Stack) -> float:
    """The factor from the unit of `own`'s wavelengths to the stack's. One that is not stated is the other's."""
    have, wanted = own.wavelength_unit, stack.wavelength_unit
    if factor := converted(1, have, wanted):
        return factor
    if _spelled(have) and _spelled(wanted) and _spelled(have) != _spelled(wanted):
        raise InputError(f"The spectra of {own.name} are in {have}, but the bands are in {wanted}. Convert them first.")
    return 1.0


def _steps(places: NDArray) -> NDArray:
    """The distance from each place to its nearest other one."""
    distinct = np.unique(places[np.isfinite(places)])
    if len(distinct) < 2:
        return np.zeros(len(places))
    gaps = np.r_[np.inf, np.diff(distinct), np.inf]
    return np.interp(places, distinct, np.minimum(gaps[:-1], gaps[1:]))


def _widths(stack: Stack) -> NDArray:
    stated = np.array(stack.bandwidths or np.nan)
    return np.where(stated > 0, stated, _steps(np.array(stack.wavelengths)))


def _collecting(stack: Stack, widths: NDArray) -> NDArray:
    """A wider band collects more light, unless its values were calibrated to a radiance or a reflectance."""
    calibrated = stack.value_unit or stack.references or stack.format in DENSITY_FORMATS
    return np.ones(len(widths)) if calibrated or not stack.bandwidths else widths / np.nanmean(widths)


def _resampled(spectrum: NDArray, places: NDArray, centres: NDArray, widths: NDArray) -> NDArray:
    """The mean over each band. It is NaN beyond an end at which the spectrum has not faded."""
    known = np.isfinite(spectrum) & np.isfinite(places)
    if not known.any():
        return np.full(len(centres), np.nan)
    order = np.argsort(places[known])
    places, spectrum = places[known][order], spectrum[known][order]
    steps = np.interp(centres, places, _steps(places))
    # Each of the spectrum's own values is a mean over its step already.
    blur = np.sqrt(np.maximum(widths**2 - steps**2, 0))
    points = centres[:, None] + blur[:, None] * np.linspace(-0.5, 0.5, POINTS_IN_A_BAND)
    means = np.interp(points, places, spectrum).mean(axis=1)
    reach = np.maximum(steps, SAME_PLACE * widths) / 2
    for end, beyond in (0, centres < places[0] - reach), (-1, centres > places[-1] + reach):
        means[beyond] = 0 if abs(spectrum[end]) <= FADED * np.abs(spectrum).max() else np.nan
    return means


def _in_order(spectra: NDArray, own: Stack, stack: Stack) -> NDArray:
    have, wanted = spectra.shape[1], stack.sizes["C"]
    if have != wanted:
        lacking = own.name if stack.wavelengths else stack.name
        raise InputError(
            f"The spectra of {own.name} have {have:,} bands, but {stack.name} has {wanted:,}, and {lacking} has no "
            "wavelengths to match them by. Give one value for each band."
        )
    names, wanted_names = own.band_names or (), stack.band_names or ()
    if len(set(names)) == have and set(names) == set(wanted_names):
        return spectra[:, [names.index(name) for name in wanted_names]]
    return spectra


def _only_counts(own: Stack) -> bool:
    places = np.array(own.wavelengths)
    return not own.wavelength_unit and any(np.array_equal(places, first + np.arange(len(places))) for first in (0, 1))


def on_bands(spectra: NDArray, own: Stack, stack: Stack) -> NDArray:
    """Spectra (dyes, bands of `own`) as (dyes, bands of `stack`), with NaN where they are not known."""
    if not (own.wavelengths and stack.wavelengths) or _only_counts(own):
        return _in_order(spectra, own, stack)
    places = _in_unit_of(stack, own) * np.array(own.wavelengths)
    centres, widths = np.array(stack.wavelengths), _widths(stack)
    if len(places) == len(centres):
        same = (np.abs(places - centres) <= SAME_PLACE * widths) | (np.isnan(places) & np.isnan(centres))
        if same.all():
            filled = [_resampled(each, places, centres, widths) for each in spectra]
            return np.where(np.isnan(spectra), filled, spectra)
    (low, high), (first, last) = ((np.nanmin(each), np.nanmax(each)) for each in (places, centres))
    if low > last or high < first:
        unit = f" {stack.wavelength_unit}" if stack.wavelength_unit else ""
        raise InputError(
            f"The spectra of {own.name} run from {low:,.6g} to {high:,.6g}{unit}, and do not overlap the bands, which "
            f"run from {first:,.6g} to {last:,.6g}{unit}. Check both, and their units."
        )
    densities = spectra / _collecting(own, _widths(own))
    return np.array([_resampled(each, places, centres, widths) for each in densities]) * _collecting(stack, widths)
