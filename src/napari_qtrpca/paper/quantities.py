"""The names of a stack's axes, for figures and plots."""

from napari_qtrpca.io.units import unit_symbol
from napari_qtrpca.stack import Stack

LONGEST_NAME = 60
QUANTITIES = {"T": "time", "Z": "z", "Y": "y", "X": "x"}
SPECTRAL_QUANTITIES = {"wavenumber": ("1/cm", "cm-1", "cm^-1", "cm⁻¹"), "energy": ("ev", "kev", "mev")}


def one_line(name: str) -> str:
    """A name from a file or a layer, cut to what a label can hold."""
    name = " ".join("".join(letter if letter.isprintable() else " " for letter in name).split())
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def spectral_quantity(stack: Stack) -> str:
    """What the file says is measured along the bands, or else what their unit implies."""
    unit = (unit_symbol(stack.wavelength_unit) or "").lower()
    implied = (name for name, units in SPECTRAL_QUANTITIES.items() if unit in units)
    return one_line(stack.spectral_name or next(implied, "wavelength"))
