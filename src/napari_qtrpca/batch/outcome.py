"""What became of each of a batch's problems."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from napari_qtrpca import io
from napari_qtrpca.batch.problems import Problem
from napari_qtrpca.errors import InputError
from napari_qtrpca.settings.report import Report

Status = Literal["done", "skipped", "failed"]


@dataclass(frozen=True)
class Outcome:
    """What became of one input, or of one of its positions.

    Attributes
    ----------
    path : Path
    status : {"done", "skipped", "failed"}
    outputs : tuple of Path
        Its results in the order of `write`, and then its report.
    report : Report or None
    error : str
        For a failure, one line that names the input.
    position : str or None
        Which of the file's several stage positions, tiles or scenes it is, as `variable` names them.
    warnings : tuple of str
        The report's, and then any about the files.
    """

    path: Path
    status: Status
    outputs: tuple[Path, ...] = ()
    report: Report | None = None
    error: str = ""
    position: str | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def failure(cls, problem: Problem, error: Exception) -> Self:
        """The error is told in one line that names the input."""
        path = problem.path
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        named = path.name in reason or io.stem_of(path) + "." in reason
        line = " ".join((reason if named else f"{path}: {reason}").split())
        return cls(path, "failed", error=line, position=problem.position)

    def __str__(self) -> str:
        position = "" if self.position is None else f" [{self.position}]"
        if self.error:
            return f"{self.status}{position}: {self.error}"
        gain = self.report.gain_db if self.report else None
        gained = "" if gain is None else f"; estimated gain {gain:.1f} dB"
        line = f"{self.status}: {self.path.name}{position}: {self.report}{gained}"
        return "\n  warning: ".join([line, *self.warnings])


def tally(found: Iterable[Outcome]) -> str:
    """Such as "2 done, 0 skipped, 1 failed", and then the number of warnings if there are any."""
    found = list(found)
    warnings = sum(len(outcome.warnings) for outcome in found)
    counts = Counter(outcome.status for outcome in found)
    statuses = f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed"
    return f"{statuses}, {warnings} warning{'s' * (warnings > 1)}" if warnings else statuses
