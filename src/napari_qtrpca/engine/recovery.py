"""The result of a run."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.plan import Plan
from napari_qtrpca.engine.source import RESULT_AXES
from napari_qtrpca.settings.report import Report
from napari_qtrpca.stack import Stack, as_dask, rearranged


@dataclass(frozen=True)
class AveragedInput:
    """The input in the results' units and axes: averaged over R, and NaN where it is not valid."""

    plan: Plan

    @property
    def shape(self) -> tuple[int, ...]:
        return self.plan.source.result_shape

    @property
    def dtype(self) -> np.dtype:
        return self.plan.source.result_dtype

    def __getitem__(self, wanted: tuple[slice, ...]) -> NDArray:
        axes = self.plan.source.result_axes
        ranges = dict(zip(axes, wanted, strict=True))
        region = tuple(ranges.get(axis, slice(0, 1)) for axis in RESULT_AXES)
        observed = self.plan.read(region)
        mean = observed.mean.astype(float) * self.plan.unit
        mean = mean if observed.known is None else np.where(observed.known, mean, np.nan)
        return rearranged(mean.astype(self.dtype), RESULT_AXES, axes)


@dataclass(eq=False)
class Recovery:
    """The parts of a stack, with the input's axes less R, in the data's units.

    Attributes
    ----------
    low_rank : ndarray
        The clean part. Scattered gaps are filled; a wholly invalid pixel or band is NaN.
    sparse : ndarray
        The corruption: 0 except at outliers.
    outlier_probability : ndarray
        For a named method, 1 where `sparse` is not 0.
    report : Report
    """

    low_rank: Any = field(repr=False)
    sparse: Any = field(repr=False)
    outlier_probability: Any = field(repr=False)
    report: Report = field(repr=False)
    plan: Plan = field(repr=False)

    def __repr__(self) -> str:
        return f"<Recovery of {self.axes} {self.low_rank.shape}: {self.report.summary}; {self.report.stop}>"

    @property
    def axes(self) -> str:
        return self.plan.source.result_axes

    @property
    def like(self) -> Stack:
        """The input, whose metadata `write` carries over."""
        return self.plan.source.stack

    @cached_property
    def observed(self) -> Any:
        """The input in the results' units, averaged over R, as a lazy dask array."""
        return as_dask(AveragedInput(self.plan), self.axes)

    def lazy_input_less(self, *parts: Any) -> Any:
        """`observed` less some of the parts, as a dask array."""
        return self.observed - sum(as_dask(part, self.axes) for part in parts)

    def _input_less(self, *parts: Any) -> Any:
        if type(self.low_rank) is not np.ndarray:
            return self.lazy_input_less(*parts)
        return AveragedInput(self.plan)[tuple(slice(0, size) for size in self.low_rank.shape)] - sum(parts)

    @property
    def despiked(self) -> Any:
        """The input less `sparse`, with its noise left alone. Lazy if the results are on disk."""
        return self._input_less(self.sparse)

    @property
    def residual(self) -> Any:
        """The input less both parts: the noise that was removed. Lazy if the results are on disk."""
        return self._input_less(self.sparse, self.low_rank)


class Update(NamedTuple):
    """The run's one `Recovery`, and the index of its arrays that has changed, or `None` if only its report has."""

    recovery: Recovery
    region: tuple[slice, ...] | None
