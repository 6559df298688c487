"""Q-RPCA (BCD): the convex matrix problem on each band."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from napari_qtrpca.options import options
from napari_qtrpca.solvers.base import Step
from napari_qtrpca.solvers.lockstep import band_by_band
from napari_qtrpca.solvers.tnn import TNNQRPCA

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.estimate.survey import Survey
    from napari_qtrpca.observation.observed import Observed


@options
class QRPCABCD(TNNQRPCA):
    """The problem of Lan et al. (2014), Eq. (6) of Wang et al. (2023), on each band: `TNNQRPCA` at depth 1.

    The radii hold for each band by itself.
    """

    def _share(self, survey: Survey) -> float:
        return math.prod(survey.sample.shape[-2:]) / math.prod(survey.shape[-2:])

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        return band_by_band(self, observed, start, super().steps)
