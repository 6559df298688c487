"""Nikon ND2, through the nd2 package."""

from pathlib import Path

import nd2

from napari_qtrpca.io.sources import Reopened
from napari_qtrpca.io.variables import Scene, choose_scene, scenes_in, several_of
from napari_qtrpca.stack import Sliceable, Stack, assigned_axes

POSITION_LETTERS = "P"
"""nd2's other letters are T, Z, C, Y, X, S for colour, and U for a custom loop."""


def _open(path: Path) -> Sliceable:
    with nd2.ND2File(path) as file:
        return file.to_dask()


def _scenes(file: nd2.ND2File) -> dict[str, Scene]:
    return scenes_in(0, "".join(file.sizes), tuple(file.sizes.values()), POSITION_LETTERS)


def variables(path: Path) -> list[str]:
    with nd2.ND2File(path) as file:
        return several_of(_scenes(file))


def read(path: Path, variable: str | None = None) -> Stack:
    with nd2.ND2File(path) as file:
        scene = choose_scene(path, _scenes(file), variable)
        scale = {axis: step for axis, step in zip("XYZ", file.voxel_size(), strict=True) if axis in scene.letters}
        channels = [each.channel for each in getattr(file.metadata, "channels", None) or ()]
        emission = tuple(channel.emissionLambdaNm for channel in channels if channel.emissionLambdaNm)
        return Stack(
            scene.within(Reopened(_open, path, shape=tuple(file.sizes.values()), dtype=file.dtype)),
            assigned_axes(scene.letters.replace("S", "s")),
            wavelengths=emission,
            wavelength_unit="nm" if emission else None,
            band_names=tuple(channel.name for channel in channels),
            scale=scale,
            units=dict.fromkeys(scale, "µm"),
        )
