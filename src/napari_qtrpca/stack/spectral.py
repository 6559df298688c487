"""The words and units by which a spectral axis is known."""

import re

QUANTITIES = "wavelength wavelengths wl wvl lambda λ wavenumber wavenumbers raman energy energies eloss frequency mz"
UNITS = {"wavenumber": ("1/cm", "cm-1", "cm^-1", "cm⁻¹"), "energy": ("eV", "keV", "meV")}
"""By quantity, the units that no axis of space or time has."""
OWN_UNITS = "|".join(re.escape(unit) for units in UNITS.values() for unit in units)
"""A pattern for any of `UNITS`."""

_STEMS = "wave|raman|shift|energy|lambda|λ|band|channel"  # which titles run together, as in "RamanShift"
_TITLE = re.compile(rf"{_STEMS}|\b({'|'.join(QUANTITIES.split())}|nm|{OWN_UNITS})(?!\w)", re.IGNORECASE)


def quantity_of(unit: str | None) -> str | None:
    """What a unit measures, if that can only be a place in a spectrum.

    Examples
    --------
    >>> quantity_of("keV"), quantity_of("1/cm"), quantity_of("nm")
    ('energy', 'wavenumber', None)
    """
    spelling = (unit or "").lower()
    return next((quantity for quantity, units in UNITS.items() if spelling in map(str.lower, units)), None)


def mentions_spectrum(title: str) -> bool:
    """Whether any part of a free title, such as a table's corner, speaks of a spectral axis."""
    return _TITLE.search(title) is not None
