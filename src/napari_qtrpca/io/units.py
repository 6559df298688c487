"""Units of length and time, as files spell them."""

_MICROMETRES = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_PREFIXES = {"nm": "nano", "µm": "micro", "mm": "milli", "cm": "centi", "m": ""}
_METRE = "meter", "meters", "metre", "metres"
_SYMBOLS = {
    **{symbol: symbol for symbol in _PREFIXES},
    **{prefix + metre: symbol for symbol, prefix in _PREFIXES.items() for metre in _METRE},
    **dict.fromkeys(("um", "μm", "micron", "microns", "\\u00b5m"), "µm"),
    **dict.fromkeys(("sec", "second", "seconds"), "s"),
}
_NO_UNIT = "", "unknown", "none", "pixel", "pixels", "index"


def unit_symbol(unit: str | None) -> str | None:
    """The symbol of a unit of length or time in any usual spelling. Other units stay as they are.

    Examples
    --------
    >>> unit_symbol("Nanometers"), unit_symbol("eV"), unit_symbol("pixel")
    ('nm', 'eV', None)
    """
    text = (unit or "").strip()
    return None if text.lower() in _NO_UNIT else _SYMBOLS.get(text.lower(), text)


def is_length(unit: str | None) -> bool:
    """Whether `converted` knows the unit."""
    return unit_symbol(unit) in _MICROMETRES


def converted(value: float, unit: str | None, to: str | None) -> float | None:
    """A length in another unit, or `None` if either unit is no length."""
    old = _MICROMETRES.get(unit_symbol(unit) or "")
    new = _MICROMETRES.get(unit_symbol(to) or "")
    return value * (old / new) if old and new else None
