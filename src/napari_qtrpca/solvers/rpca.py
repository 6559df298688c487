"""RPCA: matrix robust PCA on each band."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from napari_qtrpca.options import options
from napari_qtrpca.solvers.base import Step
from napari_qtrpca.solvers.lockstep import band_by_band
from napari_qtrpca.solvers.trpca import TRPCA

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.observation.observed import Observed


@options
class RPCA(TRPCA):
    """Robust PCA (Candes et al. 2011) on each band by itself: `TRPCA` at depth 1."""

    def _default_weight(self, shape: tuple[int, ...]) -> float:
        return super()._default_weight(shape[-2:])

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        return band_by_band(self, observed, start, super().steps)
