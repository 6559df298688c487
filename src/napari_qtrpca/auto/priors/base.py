"""What a prior is: pseudo-observations, their noise and a pilot go in, and an estimate and its error come out."""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.options import options

Effort = Literal["trial", "fast", "balanced", "best"]
"""A trial is only good enough to compare priors."""


class PseudoObservations(NamedTuple):
    """The data as a clean tile plus Gaussian noise. Each plane is multiplied by its `scale`.

    Attributes
    ----------
    values, pilot : ndarray, (planes, Y, X)
        The noisy planes, which the prior may overwrite, and the last estimate of them.
    variance : ndarray, (Y, X)
        Of the noise in each scaled plane.
    scale : ndarray, (planes, 1)
    sizes : dict
        The length of each axis that the planes run through, by its letter.
    present : ndarray of bool, (Y, X), or None
        The pixels that hold any data, if not all do.
    """

    values: NDArray
    pilot: NDArray
    variance: NDArray
    scale: NDArray
    sizes: dict[str, int]
    present: NDArray | None


class Estimate(NamedTuple):
    """A prior's answer.

    Attributes
    ----------
    mean : ndarray, (planes, Y, X)
        No longer scaled.
    leverage : float
        The mean derivative of an entry's estimate by its own pseudo-observation. Times the noise's variance,
        it is the variance of the error (Tweedie's formula).
    may_stop : bool
        Whether a small change means that the prior has no more to give.
    singular_values : ndarray
        In units of the largest that noise alone would give. `rank` of them were kept.
    workspace : object
        Whatever lets the same prior start its next pass warm.
    """

    mean: NDArray
    leverage: float
    may_stop: bool = True
    singular_values: NDArray = np.zeros(0)
    rank: int = 0
    workspace: object = None


@options
class Prior:
    """The options of one pass of a denoiser."""

    needs_white_noise: ClassVar[bool] = False
    """Whether the noise must have one variance, and be independent of the last estimate's error."""

    def denoise(self, seen: PseudoObservations, workspace: object) -> Estimate:
        raise NotImplementedError
