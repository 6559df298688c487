"""What microscopes say of their channels and frames, as the fields of a `Stack`."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_qtrpca.io.units import converted
from napari_qtrpca.stack import Stack

RGB = "#ff0000", "#00ff00", "#0000ff"


def hex_colour(levels: Sequence[int]) -> str:
    """Red, green and blue from 0 to 255 as "#rrggbb". An alpha after them is left out."""
    return "#" + bytes(map(int, levels[:3])).hex()


def colour_levels(colour: str) -> tuple[int, ...]:
    """The inverse of `hex_colour`."""
    return tuple(bytes.fromhex(colour.removeprefix("#")))


def complete(values: Iterable[str | None]) -> tuple[str, ...] | None:
    """The channels' names or colours, if each has one."""
    listed = list(values)
    known = tuple(value for value in listed if value)
    return known if known and len(known) == len(listed) else None


def with_emission(stack: Stack, wavelengths: Iterable[float | None], unit: str = "nm") -> Stack:
    """The stack with its channels' wavelengths. A channel without one, such as bright field, has NaN."""
    values = tuple(value if value and value > 0 else math.nan for value in wavelengths)
    return stack if np.isnan(values).all() else stack.but(wavelengths=values, wavelength_unit=unit)


def emission_nanometres(stack: Stack) -> list[float | None]:
    """Each band's emission wavelength, or `None` if it has none or the spectral axis is another quantity."""
    quantity = stack.spectral_quantity.lower()
    is_emission = any(word in quantity for word in ("wavelength", "lambda")) and "excitation" not in quantity
    if not (is_emission and stack.wavelengths):
        return [None] * stack.sizes["C"]
    return [converted(each, stack.wavelength_unit, "nm") if each > 0 else None for each in stack.wavelengths]


def frame_interval(times: ArrayLike) -> float:
    """The usual step between the frames' times, which a pause does not change; 0 if there is none."""
    steps = np.diff(times)
    return float(np.median(steps)) if steps.size else 0.0


def with_steps(stack: Stack, steps: dict[str, float]) -> Stack:
    """The stack with those of the steps, in seconds and micrometres, that are known and along its axes."""
    scale = {axis: float(step) for axis, step in steps.items() if step > 0 and axis in stack.axes}
    return stack.but(scale=scale, units={axis: "s" if axis == "T" else "µm" for axis in scale})
