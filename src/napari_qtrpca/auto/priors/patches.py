"""The image prior: few spectral components, each an image whose patches resemble their neighbours."""

from napari_qtrpca.auto.priors.base import Effort, Estimate, Prior, PseudoObservations
from napari_qtrpca.denoise import multiscale
from napari_qtrpca.denoise.groups import COVARIANCE, THRESHOLD, WIENER
from napari_qtrpca.denoise.patches import Filter
from napari_qtrpca.denoise.spectra import Spectra
from napari_qtrpca.options import option, options
from napari_qtrpca.tensor.subspace import product

FILTERS: dict[Effort, tuple[Filter, ...]] = {
    "trial": (),
    "fast": (Filter(THRESHOLD, 9, 32, 4, 0), Filter(COVARIANCE, 0.45, 32, 4, 0)),
    "balanced": (
        Filter(THRESHOLD, 9, 64),
        Filter(WIENER, 0.6),
        Filter(COVARIANCE, 0.4, 64),
        Filter(COVARIANCE, 0.6),
    ),
    "best": (
        Filter(THRESHOLD, 9, 64, 2, 2),
        Filter(THRESHOLD, 9, 64, 2),
        Filter(WIENER, 0.7, 32, 2),
        Filter(COVARIANCE, 0.5, 32, 2),
    ),
}
WARM_PASSES, STEADY_WARM_PASSES = 5, 3
LEVERAGE_OF_FEW_BANDS = 0.035


@options
class Patches(Prior):
    """Spectral components, each filtered on a Laplacian pyramid."""

    groups: Filter | None = option("How groups of patches are filtered. A warm-up pass has none.", default=None)

    def denoise(self, seen: PseudoObservations, workspace: object) -> Estimate:
        bands, height, width = seen.values.shape
        spectra = workspace if isinstance(workspace, Spectra) else Spectra(seen.present)
        noisy = seen.values.reshape(bands, -1)
        precision = 1 / seen.variance.ravel()
        centre = (noisy @ (precision / precision.sum()))[:, None]
        noisy -= centre
        spectra.fit(seen.values, seen.variance)
        basis = spectra.basis
        components = product(basis.T, noisy).reshape(-1, height, width)
        pilot = product(basis.T, seen.pilot.reshape(bands, -1)) - basis.T @ centre if self.groups else components
        components = multiscale.denoise(components, pilot.reshape(components.shape), seen.variance, self.groups, bands)
        product(basis / seen.scale, components.reshape(len(components), -1), noisy)
        noisy += centre / seen.scale
        leverage = LEVERAGE_OF_FEW_BANDS * min(1, 3 / bands)
        return Estimate(seen.values, leverage, bool(self.groups), spectra.values, spectra.rank, spectra)


def schedule(effort: Effort, steady: bool) -> list[Patches]:
    filters = list(FILTERS[effort])
    if steady and effort == "balanced":
        del filters[-2]  # one pass fewer does as well
    return [Patches()] * (STEADY_WARM_PASSES if steady else WARM_PASSES) + [Patches(each) for each in filters]
