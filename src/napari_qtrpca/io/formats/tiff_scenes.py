"""A TIFF file's series, stage positions and tiles.

These are tifffile's letters for them. Its other letters lie within one field of view: H is lifetime, E wavelength,
L exposure, V event, I page, and Q anything else.

=====  ==========================================================================================================
R      OME's tiles; the positions of Micro-Manager, NDTiff and FluoView. In this package's own files, repeats.
M      LSM's tiles
P      LSM's positions. In OME it is a phase, within one field of view.
J, K   NDTiff's columns and rows of tiles
A      OME's angles of view
C      Channels, if each has a scan of wavelengths
=====  ==========================================================================================================
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from napari_qtrpca.io import portable
from napari_qtrpca.io.formats import tiff_metadata
from napari_qtrpca.io.variables import Scene, scenes_in
from napari_qtrpca.stack import axes_from_names

POSITION_LETTERS = "RMPJKA"


def ndtiff_index(file: tifffile.TiffFile) -> Path:
    """The file that says which image of an NDTiff data set lies where."""
    return Path(file.filehandle.dirname, "NDTiff.index")


def _ndtiff_axes(file: tifffile.TiffFile) -> dict[str, list[int | str]]:
    """By the name of each axis, its values in the order in which they were first met."""
    values: dict[str, dict[int | str, None]] = {}
    for coordinates, *_ in tifffile.read_ndtiff_index(ndtiff_index(file)):
        for axis, value in coordinates.items():
            values.setdefault(axis, {})[value] = None
    return {axis: list(each) for axis, each in values.items()}


def _ndtiff_scenes(file: tifffile.TiffFile) -> dict[str, Scene]:
    """The positions that were visited, under the labels that the user gave them."""
    [series] = file.series
    letters = POSITION_LETTERS
    labels = {}
    for axis, values in _ndtiff_axes(file).items():
        letter = tifffile.TIFF.AXES_CODES.get(axis.lower(), "Q")
        # Users name axes freely. An unknown one may be a well or a site, and splitting it loses nothing.
        if letter == "Q" and len(values) > 1 and axes_from_names([axis]) not in ("T", "Z", "C"):
            letters += "Q"
        if len(values) > 1 and series.axes.count(letter) == 1 and all(isinstance(each, str) for each in values):
            labels[letter] = [str(each) for each in values]
    scenes = scenes_in(0, series.axes, series.shape, letters, labels=labels)
    return {
        name: scene
        for name, scene in scenes.items()
        if any(series[number] is not None for number in page_numbers(series, scene))
    }


def _position_letters(file: tifffile.TiffFile, number: int) -> str:
    series = file.series[number]
    letters = set(POSITION_LETTERS)
    if series.kind == "ome":
        letters.discard("P")
    if "E" in series.axes:
        letters.add("C")
    if "R" in series.axes and portable.is_packed(tiff_metadata.notes_of(file, number)):
        letters.discard("R")
    return "".join(letters)


def scenes_of(file: tifffile.TiffFile) -> dict[str, Scene]:
    """Every field of view by its name for ``variable=``. Thumbnails and masks are left out."""
    if file.series and file.series[0].kind == "ndtiff":
        return _ndtiff_scenes(file)
    full_size = {
        number: series
        for number, series in enumerate(file.series)
        if not (series.keyframe.is_reduced or series.keyframe.is_mask)
    }
    scenes: dict[str, Scene] = {}
    for number, series in full_size.items():
        name = str(number) if len(full_size) > 1 else None
        scenes |= scenes_in(number, series.axes, series.shape, _position_letters(file, number), name=name)
    return scenes


def page_numbers(series: tifffile.TiffPageSeries, scene: Scene) -> Sequence[int]:
    """The places in the series of the pages that hold the scene, in order."""
    if scene.has_siblings:
        # The pages run along the leading axes.
        for leading in range(len(series.shape)):
            if math.prod(series.shape[:leading]) == len(series):
                grid = series.shape[:leading]
                picks = [range(size) if at is None else [at] for size, at in zip(grid, scene.index, strict=False)]
                return np.ravel_multi_index(np.ix_(*picks), grid).ravel().tolist() if grid else [0]
    return range(len(series))
