"""napari's image layers as stacks, without importing napari."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol, TypedDict, TypeGuard, cast

from napari_qtrpca import io
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs.arrays import is_labelled, stack_of_array, stack_of_xarray
from napari_qtrpca.inputs.channels import channels_held, is_channel_shaped, with_channels
from napari_qtrpca.io.units import unit_symbol
from napari_qtrpca.stack import AXES, Sliceable, Stack

LAYER_STACK = "qtrpca_stack"
"""The key of a layer's metadata under which the plugin keeps the `Stack` that it shows, or a channel of."""
FILE_AXES = "file axes"
"""The key of a stack's metadata that holds the file's order of axes, where the layer has another."""


class LayerAttributes(TypedDict, total=False):
    """What is used of the attributes that napari gives to a writer."""

    name: str
    multiscale: bool
    rgb: bool
    metadata: Mapping[str, object]
    axis_labels: Sequence[str]
    scale: Sequence[float]
    translate: Sequence[float]
    units: Sequence[object]


class _LayerSource(Protocol):
    @property
    def path(self) -> str | None: ...


class ImageLayer(Protocol):
    """A napari image layer. It has the `LayerAttributes` too."""

    @property
    def data(self) -> Sliceable | Sequence[Sliceable]: ...

    @property
    def source(self) -> _LayerSource: ...

    @property
    def metadata(self) -> dict[str, object]: ...


def is_image_layer(data: object) -> TypeGuard[ImageLayer]:
    return hasattr(data, "multiscale") and hasattr(data, "rgb")


def _behind_layer(attributes: LayerAttributes, path: str | None) -> Stack | None:
    """What the plugin's reader kept with a layer or, for a TIFF that napari opened itself, would have kept."""
    if isinstance(known := attributes.get("metadata", {}).get(LAYER_STACK), Stack):
        return known
    if path and path.lower().endswith((".tif", ".tiff")):
        with suppress(InputError):
            return io.read(path)
    return None


def stack_of_layer(
    levels: Sliceable | Sequence[Sliceable], attributes: LayerAttributes, path: str | None = None
) -> Stack:
    """An image layer as a stack, from the data and attributes that napari gives to a writer."""
    data = cast(Sequence[Sliceable], levels)[0] if attributes.get("multiscale") else cast(Sliceable, levels)
    name = attributes.get("name", "layer")
    known = _behind_layer(attributes, path)
    if known and is_channel_shaped(known, data.shape):
        known = with_channels(known, channels_held(known, [data]), data, known.axes.replace("C", ""))
    if known and known.shape == tuple(data.shape):
        # The file is read faster than the layer, but stands for it only while the layer shows it.
        shown = data is vars(known).get("data")
        known = known.but(name=name) if shown else known.but(source=data, name=name, files=())
        if "?" in known.axes or "map" in known.metadata:
            return known
        # What the user has set on the layer wins over the file.
        placed = placed_like_layer(known, attributes, known.axes)
        return known.but(**{key: getattr(known, key) | getattr(placed, key) for key in ("scale", "position", "units")})
    rgb = bool(attributes.get("rgb"))
    labels = [*attributes.get("axis_labels", ()), *"C" * rgb]
    stack = stack_of_xarray(data) if is_labelled(data) else stack_of_array(data, labels)
    if "?" in stack.axes and rgb and len(data.shape) <= 4:
        stack = stack.but(axes="TYXC"[-len(data.shape) :])
    return placed_like_layer(
        stack.but(name=name, nodata=known.nodata if known else stack.nodata), attributes, suggested_axes(stack)
    )


def remember_file(layer: ImageLayer) -> None:
    """Keep a file's metadata with its layer. napari's Split Stack passes that on, but not the layer's source."""
    if known := _behind_layer(layer_attributes(layer), layer.source.path):
        layer.metadata[LAYER_STACK] = known


def split_from(layer: ImageLayer) -> Stack | None:
    """The stack whose channels were split into this layer and others, if that is known."""
    attributes = layer_attributes(layer)
    known = None if attributes["multiscale"] else _behind_layer(attributes, layer.source.path)
    return known if known and is_channel_shaped(known, cast(Sliceable, layer.data).shape) else None


def in_order(stack: Stack, axes: str) -> Stack:
    """The stack with its axes in another order, remembering the file's."""
    if axes == stack.axes:
        return stack
    source = stack.data.transpose([stack.axes.index(axis) for axis in axes])
    return stack.but(source=source, axes=axes, metadata={FILE_AXES: stack.axes} | stack.metadata)


def placed_like_layer(stack: Stack, attributes: LayerAttributes, axes: str) -> Stack:
    """The stack with a layer's scale, translation and units, whose dimensions are the first of `axes`."""

    named = zip(axes, attributes.get("units", ()), strict=False)
    units = {axis: symbol for axis, unit in named if unit is not None and (symbol := unit_symbol(str(unit)))}
    steps = zip(axes, attributes.get("scale", ()), strict=False)
    scale = dict.fromkeys(units, 1.0) | {axis: float(step) for axis, step in steps if step != 1}
    shifts = zip(axes, attributes.get("translate", ()), strict=False)
    position = {axis: float(shift) for axis, shift in shifts if shift != 0}
    return stack.but(scale=scale, position=position, units=units)


def suggested_axes(stack: Stack) -> str:
    """The stack's own axes or else the likeliest, for a place where the user can see and change them."""
    try:
        return stack.named().axes
    except InputError:
        return {1: "C", 3: "YXC", 4: "TCYX"}.get(len(stack.shape), AXES[-len(stack.shape) :])


def layer_attributes(layer: ImageLayer) -> LayerAttributes:
    """A layer's attributes, as napari would give them to a writer."""
    return cast(LayerAttributes, {key: getattr(layer, key) for key in LayerAttributes.__annotations__})
