"""What OME-XML says about a stack, through ome-types."""

import functools
import io
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import ome_types
import pydantic
from ome_types import model
from xsdata.formats.dataclass.parsers.config import ParserConfig

from napari_qtrpca.io import portable
from napari_qtrpca.io.formats import channels
from napari_qtrpca.io.units import converted, unit_symbol
from napari_qtrpca.runtime.threads import ignoring
from napari_qtrpca.stack import Stack

_SCHEMA = re.compile(r"openmicroscopy\.org/Schemas/(OME|SA|SPW|ROI|BinaryFile)/\d{4}-\d\d")
_STEPS = {"X": "physical_size_x", "Y": "physical_size_y", "Z": "physical_size_z", "T": "time_increment"}


def _without_invalid_fields(kind: type, fields: dict[str, Any]) -> object:
    """An element less the fields that break the schema, as vendors' often do; `None` if it needs them."""
    fields = {
        name: [each for each in value if each is not None] if isinstance(value, list) else value
        for name, value in fields.items()
    }
    for name, value in fields.items():
        if name.endswith("_unit") and isinstance(value, str):
            fields[name] = unit_symbol(value)
    try:
        return kind(**fields)
    except pydantic.ValidationError as error:
        invalid = {str(each["loc"][0]) for each in error.errors() if each["loc"]}
    # A number without its unit would be taken in the default one.
    invalid |= {name.removesuffix("_unit") for name in invalid}
    if kind is model.Pixels and "type" in invalid:
        fields["type"] = "uint8"  # required, but the TIFF's own tags give the number type
        invalid.remove("type")
    try:
        return kind(**{name: value for name, value in fields.items() if name not in invalid})
    except pydantic.ValidationError:
        return None


def _drop_repeated_elements(root: ElementTree.Element) -> None:
    """Parsing an element for each of thousands of planes takes seconds, and only the first is needed.

    Along a modulo axis, a scene may begin at any plane.
    """
    has_modulo = root.find(".//{*}Modulo") is not None
    for pixels in root.iterfind(".//{*}Pixels"):
        blocks = pixels.findall("{*}TiffData")
        blocks.sort(key=lambda block: block.find("{*}UUID[@FileName]") is None)
        unused = {*blocks[1:], *([] if has_modulo else pixels.findall("{*}Plane")[1:])}
        pixels[:] = [child for child in pixels if child not in unused]


@functools.lru_cache(maxsize=2)
def parsed(xml: str) -> model.OME:
    """The document, less most planes. The last ones are kept, because each of a file's scenes asks again."""
    # The fields that are read here mean the same in older schemas, and a true upgrade needs lxml.
    root = ElementTree.fromstring(_SCHEMA.sub("openmicroscopy.org/Schemas/OME/2016-06", xml))
    # A date in another form would stop the parser, and none is needed.
    for name in "AcquisitionDate", "TimestampAnnotation":
        for parent in root.findall(f".//{{*}}{name}/.."):
            parent[:] = [child for child in parent if not child.tag.endswith(name)]
    _drop_repeated_elements(root)
    document = io.BytesIO(ElementTree.tostring(root))
    config = ParserConfig(class_factory=_without_invalid_fields, fail_on_unknown_properties=False)  # type: ignore[arg-type]
    with ignoring(Warning):
        return ome_types.from_xml(document, parser_kwargs={"config": config})


def image_of(xml: str, series: int) -> model.Image:
    """The image that is tifffile's `series`. It counts only those that have pixels in a TIFF file."""
    return [image for image in parsed(xml).images if image.pixels.tiff_data_blocks][series]


def _plane(pixels: model.Pixels, page: int) -> model.Plane | None:
    """The element that describes a page."""
    if page == 0:
        return next(iter(pixels.planes), None)
    samples = (pixels.channels[0].samples_per_pixel or 1) if pixels.channels else 1
    sizes = {"Z": pixels.size_z, "C": pixels.size_c // samples, "T": pixels.size_t}
    order = pixels.dimension_order.value[:1:-1]
    place = dict(zip(order, np.unravel_index(page, [sizes[axis] for axis in order]), strict=True))
    matching = (each for each in pixels.planes if place == {"Z": each.the_z, "C": each.the_c, "T": each.the_t})
    return next(matching, None)


def _with_geometry(stack: Stack, pixels: model.Pixels, first_page: int) -> Stack:
    scale = {axis: step for axis, name in _STEPS.items() if (step := getattr(pixels, name) or 0) > 0}
    units = {axis: getattr(pixels, f"{_STEPS[axis]}_unit").value for axis in scale}
    position = {}
    plane = _plane(pixels, first_page)
    for axis in scale:
        name = f"position_{axis.lower()}"
        if plane and (place := getattr(plane, name, None)) is not None:
            unit = getattr(plane, f"{name}_unit").value if f"{name}_unit" in plane.model_fields_set else units[axis]
            position[axis] = converted(place, unit, units[axis]) or 0.0
    return stack.but(scale=scale, units=units, position=position)


def _with_channels(stack: Stack, listed: list[model.Channel]) -> Stack:
    colours = (
        channels.hex_colour(each.color.as_rgb_tuple(alpha=False)) if "color" in each.model_fields_set else None  # type: ignore[arg-type]
        for each in listed
    )
    stack = stack.but(band_names=channels.complete(each.name for each in listed), colours=channels.complete(colours))
    unit = next((each.emission_wavelength_unit.value for each in listed if each.emission_wavelength), "nm")
    emission = (converted(each.emission_wavelength or 0, each.emission_wavelength_unit.value, unit) for each in listed)
    return channels.with_emission(stack, emission, unit)


def _with_modulo_wavelengths(stack: Stack, document: model.OME, image: model.Image) -> Stack:
    """The schema leaves a modulo annotation as free XML: a range, or a label for each place."""
    referenced = {reference.id for reference in image.annotation_refs}
    annotations = document.structured_annotations.xml_annotations if document.structured_annotations else []
    modulos: list[Any] = [each for note in annotations if note.id in referenced for each in note.value.any_elements]
    for along in (child for modulo in modulos for child in modulo.children):
        fields = along.attributes
        if fields.get("Type") != "lambda":
            continue
        if "Start" in fields:
            values = (float(fields["Start"]) + float(fields.get("Step", 1)) * np.arange(stack.sizes["C"])).tolist()
        else:
            try:
                values = [float(label.text) for label in along.children]
            except ValueError:
                return stack.but(band_names=tuple(label.text for label in along.children))
        # With no unit, a range only counts the bands.
        if "Unit" in fields or "Start" not in fields:
            return stack.but(wavelengths=tuple(values), wavelength_unit=unit_symbol(fields.get("Unit")))
    return stack


def described(stack: Stack, xml: str, series: int, first_page: int, has_modulo_bands: bool) -> Stack:
    """The stack with the metadata of a series, in which it begins at `first_page`."""
    image = image_of(xml, series)
    stack = _with_geometry(stack.but(format="ome-tiff"), image.pixels, first_page)
    if has_modulo_bands:
        stack = _with_modulo_wavelengths(stack, parsed(xml), image)
    else:
        stack = _with_channels(stack, image.pixels.channels)
    # Wavelengths are written in nanometres. While the notes agree with them, they give the original unit.
    noted = portable.unpacked(stack.but(wavelengths=None, wavelength_unit=None), image.description)
    own, ours = (np.array(channels.emission_nanometres(each), float) for each in (stack, noted))
    if noted.wavelengths and np.allclose(own, ours, rtol=1e-9, equal_nan=True):
        return noted
    return portable.unpacked(stack, image.description)
