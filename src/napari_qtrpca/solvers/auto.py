"""The default method."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import NonNegativeInt, PositiveFloat

from napari_qtrpca import auto
from napari_qtrpca.errors import InputError
from napari_qtrpca.options import option, options, replaced
from napari_qtrpca.solvers.base import TOLERANCE_HELP, Method, Parts, Step, Trial

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.auto.loop import Pass
    from napari_qtrpca.estimate.survey import Survey
    from napari_qtrpca.observation.observed import Observed


@options
class Auto(Method):
    """The default: an outlier-mixture likelihood with the prior that predicts held-out entries best."""

    whole_voxels: ClassVar[int] = 1 << 23
    tile_voxels: ClassVar[int] = 7 << 19
    deepest: ClassVar[int | None] = 256

    quality: Literal["fast", "balanced", "best"] = option(
        "Trades time for the last tenths of a dB.", default="balanced"
    )
    prior: Literal["patches", "tubal"] | None = option(
        "Groups of similar patches, for images, or a low tubal rank.", default=None
    )
    protect: tuple[NonNegativeInt, ...] = option(
        "Bands along C, counted from 0, in which nothing is an outlier.", default=()
    )
    tolerance: PositiveFloat = option(TOLERANCE_HELP, default=2e-3, kw_only=True)

    def tube_axes(self, sizes: Mapping[str, int]) -> str:
        together = "".join(axis for axis in "TZC" if sizes[axis] > 1)
        return together if together and not self.tubes else super().tube_axes(sizes)

    def check(self, shape: tuple[int, ...], channels: int) -> None:
        if self.protect and max(self.protect) >= channels:
            raise InputError(f"protect names band {max(self.protect)}, but the bands along C are 0 to {channels - 1}.")

    def fitted(self, survey: Survey) -> tuple[Self, list[Trial]]:
        return (self, []) if self.prior else (replaced(self, {"prior": survey.prior}), [survey.leads])

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        assert self.prior

        def parts(done: Pass) -> Parts:
            low_rank, sparse, chance, misfit = (
                part.reshape(observed.shape) for part in done.model.decomposition(done.belief)
            )
            return Parts(low_rank, sparse, chance, misfit, remarks=done.model.describe())

        for done in auto.loop.passes(dataclasses.replace(observed, protected=self.protect), self.prior, self.quality):
            split = functools.partial(parts, done)
            yield Step(split, done.change, done.may_stop, done.progress, done.singular_values, done.rank)
