"""Nikon ND2, through the nd2 package."""

from pathlib import Path
from typing import Any

import nd2

from napari_qtrpca.io.sources import Reopened, choose
from napari_qtrpca.stack import Stack, assigned_axes


def _open(path: Path, position: int) -> Any:
    with nd2.ND2File(path) as file:
        return file.to_dask()[tuple(position if axis == "P" else slice(None) for axis in file.sizes)]


def read(path: Path, variable: str | None = None) -> Stack:
    with nd2.ND2File(path) as file:
        sizes = {axis: size for axis, size in file.sizes.items() if axis != "P"}
        shape = tuple(sizes.values())
        position = int(choose(path, {str(number): shape for number in range(file.sizes.get("P", 1))}, variable))
        scale = {axis: step for axis, step in zip("XYZ", file.voxel_size(), strict=True) if axis in sizes}
        channels = [each.channel for each in getattr(file.metadata, "channels", None) or ()]
        emission = tuple(channel.emissionLambdaNm for channel in channels if channel.emissionLambdaNm)
        return Stack(
            Reopened(_open, path, position, shape=shape, dtype=file.dtype),
            assigned_axes("".join(sizes).replace("S", "s")),
            wavelengths=emission,
            wavelength_unit="nm" if emission else None,
            band_names=tuple(channel.name for channel in channels),
            scale=scale,
            units=dict.fromkeys(scale, "µm"),
        )
