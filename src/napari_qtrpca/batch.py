"""Many files, one after another, with no display."""

import dataclasses
import glob
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_qtrpca import io
from napari_qtrpca.api import plan_for, with_bar
from napari_qtrpca.errors import InputError
from napari_qtrpca.results import Results
from napari_qtrpca.settings.report import Report, settings_from
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers import Method
from napari_qtrpca.solvers.base import Stop
from napari_qtrpca.stack import Stack

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


@dataclass(frozen=True)
class Outcome:
    """What became of one input. `outputs` are its low-rank part, its sparse part and its report."""

    path: Path
    status: Literal["done", "skipped", "failed"]
    outputs: tuple[Path, ...] = ()
    report: Report | None = None
    error: str = ""

    def __str__(self) -> str:
        return f"{self.status}: {self.error}" if self.error else f"{self.status}: {self.path.name}: {self.report}"


def _members(given: str | PathLike[str], out: Path) -> dict[Path, Path]:
    """The stacks that a file, folder or glob names, by their identity. Results in `out` are not among them."""
    path = Path(given).expanduser()
    members = []
    for match in [path] if path.exists() else map(Path, sorted(glob.glob(str(path), recursive=True))):
        if match.is_dir() and not io.is_stack(match):
            members += io.stacks_in(match)
        elif match == path or io.is_stack(match):
            members.append(match)
    own = {each for each in members if each != path and each.parent.resolve() == out.resolve() and io.is_result(each)}
    return {io.identity_of(each): each for each in [member for member in members if member not in own] or [path]}


def _distinct_names(paths: list[Path]) -> list[str]:
    """Each input's stem; those that share one add their ending, and then their folders, until they differ."""
    places = [io.identity_of(path) for path in paths]
    names = [
        io.stem_of(path.absolute() if path.name not in ("", "..") else place)
        for path, place in zip(paths, places, strict=True)
    ]
    for depth in range(max((len(place.parts) for place in places), default=0)):
        for twins in [group for group in _groups(names) if len(group) > 1]:
            whole = len({places[i].parent for i in twins}) < len(twins)
            for i in twins:
                stem = places[i].name.replace(".", "_") if whole else io.stem_of(places[i])
                names[i] = "_".join([*places[i].parts[1:-1][len(places[i].parts) - 2 - depth :], stem])
    for twins in _groups(names):
        for number, i in enumerate(twins[1:], start=2):
            names[i] += f"_{number}"
    return names


def _groups(names: list[str]) -> list[list[int]]:
    """The places of equal names. Letter case does not count, as on many disks."""
    groups: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        groups.setdefault(name.casefold(), []).append(place)
    return list(groups.values())


def outputs_of(stack: Stack, name: str, out: Path, format: str | None) -> tuple[str, dict[str, Path], Path]:
    """The format, the results' paths and the report's path for a stack whose axes are named."""
    sizes = [size for axis, size in zip(stack.axes, stack.shape, strict=True) if axis != "R"]
    dtype = np.float64 if stack.dtype == np.float64 else np.float32
    result = stack.but(source=np.broadcast_to(dtype(0), sizes), axes=stack.axes.replace("R", ""))
    format = format or io.default_format(result)
    io.check_format(format, result)
    return (
        format,
        {part: out / f"{name}_{part}{io.FORMATS[format].ending}" for part in io.SAVED},
        out / f"{name}_report.json",
    )


def outcomes(
    paths: Paths,
    out: str | PathLike[str],
    settings: Settings,
    *,
    mask: Any = None,
    format: str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool | None = False,
    cancel: threading.Event | None = None,
    watch: Callable[[float], None] | None = None,
) -> Iterator[Outcome]:
    """Recover each input in turn. `watch` hears the share of the whole batch that is done."""
    folder = Path(out).expanduser()
    found: dict[Path, Path] = {}
    for given in [paths] if isinstance(paths, str | PathLike) else paths:
        try:
            found.update(_members(given, folder))
        except (OSError, RuntimeError) as error:
            yield Outcome(Path(given), "failed", error=f"Could not read {given}: {error}")
    inputs = list(found.values())
    mask_files: tuple[Path, ...] = ()
    if isinstance(mask, str | PathLike):
        mask, mask_files = (stored := io.read(mask)).data, stored.files
    protected = [*mask_files, *(file for path in inputs for file in io.files_behind(path))]
    for number, (path, name) in enumerate(zip(inputs, _distinct_names(inputs), strict=True)):
        try:
            plan = plan_for(path, settings, mask)
            chosen, parts, report = outputs_of(plan.source.stack, name, folder, format)
            results = Results(plan, parts, report, overwrite, chosen, protected)
            if results.finished:
                yield Outcome(path, "skipped", (*parts.values(), report), results.finished)
                continue
            for update in with_bar(
                results.updates(threads=threads, cancel=cancel),
                progress,
                f"{name} ({number + 1}/{len(inputs)})",
            ):
                if watch:
                    watch((number + update.recovery.report.progress) / len(inputs))
            if update.recovery.report.stop == Stop.CANCELLED:
                return
            yield Outcome(path, "done", (*parts.values(), report), update.recovery.report)
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            named = path.name in reason or io.stem_of(path) + "." in reason
            yield Outcome(path, "failed", error=" ".join((reason if named else f"{path}: {reason}").split()))


def recover_files(
    paths: Paths,
    out: str | PathLike[str],
    method: Method | None = None,
    *,
    settings: Settings | Report | str | PathLike[str] | None = None,
    replay: bool = False,
    **options: Any,
) -> list[Outcome]:
    """Recover files into ``<name>_low_rank``, ``<name>_sparse`` and ``<name>_report.json`` in `out`.

    One bad input does not stop the rest, finished inputs are skipped, and an interrupted one resumes.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders and globs.
    out : path
    method : Method, optional
    settings : path, Report or Settings, optional
        A report or settings file. Only what was given there applies, so each input gets its own estimates.
    replay : bool
        Apply the report's estimates too.
    **options
        `axes`, `quantizer`, `noise`, `tile`, `mask`, `threads`, `overwrite` and `progress` as in `recover`;
        `variable` as in `read`; `format` as in `write`, by default the input's. They override `settings`.
    """
    given = {field.name: options.pop(field.name) for field in dataclasses.fields(Settings) if field.name in options}
    return list(outcomes(paths, out, settings_from(settings, replay).updated(Settings(method, **given)), **options))
