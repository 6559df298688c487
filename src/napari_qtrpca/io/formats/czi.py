"""Zeiss CZI, through the pylibCZIrw package. It lays a scene's tiles side by side, at their places on the stage."""

import itertools
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from pylibCZIrw import czi

from napari_qtrpca.io import masks
from napari_qtrpca.io.formats import channels
from napari_qtrpca.io.sources import Planes, Reopened
from napari_qtrpca.io.variables import Scene, choose_scene, scenes_in, several_of
from napari_qtrpca.stack import Stack

TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
POSITION_LETTERS = "BVIR"
"""Blocks, views, illuminations and rotations."""
PLANE_LETTERS = POSITION_LETTERS + "TZCH"
"""H is a phase, or an element of an Airyscan detector."""
RGB_SAMPLES = 2, 1, 0  # the file's order is blue, green, red

Tiles = dict[tuple[int, ...], list[czi.Rectangle]]


class Band(NamedTuple):
    """A place along C. `colour` counts red, green and blue, and is `None` for a grey channel."""

    channel: int
    phase: int
    colour: int | None


def _boxes(file: czi.CziReader) -> dict[int, czi.Rectangle]:
    """The area of each scene. A file with no scenes has one area, numbered 0."""
    return file.scenes_bounding_rectangle_no_pyramid or {0: file.total_bounding_rectangle_no_pyramid}


def _tiles(file: czi.CziReader) -> Tiles:
    """The areas that were measured, by their scene and their place along `PLANE_LETTERS`."""
    tiles: Tiles = defaultdict(list)

    def note(_: int, block: Any) -> bool:
        place, area = block.coordinate.to_dict(), block.logicalRect
        key = tuple(place.get(axis, 0) for axis in "S" + PLANE_LETTERS)
        tiles[key].append(czi.Rectangle(area.x, area.y, area.w, area.h))
        return True

    file.enumerate_subblocks_subset(note, only_layer0=True)
    return dict(tiles)


def _places(tiles: Tiles) -> dict[str, list[int]]:
    """The indices that occur along each of `PLANE_LETTERS`. A part of a larger experiment does not start at 0."""
    return {axis: sorted({key[n] for key in tiles}) for n, axis in enumerate(PLANE_LETTERS, start=1)}


def _bands(file: czi.CziReader, tiles: Tiles) -> list[Band]:
    """Each channel's phases, and each of those in its colours."""
    return [
        Band(channel, phase, colour)
        for channel, phase in sorted({key[-2:] for key in tiles})
        for colour in (range(3) if file.get_channel_pixel_type(channel).startswith("Bgr") else [None])
    ]


def _scenes(file: czi.CziReader, tiles: Tiles) -> dict[str, Scene]:
    sizes = {axis: len(places) for axis, places in _places(tiles).items()} | {"C": len(_bands(file, tiles)), "H": 1}
    sizes = {axis: size for axis, size in sizes.items() if size > 1}
    boxes = _boxes(file)
    scenes: dict[str, Scene] = {}
    for number, box in boxes.items():
        name = str(number) if len(boxes) > 1 else None
        scenes |= scenes_in(number, "".join(sizes) + "YX", (*sizes.values(), box.h, box.w), POSITION_LETTERS, name=name)
    return scenes


def _fixed(places: dict[str, list[int]], scene: Scene) -> dict[str, int]:
    """Which of `places` the scene has along each axis that tells scenes apart."""
    split = [axis for axis in POSITION_LETTERS if len(places[axis]) > 1]
    return {axis: at or 0 for axis, at in zip(split, scene.index, strict=False)}


def _covers(areas: frozenset[czi.Rectangle], box: czi.Rectangle) -> bool:
    """Whether the areas fill the box, judged on the grid that their edges form."""
    columns = sorted({edge for area in (box, *areas) for edge in (area.x, area.x + area.w)})
    rows = sorted({edge for area in (box, *areas) for edge in (area.y, area.y + area.h)})

    def cells(area: czi.Rectangle) -> tuple[slice, slice]:
        return (
            slice(bisect_left(rows, area.y), bisect_left(rows, area.y + area.h)),
            slice(bisect_left(columns, area.x), bisect_left(columns, area.x + area.w)),
        )

    covered = np.zeros((len(rows), len(columns)), bool)
    for area in areas:
        covered[cells(area)] = True
    return bool(covered[cells(box)].all())


def _has_gaps(tiles: Tiles, bands: list[Band], scene: Scene, box: czi.Rectangle) -> bool:
    """Whether any of the scene's planes lacks a tile, or was not taken."""
    places = _places(tiles)
    position = [places[axis][_fixed(places, scene).get(axis, 0)] for axis in POSITION_LETTERS]
    layouts = {
        frozenset(tiles.get((scene.series, *position, frame, depth, band.channel, band.phase), ()))
        for frame, depth, band in itertools.product(places["T"], places["Z"], bands)
    }
    return not all(_covers(areas, box) for areas in layouts)


class _SceneReader:
    """Reads parts of a scene's planes, masked where no tile lies."""

    def __init__(self, path: Path, scene: Scene) -> None:
        self.file = czi.CziReader(str(path))
        self.scene = scene
        self.tiles = _tiles(self.file)
        self.places = _places(self.tiles)
        self.bands = _bands(self.file, self.tiles)
        self.box = _boxes(self.file)[scene.series]
        self.number = scene.series if self.file.scenes_bounding_rectangle_no_pyramid else None
        self.fixed = _fixed(self.places, scene)

    def plane(self, index: tuple[int, ...], rows: slice, columns: slice) -> NDArray:
        at = self.fixed | dict(zip(self.scene.letters.removesuffix("YX"), index, strict=True))
        band = self.bands[at.pop("C", 0)]
        place = {axis: places[at.get(axis, 0)] for axis, places in self.places.items()}
        place |= {"C": band.channel, "H": band.phase}
        left, top = self.box.x + columns.start, self.box.y + rows.start
        region = left, top, columns.stop - columns.start, rows.stop - rows.start
        samples = self.file.read(roi=region, plane=place, scene=self.number)
        values = samples[..., 0 if band.colour is None else RGB_SAMPLES[band.colour]]
        unmeasured = np.ones(values.shape, bool)
        for x, y, width, height in self.tiles.get((self.scene.series, *place.values()), ()):
            unmeasured[max(y - top, 0) : max(y + height - top, 0), max(x - left, 0) : max(x + width - left, 0)] = False
        return np.ma.masked_array(values, unmeasured) if unmeasured.any() else values


def _open(path: Path, scene: Scene, dtype: np.dtype) -> Planes:
    return Planes(_SceneReader(path, scene).plane, scene.shape, dtype)


def _steps(metadata: ElementTree.Element) -> dict[str, float]:
    """In micrometres and seconds. Times are a list of offsets, or else an increment."""
    distances = metadata.iterfind(".//Scaling/Items/Distance")
    steps = {each.get("Id", ""): float(each.findtext("Value") or 0) * 1e6 for each in distances}
    offsets = metadata.findtext(".//Dimensions/T/Positions/List/Offsets", "").split()
    increment = metadata.findtext(".//Dimensions/T/Positions/Interval/Increment") or 0
    return steps | {"T": channels.frame_interval(list(map(float, offsets))) or float(increment)}


def _with_channels(stack: Stack, metadata: ElementTree.Element, bands: list[Band]) -> Stack:
    listed = dict(enumerate(metadata.iterfind(".//Information/Image/Dimensions/Channels/Channel")))
    displayed = {each.get("Id"): each.findtext("Color") for each in metadata.iterfind(".//DisplaySetting//Channel")}
    phased = {band.channel for band in bands if band.phase}
    names, colours, emission = [], [], []
    for band in bands:
        channel = listed.get(band.channel, ElementTree.Element("Channel"))
        phase = f"H{band.phase}" if band.channel in phased else ""
        colour = "" if band.colour is None else ("red", "green", "blue")[band.colour]
        names.append(" ".join(filter(None, [channel.get("Name"), phase, colour])))
        argb = displayed.get(channel.get("Id")) or channel.findtext("Color")
        colours.append(argb and f"#{argb.strip()[-6:].lower()}" if band.colour is None else channels.RGB[band.colour])
        emission.append(float(channel.findtext("EmissionWavelength") or 0) if band.colour is None else None)
    stack = stack.but(band_names=tuple(names) if any(names) else None, colours=channels.complete(colours))
    return channels.with_emission(stack, emission)


def variables(path: Path) -> list[str]:
    with czi.open_czi(str(path)) as file:
        return several_of(_scenes(file, _tiles(file)))


def read(path: Path, variable: str | None = None) -> Stack:
    with czi.open_czi(str(path)) as file:
        tiles = _tiles(file)
        scene = choose_scene(path, _scenes(file, tiles), variable)
        bands = _bands(file, tiles)
        dtype = np.result_type(*{TYPES[file.get_channel_pixel_type(band.channel)] for band in bands})
        metadata = ElementTree.fromstring(file.raw_metadata)
        has_gaps = _has_gaps(tiles, bands, scene, _boxes(file)[scene.series])
    stack = Stack(Reopened(_open, path, scene, dtype, shape=scene.shape, dtype=dtype), scene.letters)
    stack = channels.with_steps(masks.marked(stack, has_gaps), _steps(metadata))
    return _with_channels(stack, metadata, bands)
