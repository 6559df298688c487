"""Running a batch's problems."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Literal

from napari_qtrpca import api, io
from napari_qtrpca.batch.jobs import Job, SideBySide
from napari_qtrpca.batch.outcome import Outcome
from napari_qtrpca.batch.problems import Problem, problems_in, stacks_named
from napari_qtrpca.engine.execution import Execution
from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import Mask, as_mask
from napari_qtrpca.observation import Noise, Quantizer
from napari_qtrpca.outputs.choice import Choice
from napari_qtrpca.outputs.files import Existing
from napari_qtrpca.outputs.protection import ProtectedFiles
from napari_qtrpca.settings.report import Report, settings_from
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers import Method

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def outcomes(
    paths: Paths,
    out: str | PathLike[str],
    settings: Settings,
    *,
    mask: Mask | None = None,
    write: str | Iterable[str] | None = None,
    format: str | None = None,
    round: bool = False,
    clip: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool | None = False,
    cancel: threading.Event | None = None,
    watch: Callable[[float], None] | None = None,
) -> Iterator[Outcome]:
    """`recover_files`, one outcome at a time. `watch` hears the share of the whole batch that is done."""
    folder = Path(out).expanduser().absolute()  # a cluster's workers start in another folder
    execution = Execution.checked(threads, cancel)
    choice = Choice.checked(settings, write, format, round, clip)
    inputs: dict[Path, Path] = {}
    for given in [paths] if isinstance(paths, str | PathLike) else paths:
        try:
            inputs.update(stacks_named(given, folder))
        except (OSError, RuntimeError) as error:
            yield Outcome(Path(given), "failed", error=f"Could not read {given}: {error}")
    mask = as_mask(mask)
    references = [Path(each).expanduser() for each in (settings.dark, settings.white) if each]
    for reference in references:
        io.read(reference)
        # References lie in the folder of their scans, and are no scans.
        if inputs.pop(io.identity_of(reference), None) and not inputs:
            raise InputError(f"{reference} is a reference, and there is no other input to apply it to.")
    protected = ProtectedFiles(file for path in (*inputs.values(), *references) for file in io.files_behind(path))
    problems = problems_in(list(inputs.values()), settings.variable)

    def opened(problem: Problem) -> Job | Outcome:
        try:
            request = api.request_for(io.read(problem.path, problem.position or settings.variable), settings, mask)
            files = choice.files(folder, problem.name, request, Existing.allowing(overwrite))
            protected.refuse(files.targets)
        except Exception as error:
            return Outcome.failure(problem, error)
        return Job(problem, request, files)

    def tell(number: int, share: float) -> None:
        if watch:
            watch((number + share) / len(problems))

    def in_order(small: SideBySide) -> Iterator[Outcome]:
        for number, problem in enumerate(problems):
            if execution.cancel.is_set():
                break
            job = opened(problem)
            if isinstance(job, Job) and small.takes(job):
                yield from small.add(job)
                continue
            yield from small.finished()
            label = f"{problem.name} ({number + 1}/{len(problems)})"
            if outcome := job.run(execution, progress, label, partial(tell, number)) if isinstance(job, Job) else job:
                yield outcome
        yield from small.finished()

    with SideBySide(execution, len(problems)) as small:
        for number, outcome in enumerate(in_order(small)):
            tell(number, 1)
            yield outcome


def recover_files(
    paths: Paths,
    out: str | PathLike[str],
    method: Method | None = None,
    *,
    settings: Settings | Report | str | PathLike[str] | None = None,
    replay: bool = False,
    axes: str | None = None,
    quantizer: Quantizer | Literal[False] | None = None,
    noise: Noise | None = None,
    tile: int | Literal["whole"] | None = None,
    variable: str | None = None,
    dark: str | PathLike[str] | None = None,
    white: str | PathLike[str] | None = None,
    mask: Mask | None = None,
    write: str | Iterable[str] | None = None,
    format: str | None = None,
    round: bool = False,
    clip: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool | None = False,
    cancel: threading.Event | None = None,
) -> list[Outcome]:
    """Recover files into ``<name>_low_rank``, ``<name>_sparse`` and ``<name>_report.json`` in `out`.

    One bad input does not stop the rest, finished inputs are skipped, and an interrupted one resumes.
    Each of a file's stage positions, tiles or scenes is recovered on its own, as ``<name>_<position>``.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders and globs.
    out : path
        The folder for the results.
    settings : path, Report or Settings, optional
        A report or settings file. Only what was given there applies, so each input gets its own estimates.
    replay : bool
        Apply the report's estimates too.
    method, axes, quantizer, noise, tile
        As in `recover`. They override `settings`.
    variable : str, optional
        The one array, position or scene to take from each file. It overrides `settings`.
    dark, white : path, optional
        References that take each input to reflectance first, as in `to_reflectance`. They are not recovered.
    write : list of str, optional
        The results to write in place of those two, among "low_rank", "sparse", "despiked", "residual",
        "outlier_probability" and "uncertainty".
    format : str, optional
        As in `napari_qtrpca.write`. By default the input's.
    round : bool
        Write `low_rank` and `despiked` in the input's integer type. An input whose results do not fit it fails,
        and keeps its finished tiles for the next run.
    clip : bool
        With `round`, set values that do not fit to the type's limits, and count them in a warning.
    mask, overwrite, threads, progress
        As in `recover`.
    cancel : threading.Event, optional
        Once it is set, the batch ends with the outcomes so far.

    Returns
    -------
    list of Outcome
        One for each input or position, in order.

    Raises
    ------
    InputError
        For an option that is wrong whatever the input, such as a result that the method does not give.
    """
    references = (fspath(each) if each else None for each in (dark, white))
    settings = settings_from(settings, replay).updated(
        Settings(method, axes, quantizer, noise, tile, variable, *references)
    )
    return list(
        outcomes(
            paths,
            out,
            settings,
            mask=mask,
            write=write,
            format=format,
            round=round,
            clip=clip,
            overwrite=overwrite,
            threads=threads,
            progress=progress,
            cancel=cancel,
        )
    )
