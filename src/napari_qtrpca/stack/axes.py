"""The six axes, and how they are told from names, letters and shapes."""

import re
from collections.abc import Iterable

from napari_qtrpca.errors import InputError
from napari_qtrpca.stack.spectral import QUANTITIES

AXES = "RTZCYX"
_NAMES = {
    "R": "r repeat repeats",
    "T": "t time frame frames",
    "Z": "z depth plane slice",
    "C": f"c channel channels band bands bin bins spectral {QUANTITIES}",
    "Y": "y row rows line lines lat latitude northing height downtrack alongtrack scanline",
    "X": "x column columns col cols sample samples lon longitude easting width crosstrack acrosstrack",
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}
SPECTROMETER_BANDS = 64
"""An axis at least this long may be a spectrometer's, even where the other two are not much longer."""


def checked_axes(axes: str, shape: tuple[int, ...]) -> str:
    """`axes` in upper case, if it names each dimension once."""
    letters = str(axes).strip().upper()
    if not set(letters) <= set(AXES) or len(set(letters)) < len(letters):
        raise InputError(f"axes={axes!r} must use each of the letters R, T, Z, C, Y, X at most once.")
    if len(letters) != len(shape):
        raise InputError(f"axes={axes!r} names {len(letters)} axes, but the data has the shape {shape}.")
    return letters


def _words(name: object) -> list[str]:
    """The words of a name, less a unit in brackets."""
    return re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", str(name)).lower())


def is_spectral_quantity(name: object) -> bool:
    """Whether a name such as "Raman shift" says what is measured along the bands. "Band" only counts them."""
    words = _words(name)
    return not {*words[:1], *words[-1:], "".join(words)}.isdisjoint(QUANTITIES.split())


def letter_of(name: object) -> str:
    """The axis that a name stands for, or "?".

    Examples
    --------
    >>> [letter_of(name) for name in ("cross-track", "sample_y", "x_pixel", "Energy loss (eV)", "angle")]
    ['X', 'Y', 'X', 'C', '?']
    """
    words = _words(name) or [""]
    if whole := _LETTERS.get("".join(words)):
        return whole
    # Repeats are averaged, so a part of a name is too little to go by.
    if (last := _LETTERS.get(words[-1], "R")) != "R":
        return last
    if words[0] in ("x", "y", "z"):
        return words[0].upper()
    return "C" if is_spectral_quantity(name) else "?"


def axes_from_names(names: Iterable[object]) -> str | None:
    """The letters for names such as "time" and "band", if the known names leave no doubt about the others.

    Examples
    --------
    >>> axes_from_names(["y", "x", "mass"]), axes_from_names(["u", "v", "energy"]), axes_from_names(["u", "v", "x"])
    ('YXC', 'YXC', None)
    """
    letters = "".join(map(letter_of, names))
    known = letters.replace("?", "")
    if not known or len(set(known)) < len(known):
        return None
    unknown = letters.count("?")
    spatial = [axis for axis in "YX" if axis not in known]
    if not spatial:
        letters = assigned_axes(letters)
    elif unknown == len(spatial) == 2 or (0 < unknown <= len(spatial) and "C" in known):
        for axis in spatial[-unknown:]:
            letters = letters.replace("?", axis, 1)
    return None if "?" in letters else letters


def assigned_axes(letters: str) -> str:
    """Our axes for a file's own letters, in which "s" is colour samples and "E" is wavelength.

    Axes that we have no name for, such as unnamed pages, take the free ones of C, T and Z.

    Examples
    --------
    >>> assigned_axes("IYX"), assigned_axes("IYXs"), assigned_axes("QQYX")
    ('CYX', 'TYXC', '????')
    """
    for spectral in "Es":
        letters = letters if "C" in letters else letters.replace(spectral, "C", 1)
    unnamed = [letter for letter in letters if letter not in AXES]
    free = [axis for axis in "CTZ" if axis not in letters]
    if len(unnamed) > min(len(free), 1):
        return "?" * len(letters)
    return letters.replace(unnamed[0], free[0]) if unnamed else letters


def guess_axes(shape: tuple[int, ...]) -> str:
    """The axes of a bare array, where its shape leaves little doubt.

    Examples
    --------
    >>> guess_axes((5, 128, 128)), guess_axes((300, 400, 3))
    ('CYX', 'YXC')
    """
    if len(shape) == 2:
        return "YX"
    if len(shape) != 3:
        raise InputError(f"Name the axes of an array of shape {shape} with axes=, using the letters R, T, Z, C, Y, X.")
    first, middle, last = shape
    if last <= 4 < min(first, middle):
        return "YXC"
    if middle >= SPECTROMETER_BANDS and 2 * middle < min(first, last):
        raise InputError(
            f'The bands of an array of shape {shape} could be first or in the middle. Pass axes="CYX" or axes="YCX".'
        )
    shortest_last = last < min(first, middle) and (2 * last < middle or last >= SPECTROMETER_BANDS)
    if first == middle != last or shortest_last:
        raise InputError(
            f'The bands of an array of shape {shape} could be first or last. Pass axes="CYX" or axes="YXC".'
        )
    return "CYX"
