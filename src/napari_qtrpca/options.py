"""How an option is declared. Flags, controls, settings files and the reference all read these fields."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

import pydantic

from napari_qtrpca.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")


def option(
    description: str,
    *,
    default: object = dataclasses.MISSING,
    in_data_units: bool = False,
    per_band: bool = False,
    listed: bool = False,
    kw_only: bool = False,
) -> Any:
    """A field with its help text.

    One that is `in_data_units` scales with the data. One that is `per_band` holds a number or one for each band,
    and one that is `listed` is a list even of one number.
    """
    metadata = {"description": description, "in_data_units": in_data_units, "per_band": per_band, "listed": listed}
    return dataclasses.field(default=default, kw_only=kw_only, metadata=metadata)


@contextmanager
def explained(subject: str, names: tuple[str, ...] = ()) -> Iterator[None]:
    """Turn pydantic's report into one `InputError` line. `names` label positional arguments."""
    try:
        yield
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = [part for part in first["loc"] if isinstance(part, str) and part.isidentifier()]
        if first["loc"] and isinstance(first["loc"][0], int):
            where = list(names[first["loc"][0] :][:1])
        message = first["msg"].removeprefix("Value error, ")
        if first["type"] == "unexpected_keyword_argument":
            message = "there is no such option"
        raise InputError(": ".join(filter(None, [subject, ".".join(where), message]))) from None


@dataclass_transform(frozen_default=True, field_specifiers=(option,))
def options(cls: type[T]) -> type[T]:
    """Make a frozen pydantic dataclass whose bad arguments raise `InputError`."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    made: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=config)
    validate = made.__init__
    positional = tuple(field.name for field in dataclasses.fields(made) if not field.kw_only)

    @functools.wraps(validate)
    def initialise(self: T, /, *args: object, **kwargs: object) -> None:
        with explained(cls.__name__, positional):
            validate(self, *args, **kwargs)

    made.__init__ = initialise
    made.__repr__ = as_python
    return made


def chosen(value: DataclassInstance | type[DataclassInstance]) -> dict[str, Any]:
    """The fields of an options object that differ from their defaults."""
    pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
    return {field.name: held for field, held in pairs if held != field.default}


def as_python(value: DataclassInstance) -> str:
    """The shortest call that builds an options object."""
    return f"{type(value).__name__}({', '.join(f'{name}={held!r}' for name, held in chosen(value).items())})"


def replaced(value: T, changes: Mapping[str, object]) -> T:
    """An options object with some fields changed, and checked anew."""
    return type(value)(**{**vars(value), **changes})


def rescaled(value: T, factor: float) -> T:
    """The same options for data that was multiplied by `factor`. Anything else passes through."""
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return value
    changes = {
        field.name: tuple(factor * each for each in held) if isinstance(held, tuple) else factor * held
        for field in dataclasses.fields(value)
        if field.metadata["in_data_units"] and (held := getattr(value, field.name)) is not None
    }
    return replaced(value, changes)
