"""Units of length and time, as files spell them."""

_MICROMETRES = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "km": 1e9}
_PREFIXES = {"p": "pico", "n": "nano", "µ": "micro", "m": "milli", "": ""}
_TIMES = {f"{letter}s": f"{prefix}second" for letter, prefix in _PREFIXES.items()} | {"min": "minute", "h": "hour"}
_NAMES = {
    **{f"{letter}m": f"{prefix}meter" for letter, prefix in _PREFIXES.items()},
    **{"Å": "angstrom", "cm": "centimeter", "km": "kilometer"},
    **_TIMES,
}
_SYMBOLS = {
    **{symbol.lower(): symbol for symbol in _MICROMETRES},
    **{
        spelling + plural: symbol
        for symbol, name in _NAMES.items()
        for spelling in (name, name.replace("meter", "metre"))
        for plural in ("", "s")
    },
    **dict.fromkeys(("um", "μm", "micron", "microns", "\\u00b5m"), "µm"),
    **dict.fromkeys(("us", "μs", "usec"), "µs"),
    **{"sec": "s", "msec": "ms", "ångström": "Å"},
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


def unit_name(unit: str | None) -> str | None:
    """The name of a unit of length or time, as UDUNITS and OME-Zarr spell it."""
    return _NAMES.get(unit_symbol(unit) or "")


def is_time(unit: str | None) -> bool:
    """Whether the unit is a known one of time."""
    return unit_symbol(unit) in _TIMES


def is_length(unit: str | None) -> bool:
    """Whether `converted` knows the unit."""
    return unit_symbol(unit) in _MICROMETRES


def converted(value: float, unit: str | None, to: str | None) -> float | None:
    """A length in another unit, or `None` if either unit is no length."""
    old = _MICROMETRES.get(unit_symbol(unit) or "")
    new = _MICROMETRES.get(unit_symbol(to) or "")
    return value * (old / new) if old and new else None
