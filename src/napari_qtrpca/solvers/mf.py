"""MF-QRPCA: matrix factorization on each band."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from napari_qtrpca import estimate, runtime
from napari_qtrpca.options import options
from napari_qtrpca.solvers.base import Step
from napari_qtrpca.solvers.lockstep import band_by_band
from napari_qtrpca.solvers.tf import TFQRPCA

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from napari_qtrpca.observation.observed import Observed


@options
class MFQRPCA(TFQRPCA):
    """Quantized robust PCA by matrix factorization (Gao et al. 2018) on each band: `TFQRPCA` at depth 1."""

    def _spectra(self, noisy: NDArray) -> NDArray:
        planes = noisy.reshape(-1, 1, *noisy.shape[-2:])
        return np.concatenate(runtime.threads.parallel_map(estimate.selection.leading_values, planes))

    def steps(self, observed: Observed, start: NDArray | None = None) -> Iterator[Step]:
        return band_by_band(self, observed, start, super().steps)
