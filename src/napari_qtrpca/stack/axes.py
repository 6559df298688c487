"""The six axes, and how they are told from names, letters and shapes."""

from collections.abc import Iterable

from napari_qtrpca.errors import InputError

AXES = "RTZCYX"
_NAMES = {
    "R": "r repeat repeats",
    "T": "t time frame frames",
    "Z": "z depth plane slice",
    "C": "c channel channels band bands wavelength energy spectral lambda",
    "Y": "y row rows line lines lat latitude",
    "X": "x column columns col sample samples lon longitude",
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}


def checked_axes(axes: str, shape: tuple[int, ...]) -> str:
    """`axes` in upper case, if it names each dimension once."""
    letters = str(axes).strip().upper()
    if not set(letters) <= set(AXES) or len(set(letters)) < len(letters):
        raise InputError(f"axes={axes!r} must use each of the letters R, T, Z, C, Y, X at most once.")
    if len(letters) != len(shape):
        raise InputError(f"axes={axes!r} names {len(letters)} axes, but the data has the shape {shape}.")
    return letters


def axes_from_names(names: Iterable[object]) -> str | None:
    """The letters for names such as "time" and "band", if every name is known."""
    letters = [_LETTERS.get(str(name).strip().lower(), "") for name in names]
    return "".join(letters) if all(letters) and len(set(letters)) == len(letters) else None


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
    if first == middle != last or (last < first and 2 * last < middle):
        raise InputError(
            f'The bands of an array of shape {shape} could be first or last. Pass axes="CYX" or axes="YXC".'
        )
    return "CYX"
