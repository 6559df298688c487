"""The dyes' spectra on a stack's bands, from an array, a table or stacks of one dye each."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca import io
from napari_qtrpca.engine.recovery import Recovery
from napari_qtrpca.errors import InputError, SeveralArrays
from napari_qtrpca.inputs import Data, as_stack
from napari_qtrpca.io.formats.table_layout import COLUMNS, ROWS, NoTable
from napari_qtrpca.stack import Stack
from napari_qtrpca.stack.spectral import mentions_spectrum
from napari_qtrpca.unmixing.brightness import BRIGHTEST, DARKEST, mean_spectrum
from napari_qtrpca.unmixing.matching import on_bands
from napari_qtrpca.unmixing.mixture import Mixture

Spectra: TypeAlias = Data | Sequence[Data | Recovery] | Mapping[str, Data | Recovery]
LEAST_CONTRAST = 0.05  # of the bright pixels' light; a stack with less is evenly lit


@dataclass(frozen=True)
class Dyes:
    """Spectra as (dyes, bands), in the stack's raw values and NaN where unknown. A dye without a name has ""."""

    spectra: NDArray
    names: tuple[str, ...]
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence["Dyes"]) -> Self:
        return cls(
            np.concatenate([part.spectra for part in parts]),
            tuple(name for part in parts for name in part.names),
            tuple(file for part in parts for file in part.files),
            tuple(warning for part in parts for warning in part.warnings),
        )

    def named(self, names: Sequence[str] | None) -> Self:
        """With `names`, or else with a name for each dye that no other has."""
        if names is not None and (isinstance(names, str) or len(names) != len(self.names)):
            raise InputError(f"There are {len(self.names)} spectra, so give as many names, not {names!r}.")
        unique: list[str] = []
        for number, name in enumerate(self.names if names is None else names, start=1):
            name = str(name).strip() or f"dye {number}"
            unique.append(f"{name} ({number})" if name in unique else name)
        return replace(self, names=tuple(unique))


def of_unit_sum(spectra: NDArray) -> NDArray:
    """So that an amount is the dye's light in all bands together."""
    totals = np.nansum(spectra, axis=1, keepdims=True)
    return spectra / np.where(totals > 0, totals, np.inf)


def _gains(stack: Stack) -> NDArray:
    return np.array(stack.gains or 1.0)


def _short_table(path: Path, bands: int) -> Stack | None:
    """A table whose edges do not tell its direction, such as one of a few named channels, by its size and titles."""
    fitting = {}
    for direction in COLUMNS, ROWS:
        with suppress(InputError):
            table = io.read(path, direction)
            steps = np.diff(table.wavelengths or ())
            # Numbers that are out of order are a dye's values, and no bands.
            if table.sizes["C"] == bands and ((steps > 0).all() or (steps < 0).all()):
                fitting[direction] = table
    if len(fitting) < 2:
        return next(iter(fitting.values()), None)
    # The reader leaves the title "band" out.
    if mentions_spectrum(fitting[COLUMNS].spectral_name or "band"):
        return fitting[COLUMNS]
    raise InputError(
        f'{path} has as many dyes as bands, so they could be its rows or its columns. Title its first column "band", '
        "and give each dye a column."
    )


def _opened(item: Data, bands: int) -> Stack:
    try:
        return as_stack(item)
    except (NoTable, SeveralArrays) as error:
        if isinstance(item, str | PathLike) and (table := _short_table(Path(item), bands)):
            return table
        if isinstance(error, NoTable):
            raise InputError(
                f"{item!s} is no table of spectra. Give it the wavelengths in order, or the names of the {bands:,} "
                "bands, in its first column, and a column of numbers for each dye."
            ) from error
        raise


def _listed(own: Stack, stack: Stack) -> Dyes:
    """From a table or an array, whose spectra keep their scale."""
    if own.dtype.kind not in "buif" or not all(own.shape):
        raise InputError(f"The spectra must be real numbers, as (dyes, bands), not {own.dtype} of shape {own.shape}.")
    values = np.ma.filled(np.ma.masked_invalid(np.asanyarray(own.data.compute()).astype(float)), np.nan)
    if "C" in own.axes:
        values = np.moveaxis(values, own.axes.index("C"), -1)
    values = values.reshape(-1, values.shape[-1])
    names = next((each for each in own.labels.values() if len(each) == len(values)), None)
    if names is None:
        names = (own.name,) if len(values) == 1 and own.files else ("",) * len(values)
    own = own if own.files else own.but(name="the array")
    return Dyes(on_bands(values, own, stack) / _gains(stack), names, own.files)


def _of_one_dye(mixture: Mixture, stack: Stack) -> Dyes:
    """The bright pixels less the dark ones, which takes the background off and keeps the dye's shape."""
    own, sample = mixture.stack, mixture.sample()
    bright, dark = (mean_spectrum(sample, ranks).mean for ranks in (BRIGHTEST, DARKEST))
    spectrum, warnings = bright - dark, []
    if not np.nansum(spectrum) > LEAST_CONTRAST * np.nansum(bright - np.nanmin(bright, initial=np.inf)):
        spectrum = bright
        warnings.append(
            f"{own.name} is evenly lit, so no background could be taken off its spectrum. "
            "If the detector has an offset, use a stack with a dark area."
        )
    spectra = on_bands((np.maximum(spectrum, 0) * _gains(own))[None], own, stack) / _gains(stack)
    name = "" if own.name == Stack.name else own.name
    return Dyes(of_unit_sum(spectra), (name,), mixture.raw.files, tuple(warnings))


def _from_item(item: Data | Recovery, stack: Stack) -> Dyes:
    if isinstance(item, Recovery):
        return _of_one_dye(Mixture.of(item), stack)
    own = _opened(item, stack.sizes["C"])
    if len(own.shape) <= 2 and not {"Y", "X"} <= set(own.axes):
        return _listed(own, stack)
    if "?" in own.axes and len(own.shape) == len(stack.shape):
        own = own.named(stack.axes)
    return _of_one_dye(Mixture.of(own), stack)


def dyes_from(spectra: Spectra, stack: Stack) -> Dyes:
    """Whatever a user gives as spectra, on the bands of `stack`."""
    if isinstance(spectra, Mapping):
        parts = [_from_item(item, stack).named([name]) for name, item in spectra.items()]
    elif isinstance(spectra, list | tuple) and not any(isinstance(item, int | float | np.number) for item in spectra):
        parts = [_from_item(item, stack) for item in spectra]
    else:
        parts = [_from_item(cast(Data, spectra), stack)]
    if not parts:
        raise InputError("There are no spectra. Give one for each dye.")
    return Dyes.joined(parts)
