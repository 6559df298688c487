"""Everything that is global to a run, fixed once from a sample spread over the stack."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import psutil
from numpy.typing import NDArray

from napari_qtrpca.engine.sample import draw_sample
from napari_qtrpca.engine.source import RESULT_AXES, Region, Source, as_levels
from napari_qtrpca.engine.tiles import Grid, shape_of
from napari_qtrpca.errors import InputError
from napari_qtrpca.estimate import calibrate
from napari_qtrpca.estimate.levels import infer_quantizer
from napari_qtrpca.estimate.survey import Survey
from napari_qtrpca.observation import Noise, Poisson, Quantizer
from napari_qtrpca.observation.observed import Observed
from napari_qtrpca.options import replaced, rescaled
from napari_qtrpca.runtime.threads import parallel_map
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers import Auto, Method
from napari_qtrpca.solvers.base import Trial
from napari_qtrpca.stack import rearranged

FILL_VALUES = 3e38
COPIES_OF_A_TILE = 12
LARGEST_VALUE = 1e10  # times the data's typical size; a larger value is an undeclared no-data value


@dataclass(frozen=True)
class Plan:
    """A checked run. Until `estimated` is called, its options are only those that were given.

    The method, quantizer, noise and limits are in units of `unit`, a power of two near the data's size.
    """

    source: Source
    given: Settings
    grid: Grid
    method: Method
    quantizer: Quantizer | None = None
    noise: Noise | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    unit: float = 1.0
    selection: tuple[Trial, ...] = ()

    @classmethod
    def checked(cls, source: Source, given: Settings) -> Self:
        """Raise `InputError` for all that can be told without reading the data."""
        method, sizes = given.method or Auto(), source.stack.sizes
        if missing := set(method.tubes or "") - set(source.stack.axes):
            raise InputError(f"tubes names {', '.join(sorted(missing))}, but the data's axes are {source.stack.axes}.")
        plan = cls(source, given, Grid.of(sizes, method, given.tile), method, given.quantizer or None, given.noise)
        shape = plan.problem_shape(plan.grid.extent((0,) * len(RESULT_AXES)))
        method.check(shape, sizes["C"])
        for value in vars(given.noise).values() if given.noise else ():
            if isinstance(value, tuple) and (given.quantizer or len(value) != sizes["C"]):
                wanted = (
                    "one number with a quantizer"
                    if given.quantizer
                    else f"one number, or one for each of {sizes['C']} bands"
                )
                raise InputError(f"The noise has {len(value)} values. It takes {wanted}.")
        if plan.tile_bytes > psutil.virtual_memory().total:
            raise InputError(f"One tile needs {plan.tile_bytes / 1e9:.0f} GB of memory. Set a smaller tile=.")
        return dataclasses.replace(plan, method=method.for_shape(shape))

    @property
    def tubes(self) -> str:
        return self.method.tube_axes(self.source.stack.sizes)

    @property
    def tile_bytes(self) -> int:
        """About the most memory that solving one tile takes."""
        largest = self.grid.extent(tuple(len(cores) // 2 for cores in self.grid.cores))
        stack = self.source.stack
        return math.prod(shape_of(largest)) * (4 * COPIES_OF_A_TILE + 2 * stack.sizes["R"] * stack.dtype.itemsize)

    def problem_shape(self, region: Region) -> tuple[int, ...]:
        return tuple(
            size for axis, size in zip(RESULT_AXES, shape_of(region), strict=True) if axis in self.tubes + "YX"
        )

    def read(self, region: Region) -> Observed:
        """Any region, with the axes (R, T, Z, C, Y, X)."""
        return self._observed(*self.source.read(region), region[2])

    def observe(self, region: Region) -> Observed:
        """A tile as its solver sees it, with the axes (R, *tubes, Y, X)."""
        observed = self.read(region)
        shape = (len(observed.data), *self.problem_shape(region))
        assert observed.channel is not None
        valid = None if observed.valid is None else observed.valid.reshape(shape)
        return dataclasses.replace(
            observed,
            tubes=self.tubes,
            data=observed.data.reshape(shape),
            valid=valid,
            channel=observed.channel.reshape(shape[1:-2]),
        )

    def _observed(self, values: NDArray, valid: NDArray | None, channels: slice) -> Observed:
        if self.quantizer:
            data = as_levels(values, valid, self.quantizer, strict=bool(self.given.quantizer))
        else:
            wide = values.dtype.itemsize > (4 if values.dtype.kind == "f" else 2)
            data = np.zeros(values.shape, float if wide else np.float32)
            with np.errstate(over="ignore"):
                np.divide(
                    values,
                    np.float64(self.unit),
                    out=data,
                    where=True if valid is None else valid,
                    casting="unsafe",
                )
            if max(data.max(), -data.min()) > LARGEST_VALUE:
                sane = np.abs(data) <= LARGEST_VALUE
                data[~sane], valid = 0, sane if valid is None else valid & sane
        channel = np.broadcast_to(np.r_[channels], values.shape[1:4])
        valid = None if valid is None else np.ascontiguousarray(valid)
        return Observed(data, valid, self.quantizer, self.noise, channel, self.limits)

    def estimated(self) -> Self:
        """The plan with the quantizer, the noise and the method's parameters all settled."""
        values, valid = draw_sample(self.source, self.tubes)
        channels, given = slice(0, self.source.stack.sizes["C"]), self.given
        quantizer = self.quantizer
        by_band = given.noise and any(isinstance(value, tuple) for value in vars(given.noise).values())
        if given.quantizer is None and self.method.uses_noise and not isinstance(given.noise, Poisson) and not by_band:
            quantizer = infer_quantizer(Observed(values, valid))
        size = max(map(abs, quantizer.span)) if quantizer else _typical_size(values if valid is None else values[valid])
        unit = 2.0 ** min(math.frexp(size)[1], 1023)
        method, quantizer, noise = (
            rescaled(self.method, 1 / unit),
            rescaled(quantizer, 1 / unit),
            rescaled(self.noise, 1 / unit),
        )
        plan = dataclasses.replace(self, unit=unit, method=method, quantizer=quantizer, noise=noise)
        if given.quantizer and len(self.grid) > 1 and isinstance(self.source.stack.source, np.ndarray):
            parallel_map(lambda index: plan.observe(self.grid.core(index)).shape, self.grid)
        if not method.uses_noise:
            return dataclasses.replace(plan, noise=None)

        sample, lead = _problems_first(plan._observed(values, valid, channels), self.tubes)
        whole = self.problem_shape(tuple(slice(0, cores[-1].stop) for cores in self.grid.cores))
        survey = Survey(sample, calibrate(sample, channels.stop), lead, whole, self.grid.overlaps)
        method, selection = method.fitted(survey)
        settled = {name: getattr(survey.sample, name) for name in ("quantizer", "noise", "limits")}
        return dataclasses.replace(plan, method=method, selection=tuple(selection), **settled)

    def estimates(self, measured: dict[str, float]) -> Settings:
        """In the data's units, whatever the data decided any part of. `measured` comes from the solution."""
        weighted = {
            name: value for name, value in measured.items() if getattr(self.method, name.replace("radius", "weight"))
        }
        open_fields = {name: value for name, value in weighted.items() if getattr(self.method, name) is None}
        method = replaced(self.method, open_fields)
        found = {
            "method": rescaled(method, self.unit),
            "axes": self.source.stack.axes,
            "quantizer": rescaled(self.quantizer, self.unit) or False,
            "noise": rescaled(self.noise, self.unit),
            "tile": self.grid.side,
        }
        return replaced(Settings(), {name: held for name, held in found.items() if held != getattr(self.given, name)})


def _typical_size(values: NDArray) -> float:
    """The size of the larger values, whatever a few wild ones are."""
    sizes = np.abs(values.ravel()[:: values.size // 20_000 | 1].astype(float))
    return float(
        np.quantile(sizes[sizes < FILL_VALUES] if sizes.min() < FILL_VALUES else sizes, 0.99)
        or np.abs(values.astype(float)).max()
        or 1
    )


def _problems_first(sample: Observed, tubes: str) -> tuple[Observed, int]:
    """The sample as (R, channels if they are independent problems, *tubes, Y, X), and that lead's length."""
    order = tubes if "C" in tubes else "C" + tubes
    assert sample.channel is not None

    def arranged(array: NDArray, before: str, after: str) -> NDArray:
        return np.ascontiguousarray(rearranged(array, f"{before}TZC{after}", f"{before}{order}{after}"))

    valid = None if sample.valid is None else arranged(sample.valid, "R", "YX")
    sample = dataclasses.replace(
        sample,
        tubes=order,
        data=arranged(sample.data, "R", "YX"),
        valid=valid,
        channel=arranged(sample.channel, "", ""),
    )
    return sample, len(order) - len(tubes)
