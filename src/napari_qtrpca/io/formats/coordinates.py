"""An axis that a file gives as a list of places and a title."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.stack import Stack
from napari_qtrpca.stack.origin import DIMENSIONS, ORIGIN, Coordinate, Origin

Places = tuple[NDArray, str | None]
"""The coordinates along an axis, and their unit."""


def with_places(stack: Stack, by_axis: Mapping[str, Places]) -> Stack:
    """The stack with coordinates along axes other than C. Uneven or falling ones fit no scale, but are kept."""
    coordinates = {}
    for axis, (places, unit) in by_axis.items():
        name = DIMENSIONS[axis]
        coordinates[name] = Coordinate((name,), places, {"units": unit} if unit else {})
        step, first = coordinates[name].spacing()
        if step is None:
            stack = stack.but(labels=stack.labels | {axis: tuple(map(str, places))})
            continue
        stack = stack.but(
            scale=stack.scale | {axis: step},
            position=stack.position | ({} if first is None else {axis: first}),
            units=stack.units | ({axis: unit} if unit else {}),
        )
    dims = tuple(DIMENSIONS[axis] if axis in by_axis else "" for axis in stack.axes)
    return stack.but(metadata=stack.metadata | {ORIGIN: Origin("", dims, stack.axes, stack.shape, coordinates, {})})


def places_along(stack: Stack, axis: str) -> Places:
    """The coordinates that the stack came with, unless it has been cropped or given another scale since."""
    step, first = stack.scale.get(axis), stack.position.get(axis)
    own = stack.metadata[ORIGIN].along(axis) if ORIGIN in stack.metadata else None
    if own and own.is_numeric and own.values.shape == (stack.sizes[axis],) and own.spacing() == (step, first):
        return own.values, own.attrs.get("units")
    return (first or 0) + (step or 1) * np.arange(stack.sizes[axis]), stack.units.get(axis)


def name_and_unit(title: str) -> tuple[str | None, str | None]:
    """The two parts of a title.

    Examples
    --------
    >>> name_and_unit("Raman shift (1/cm)"), name_and_unit("Energy [eV]"), name_and_unit("band")
    (('Raman shift', '1/cm'), ('Energy', 'eV'), ('band', None))
    >>> name_and_unit("Radiance (W/(m2 sr))")
    ('Radiance', 'W/(m2 sr)')
    """
    found = re.fullmatch(r"(.*?)\s*[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]", title.strip())
    name, unit = found.groups() if found else (title.strip(), None)
    return name or None, unit or None


def title_of(name: str | None, unit: str | None) -> str:
    """The inverse of `name_and_unit`."""
    return " ".join(filter(None, [name, unit and f"({unit})"]))
