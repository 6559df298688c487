"""What a method may ask of a calibrated sample when it chooses its parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.auto.loop import Pass
from napari_qtrpca.auto.models import model_of
from napari_qtrpca.estimate.calibration import Calibration
from napari_qtrpca.estimate.priors import best_prior, compare_priors, quick_fit
from napari_qtrpca.observation.observed import Observed


def robust_start(observed: Observed) -> NDArray | None:
    """Unquantized data less its plain faults, which capped slopes would take many steps to shed."""
    if observed.quantizer or not observed.known_planes.any():
        return None
    model, guess = model_of(observed).screened()
    return (guess + np.float32(model.origin)).reshape(observed.shape)


@dataclass(frozen=True)
class Survey:
    """Each answer is worked out when it is first asked for.

    Attributes
    ----------
    calibration : Calibration
    lead : int
        The number of the sample's first axes that are independent problems.
    shape : tuple of int
        The shape (*tubes, Y, X) of one whole problem.
    tiled : bool
        Whether that problem is solved in tiles.
    """

    uncalibrated: Observed
    calibration: Calibration
    lead: int
    shape: tuple[int, ...]
    tiled: bool

    @cached_property
    def sample(self) -> Observed:
        """Rows and columns spread over the stack."""
        return self.calibration.applied_to(self.uncalibrated)

    @cached_property
    def leads(self) -> dict[str, float]:
        return dict(self.calibration.leads) or compare_priors(self.sample)

    @property
    def prior(self) -> str:
        return best_prior(self.sample, self.leads)

    @cached_property
    def _fit(self) -> Pass:
        return quick_fit(self.sample, self.prior)

    @property
    def outlier_rate(self) -> float:
        return self._fit.model.outlier_rate

    def problem(self) -> tuple[Observed, NDArray]:
        """One problem of the sample, and a quick estimate of its low-rank part."""
        middle = tuple(size // 2 for size in self.sample.shape[: self.lead])
        estimate = self._fit.belief.mean.reshape(self.sample.shape) + np.float32(self._fit.model.origin)
        return self.sample.part(middle), estimate[middle]
