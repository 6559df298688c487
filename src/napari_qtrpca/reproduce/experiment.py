"""What an experiment is, and how it is run."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca import io, samples
from napari_qtrpca.errors import InputError
from napari_qtrpca.stack import rearranged

Row = dict[str, str | float]
Images = Mapping[str, NDArray]


class Case(NamedTuple):
    """One cell of a table. ``measure(seed)`` runs one trial; `published` holds the paper's figures."""

    labels: Row
    measure: Callable[[int], dict[str, float]]
    published: Mapping[str, float] = {}


@dataclass(frozen=True)
class Experiment:
    """Cases, and how to plot them: the figure `y` against the label `x`, with a panel for each `panel`.

    An experiment on images has a `sample`, which stands in when the user gives none.
    """

    name: str
    title: str
    cases: Callable[[Images], Iterable[Case]]
    x: str
    y: str
    panel: Sequence[str] = field(default_factory=tuple)
    sample: str | None = None
    heat: str | None = None

    def images(self, files: Sequence[Path]) -> Images:
        """The files as (bands, Y, X), each stretched to [0, 1]."""
        if not self.sample:
            if files:
                raise InputError(f"{self.name} makes its own data, so it takes no files.")
            return {}
        images = {}
        for path in files or [samples.path_of(self.sample)]:
            stack = io.read(path).named()
            cube = np.asarray(rearranged(stack.data, stack.axes, "RTZCYX"), float)
            cube = cube.reshape(-1, *cube.shape[-2:])
            if not np.ptp(cube) > 0:
                raise InputError(f"{path} must be finite and not constant to serve as a truth.")
            images[path.name if stack.name in images else stack.name] = (cube - cube.min()) / np.ptp(cube)
        return images


def rows(cases: Iterable[Case], trials: int, tick: Callable[[], object] = lambda: None) -> Iterator[Row]:
    """Each case's labels, the mean of its figures over the seeds 0, 1, ..., and the published ones."""
    for case in cases:
        figures = []
        for seed in range(trials):
            figures.append(case.measure(seed))
            tick()
        means = {name: float(np.mean([trial[name] for trial in figures])) for name in figures[0]}
        yield case.labels | means | {f"published {name}": value for name, value in case.published.items()}


def case(
    measure: Callable[..., dict[str, float]],
    labels: Row,
    *arguments: object,
    published: Mapping[str, float] | None = None,
) -> Case:
    """The case whose trial is ``measure(*arguments, seed)``."""
    return Case(labels, functools.partial(measure, *arguments), published or {})
