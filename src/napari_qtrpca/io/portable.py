"""Metadata that a format has no field for, as JSON in a free-text field, and text made safe for headers."""

import json
import re
from typing import Annotated

import pydantic

from napari_qtrpca.stack import Stack

KEY = "napari-qtrpca"


class Portable(pydantic.BaseModel, ser_json_inf_nan="constants"):
    """The fields of a `Stack` that are kept under `KEY`."""

    wavelengths: tuple[float, ...] | None = None
    wavelength_unit: str | None = None
    band_names: tuple[str, ...] | None = None
    bad_bands: tuple[int, ...] = ()
    nodata: Annotated[float, pydantic.PlainSerializer(repr)] | None = None
    scale: dict[str, float] = {}
    position: dict[str, float] = {}
    units: dict[str, str] = {}


def packed(stack: Stack) -> dict[str, pydantic.JsonValue]:
    """The stack's metadata under `KEY`. The key is there even with nothing under it, and marks a file as ours."""
    fields = Portable(**{name: getattr(stack, name) for name in Portable.model_fields})
    return {KEY: fields.model_dump(mode="json", exclude_defaults=True)}


def packed_text(stack: Stack) -> str:
    """`packed` as one line of ASCII that needs no escaping in XML."""
    return re.sub("[&<>]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(packed(stack)))


def is_packed(notes: object) -> bool:
    """Whether a file's free text or attributes came from `packed` or `packed_text`."""
    if isinstance(notes, str):
        return notes.startswith(f'{{"{KEY}"')
    return isinstance(notes, dict) and KEY in notes


def unpacked(stack: Stack, notes: object) -> Stack:
    """The stack with the metadata in `notes`, if `packed` or `packed_text` made them."""
    if isinstance(notes, str) and is_packed(notes):
        notes = json.JSONDecoder().raw_decode(notes)[0]
    if not (isinstance(notes, dict) and is_packed(notes)):
        return stack
    fields = Portable.model_validate(notes[KEY])
    # Other programs carry free text along while they crop or rescale, so the format's own geometry wins.
    geometry = {name: getattr(fields, name) | getattr(stack, name) for name in ("scale", "position", "units")}
    same_bands = all(len(each) == stack.sizes["C"] for each in (fields.wavelengths, fields.band_names) if each)
    kept = {name: getattr(fields, name) for name in fields.model_fields_set if same_bands or name == "nodata"}
    return stack.but(**kept | geometry)


def one_line(text: str) -> str:
    """The text with line breaks and other control characters as spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
