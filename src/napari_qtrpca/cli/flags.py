"""A flag for each option, made from the options' own declarations."""

from collections.abc import Callable, Mapping
from pathlib import Path

import click

from napari_qtrpca.observation import NOISES
from napari_qtrpca.settings import form
from napari_qtrpca.settings.report import settings_from
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers import METHODS


def _entries() -> list[form.Entry]:
    entries = {
        entry.name: entry for entry in (form.AXES, form.VARIABLE, form.METHOD, *form.QUANTIZER, form.NOISE, form.TILE)
    }
    for kinds in NOISES, METHODS:
        declared = [(name, entry) for name, kind in kinds.items() for entry in form.entries_of(kind)]
        for _, entry in declared:
            twins = {owner: each for owner, each in declared if each.name == entry.name}
            choices = tuple(dict.fromkeys(choice for each in twins.values() for choice in each.choices))
            owners = "" if len(twins) == len(kinds) else f" [{', '.join(twins)}]"
            entries.setdefault(entry.name, entry._replace(help=entry.help + owners, choices=choices))
    return list(entries.values())


def with_settings(function: Callable[..., None]) -> Callable[..., None]:
    """Add `settings`, `replay` and a flag for each option, which are the arguments of `settings_of`."""
    for entry in reversed(_entries()):
        flag = "--" + entry.name.replace("_", "-")
        if entry.choices == ("no", "yes"):
            function = click.option(flag, flag_value="yes", default=None, help=entry.help)(function)
        else:
            function = click.option(flag, metavar="|".join(entry.choices) or "VALUE", help=entry.help)(function)
    function = click.option(
        "--replay", is_flag=True, help="Apply the estimates in --settings too, not only what was given."
    )(function)
    return click.option(
        "--settings", type=click.Path(path_type=Path), help="A settings file, or an earlier run's report."
    )(function)


def settings_of(file: Path | None, replay: bool, flags: Mapping[str, str | None]) -> Settings:
    """The settings file, overridden by the flags. Another method, noise or quantizer replaces the file's whole."""
    stored = settings_from(file, replay)
    typed = {name: text for name, text in flags.items() if text is not None}
    texts = form.to_form(stored)
    for key, held in ("method", stored.method), ("noise", stored.noise):
        if held and typed.get(key, texts[key]).lower().replace("-", "") != texts[key].lower():
            texts = {name: text for name, text in texts.items() if name not in vars(held)}
    if {"levels", "boundaries", "quantizer"} & set(typed):
        texts = {name: text for name, text in texts.items() if name not in [entry.name for entry in form.QUANTIZER]}
    return form.from_form(texts | typed)
