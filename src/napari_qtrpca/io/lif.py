"""Leica LIF, through the liffile package."""

from pathlib import Path

import liffile
from numpy.typing import NDArray

from napari_qtrpca.io.sources import Reopened, choose
from napari_qtrpca.stack import Stack, assigned_axes

SPECTRAL = "λΛ"  # emission and excitation


def _open(path: Path, number: int) -> NDArray:
    with liffile.LifFile(path) as file:
        return file.images[number].asarray(out="memmap")


def read(path: Path, variable: str | None = None) -> Stack:
    with liffile.LifFile(path) as file:
        numbers = {image.path: number for number, image in enumerate(file.images) if not image.is_flim}
        number = numbers[choose(path, {name: file.images[each].shape for name, each in numbers.items()}, variable)]
        image = file.images[number]
        letters = "".join("E" if name in SPECTRAL else "s" if name == "S" else name[0] for name in image.dims)
        stack = Stack(Reopened(_open, path, number, shape=image.shape, dtype=image.dtype), assigned_axes(letters))
        # Coordinates are in metres and seconds.
        coordinates = {
            axis: image.coords[axis] * (1 if axis == "T" else 1e6)
            for axis in "TZYX"
            if len(image.coords.get(axis, ())) > 1
        }
        scale = {axis: abs(float(at[1] - at[0])) for axis, at in coordinates.items() if at[1] != at[0]}
        bands = next((image.coords[name] for name in SPECTRAL if name in image.coords and "C" not in image.dims), None)
        return stack.but(
            scale=scale,
            units={axis: "s" if axis == "T" else "µm" for axis in scale},
            wavelengths=None if bands is None else tuple((bands * 1e9).round(4).tolist()),
            wavelength_unit=None if bands is None else "nm",
        )
