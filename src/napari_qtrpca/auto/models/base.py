"""What the loop needs from an observation model."""

from typing import NamedTuple, Protocol, Self

from numpy.typing import NDArray

from napari_qtrpca.observation.observed import Observed


class Belief(NamedTuple):
    """An estimate of the clean tile, float32 (planes, Y, X), and the variance of its error."""

    mean: NDArray
    variance: float = 0.0


class Decomposition(NamedTuple):
    """A tile's parts, as (planes, Y, X) in the tile's own units. `misfit` is noise if the fit is good."""

    low_rank: NDArray
    sparse: NDArray
    outlier_probability: NDArray
    misfit: NDArray


class Model(Protocol):
    """A likelihood with the outliers integrated out. It never changes: learning gives a new one."""

    @property
    def observed(self) -> Observed: ...

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of clean values."""

    @property
    def linear(self) -> bool:
        """Whether the score is linear in the estimate, so that a first guess needs few passes."""

    @property
    def origin(self) -> float:
        """What to add to a belief to get the tile's own units."""

    @property
    def outlier_rate(self) -> float:
        """The share of corrupted entries, as learned so far."""

    def screened(self) -> tuple[Self, NDArray]:
        """The model with the faults that show without an estimate, and each entry's value without them."""

    def smoothed(self, guess: NDArray) -> tuple[Self, Belief]:
        """A cheap belief to start an image from, and the model that goes with it."""

    def learned(self, belief: Belief, number: int) -> tuple[Self, Belief]:
        """The model with its outliers' law fitted to the belief of this pass, and that belief less any fault."""

    def score(self, belief: Belief) -> tuple[NDArray, NDArray]:
        """New arrays: the log-likelihood's slope, which is 0 in gaps, and a valid entry's Fisher information."""

    def log_likelihood(self, belief: Belief) -> NDArray:
        """At each entry, with outliers allowed for. Beliefs are compared by it."""

    def decomposition(self, belief: Belief) -> Decomposition: ...

    def describe(self) -> str:
        """What kinds of outliers were found, in a user's words."""
