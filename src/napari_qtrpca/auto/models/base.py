"""What a prior needs from an observation model."""

from typing import NamedTuple, Protocol

from numpy.typing import NDArray

from napari_qtrpca.observation.observed import Observed


class Belief(NamedTuple):
    """An estimate of the clean tile, float32 (planes, Y, X), and the variance of its error."""

    mean: NDArray
    doubt: float


class Model(Protocol):
    """Turns a belief into Gaussian pseudo-observations, ``mean + score / information``.

    Attributes
    ----------
    bounds : (float, float)
        The range of clean values.
    linear : bool
        Whether the score is linear in the estimate, so that a first guess needs few passes.
    outlier_rate : float
        The share of corrupted entries, as learned so far.
    origin : float
        What to add to a belief to get the tile's own units.
    """

    bounds: tuple[float, float]
    linear: bool
    observed: Observed
    origin: float

    @property
    def outlier_rate(self) -> float: ...

    def first_guess(self) -> NDArray:
        """Each entry's value from the data alone, finite everywhere."""

    def rough(self) -> Belief:
        """A cheap belief to start an image from."""

    def learn(self, belief: Belief) -> None:
        """Update the law of the outliers. What turns out to be one may be taken out of the belief, in place."""

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        """New arrays: the log-likelihood's slope, which is 0 in gaps, and a valid entry's Fisher information."""

    def merit(self, belief: Belief) -> NDArray:
        """A log-likelihood at each entry, with outliers allowed for, by which beliefs are compared."""

    def split(self, belief: Belief) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The clean part in the tile's own units, the sparse part, the chance of an outlier, and the misfit."""

    def describe(self) -> str:
        """What kinds of outliers were found, in a user's words."""
