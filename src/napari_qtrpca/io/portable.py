"""Metadata that a format has no field for, as JSON in a free-text field, and text made safe for headers."""

import json
import re
from typing import Annotated, Any

import pydantic

from napari_qtrpca.stack import Stack

KEY = "napari-qtrpca"
_MICROMETRES = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_SPELLINGS = (
    {
        spelling: symbol
        for symbol, name in {"nm": "nano", "µm": "micro", "mm": "milli", "cm": "centi", "m": ""}.items()
        for spelling in (symbol, *(name + ending for ending in ("meter", "meters", "metre", "metres")))
    }
    | dict.fromkeys(("um", "μm", "micron", "microns", "\\u00b5m"), "µm")
    | dict.fromkeys(("sec", "second", "seconds"), "s")
)


class Portable(pydantic.BaseModel, ser_json_inf_nan="constants"):
    wavelengths: tuple[float, ...] | None = None
    wavelength_unit: str | None = None
    band_names: tuple[str, ...] | None = None
    bad_bands: tuple[int, ...] = ()
    nodata: Annotated[float, pydantic.PlainSerializer(repr)] | None = None
    scale: dict[str, float] = {}
    position: dict[str, float] = {}
    units: dict[str, str] = {}


def packed(stack: Stack) -> dict[str, Any]:
    return {
        KEY: Portable(**{name: getattr(stack, name) for name in Portable.model_fields}).model_dump(
            mode="json", exclude_defaults=True
        )
    }


def packed_text(stack: Stack) -> str:
    """`packed` as one line of ASCII that needs no escaping in XML."""
    return re.sub("[&<>]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(packed(stack)))


def unpacked(stack: Stack, held: Any) -> Stack:
    """The stack with the fields that its format left empty filled from `packed` or `packed_text`."""
    if isinstance(held, str) and held.startswith(f'{{"{KEY}"'):
        held = json.JSONDecoder().raw_decode(held)[0]
    if not (isinstance(held, dict) and KEY in held):
        return stack
    fields = Portable.model_validate(held[KEY])
    # Other programs carry free text along while they crop or rescale, so the format's own geometry wins.
    geometry = {name: getattr(fields, name) | getattr(stack, name) for name in ("scale", "position", "units")}
    bands = {len(each) for each in (fields.wavelengths, fields.band_names) if each} <= {stack.sizes["C"]}
    kept = {name: getattr(fields, name) for name in fields.model_fields_set if bands or name == "nodata"}
    return stack.but(**kept | geometry)


def one_line(text: str) -> str:
    """The text with line breaks and other control characters as spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def unit_symbol(unit: str | None) -> str | None:
    """The symbol of a unit of length or time in any usual spelling; other units as they are."""
    text = (unit or "").strip()
    return (
        None
        if text.lower() in ("", "unknown", "none", "pixel", "pixels", "index")
        else _SPELLINGS.get(text.lower(), text)
    )


def converted(value: float, unit: str | None, to: str) -> float | None:
    """A length in another unit, or `None` if `unit` is no length."""
    symbol = unit_symbol(unit)
    return value * (_MICROMETRES[symbol] / _MICROMETRES[to]) if symbol in _MICROMETRES else None
