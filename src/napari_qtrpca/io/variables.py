"""Choosing one of a file's several arrays, and keeping its positions, tiles and scenes apart."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_qtrpca.errors import InputError, SeveralArrays
from napari_qtrpca.io.sources import Indexed
from napari_qtrpca.stack import Sliceable

Shapes = Mapping[str, tuple[int, ...]]
MOST_LISTED = 30
"""An error's message names no more arrays than this. Its `names` has them all."""
IMAGE, CUBE = 2, 3


def _dimensions(shape: tuple[int, ...]) -> int:
    """The number of axes longer than 1. Anything with three or more counts as a cube."""
    return min(sum(size > 1 for size in shape), CUBE)


def _candidates(shapes: Shapes) -> Shapes:
    """The cubes, or if there are none, the images."""
    wanted = max([IMAGE, *map(_dimensions, shapes.values())])
    return {name: shape for name, shape in shapes.items() if _dimensions(shape) == wanted}


def _several(path: Path, problem: str, shapes: Shapes) -> SeveralArrays:
    listed = ", ".join(f"{name!r} {shape}" for name, shape in itertools.islice(shapes.items(), MOST_LISTED))
    if len(shapes) > MOST_LISTED:
        listed += f", and {len(shapes) - MOST_LISTED} more"
    return SeveralArrays(f"{path} {problem}. Choose with variable= one of: {listed}.", list(shapes))


def choose(path: Path, shapes: Shapes, variable: str | None) -> str:
    """The name of the array that `variable` names, or else of the file's only cube, or else of its only image.

    Parameters
    ----------
    path : Path
        For the error's message.
    shapes : mapping
        The shape of each of the file's arrays, by name.
    variable : str or None

    Raises
    ------
    SeveralArrays
        If that leaves a choice, or `variable` names no array.
    InputError
        If there is nothing to choose from.
    """
    choices = _candidates(shapes) if variable is None else shapes
    if not choices:
        raise InputError(f"{path} holds no image or cube of numbers.")
    if variable is None:
        if len(choices) > 1:
            raise _several(path, "holds several arrays", choices)
        return next(iter(choices))
    name = str(variable).strip("/")
    if name not in choices:
        raise _several(path, f"has no array {variable!r}", choices)
    return name


@dataclass(frozen=True)
class Scene:
    """One field of view: a series of a file, or one of the positions or tiles of a series.

    Attributes
    ----------
    series : int
        The number of its series in the file.
    letters : str
        The format's own letters for its axes.
    shape : tuple of int
    index : tuple of int or None
        For each axis of the series, the scene's place along it, or `None` where the scene has the whole axis.
    """

    series: int
    letters: str
    shape: tuple[int, ...]
    index: tuple[int | None, ...]
    has_siblings: bool = False

    def within(self, series: Sliceable) -> Sliceable:
        """The scene as a lazy view of its series."""
        return series if len(self.shape) == len(self.index) else Indexed(series, self.index)


def scenes_in(
    series: int,
    letters: str,
    shape: tuple[int, ...],
    position_letters: str,
    *,
    name: str | None = None,
    labels: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, Scene]:
    """Split a series along its axes of positions or tiles.

    Parameters
    ----------
    series : int
        Its number in the file.
    letters, shape
        The format's own letter for each axis, and the lengths.
    position_letters : str
        The letters that stand for positions or tiles in this format. No scene has those axes.
    name : str, optional
        The name of the series. The only series of a file needs none.
    labels : mapping, optional
        By letter, the file's names for the places along an axis. Other places are numbered from 0.

    Returns
    -------
    dict
        The scenes by their names for ``variable=``.

    Examples
    --------
    >>> list(scenes_in(0, "TPYX", (5, 2, 64, 64), "MP"))
    ['0', '1']
    >>> list(scenes_in(3, "MPYX", (2, 2, 64, 64), "MP", name="well"))
    ['well/0-0', 'well/0-1', 'well/1-0', 'well/1-1']
    >>> list(scenes_in(3, "CYX", (8, 64, 64), "MP", name="well"))
    ['well']
    """
    kept = [axis for axis, letter in enumerate(letters) if letter not in position_letters]
    varying = [axis for axis, size in enumerate(shape) if axis not in kept and size > 1]
    kept_letters = "".join(letters[axis] for axis in kept)
    kept_shape = tuple(shape[axis] for axis in kept)
    places = [[None] if axis in kept else range(size) for axis, size in enumerate(shape)]
    place_names = {axis: (labels or {}).get(letters[axis]) or range(shape[axis]) for axis in varying}
    scenes = {}
    for index in itertools.product(*places):
        position = "-".join(str(place_names[axis][index[axis] or 0]) for axis in varying)
        full_name = "/".join(part for part in (name, position) if part) or str(series)
        scenes[full_name] = Scene(series, kept_letters, kept_shape, index, has_siblings=bool(varying))
    return scenes


def several_of(scenes: Mapping[str, Scene]) -> list[str]:
    """The names of the scenes, or none if the file is one stack: a single image, or a cube beside its previews."""
    shapes = {name: scene.shape for name, scene in scenes.items()}
    has_positions = len(scenes) > 1 and any(scene.has_siblings for scene in scenes.values())
    if not has_positions and len(_candidates(shapes)) < 2:
        return []
    return [name for name, scene in scenes.items() if scene.has_siblings or _dimensions(scene.shape) >= IMAGE]


def choose_scene(path: Path, scenes: Mapping[str, Scene], variable: str | None) -> Scene:
    """The scene that `variable` names, or else the file's only stack. It raises what `choose` does."""
    shapes = {name: scene.shape for name, scene in scenes.items()}
    if variable is None:
        if names := several_of(scenes):
            raise _several(path, "holds several positions, tiles or series", {name: shapes[name] for name in names})
    elif (series := str(variable).strip("/")) not in scenes:
        parts = {name: shape for name, shape in shapes.items() if name.startswith(f"{series}/")}
        if parts:
            raise _several(path, f"holds several positions or tiles in {variable!r}", parts)
    return scenes[choose(path, shapes, variable)]
