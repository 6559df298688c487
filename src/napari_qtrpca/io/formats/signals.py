"""HyperSpy's description of a signal, as a stack. It needs no library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.io.formats.coordinates import name_and_unit, with_places
from napari_qtrpca.io.units import is_length, unit_symbol
from napari_qtrpca.stack import Sliceable, Stack, axes_from_names
from napari_qtrpca.stack.origin import VALUE_NOTES
from napari_qtrpca.stack.spectral import quantity_of

Axis = Mapping[str, Any]
"""`name`, `units` and `navigate`, with either `scale` and `offset` or the places as `axis`."""

METADATA_KEY = "hyperspy"
BRUKER_NAMES = {"height": "Y", "width": "X"}


def _text(axis: Axis, key: str) -> str | None:
    value = axis.get(key)
    return value if isinstance(value, str) and value not in ("", "<undefined>") else None


def _named_letter(axis: Axis) -> str | None:
    name = _text(axis, "name") or ""
    return BRUKER_NAMES.get(name) or axes_from_names([name])


def _spectral_place(axes: Sequence[Axis]) -> int | None:
    """The only signal axis, or else the only axis with a spectrum's unit or name."""
    signal = [place for place, axis in enumerate(axes) if not axis.get("navigate")]
    by_unit = [place for place, axis in enumerate(axes) if quantity_of(_text(axis, "units"))]
    by_name = [place for place, axis in enumerate(axes) if _named_letter(axis) == "C"]
    return next((found[0] for found in (by_unit, by_name, signal) if len(found) == 1), None)


def letters_of(axes: Sequence[Axis]) -> str:
    """Our letters for a signal's axes, which are in the array's order, or "?" for each where they leave doubt."""
    spectral = _spectral_place(axes)
    letters = ["C" if place == spectral else _named_letter(axis) for place, axis in enumerate(axes)]
    signal = [place for place, axis in enumerate(axes) if not axis.get("navigate")]
    if spectral is None and len(signal) == 2:
        for place, letter in zip(signal, "YX", strict=True):
            letters[place] = letters[place] or letter
    unnamed = [place for place, letter in enumerate(letters) if letter is None]
    if len(unnamed) == 1:
        order = "XYZ" if is_length(_text(axes[unnamed[0]], "units")) else "TZ"
    else:
        order = "XYT" if spectral is not None else ""
    free = (letter for letter in order if letter not in letters)
    for place in reversed(unnamed):
        letters[place] = next(free, None)
    found = "".join(filter(None, letters))
    return found if len(set(found)) == len(axes) else "?" * len(axes)


def _places(axis: Axis, size: int) -> NDArray | None:
    """The coordinates along an axis, if it is calibrated with numbers."""
    if axis.get("axis") is not None:
        places = np.asarray(axis["axis"])
    elif "expression" in axis:
        return None  # a formula from a file is never evaluated
    else:
        places = float(axis.get("offset", 0)) + float(axis.get("scale", 1)) * np.arange(size)
    is_default = np.array_equal(places, np.arange(size)) and not unit_symbol(_text(axis, "units"))
    return None if is_default or places.dtype.kind not in "uif" else places.astype(float)


def stack_of_signal(source: Sliceable, axes: Sequence[Axis], metadata: Mapping[str, Any]) -> Stack:
    """A signal's values, with its axes in the array's order and its tree of metadata."""
    described = metadata.get("Signal", {})
    # HyperSpy needs these to treat a result as it treats the input.
    kept = {key: metadata[key] for key in ("Acquisition_instrument", "Sample") if key in metadata}
    kept["Signal"] = {"signal_type": described.get("signal_type", "")}
    carried = {"metadata": kept, "is_binned": any(axis.get("is_binned") for axis in axes)}
    notes = {"quantity": described["quantity"]} if "quantity" in described else {}
    unit = name_and_unit(described.get("quantity", ""))[1]
    stack = Stack(source, letters_of(axes), value_unit=unit, metadata={METADATA_KEY: carried, VALUE_NOTES: notes})
    named = {letter: axis for letter, axis in zip(stack.axes, axes, strict=True) if letter != "?"}
    places = {
        letter: (found, unit_symbol(_text(axis, "units")))
        for letter, axis in named.items()
        if (found := _places(axis, stack.sizes[letter])) is not None
    }
    wavelengths, wavelength_unit = places.pop("C", ((), None))
    spectral_name = _text(named.get("C", {}), "name")
    stack = stack.but(wavelengths=tuple(wavelengths), wavelength_unit=wavelength_unit, spectral_name=spectral_name)
    return with_places(stack, places) if places else stack
