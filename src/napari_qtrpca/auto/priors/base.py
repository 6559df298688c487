"""What a prior is."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from numpy.typing import NDArray

from napari_qtrpca.auto.models import Belief, Model

Effort = Literal["trial", "fast", "balanced", "best"]


class Pass(NamedTuple):
    """The state after one pass.

    Attributes
    ----------
    change : float
        The root mean square of the last move, in standard deviations of the noise.
    may_stop : bool
        Whether a small `change` means that the prior has no more to give.
    singular_values : ndarray
        In units of the largest that noise alone would give. `rank` of them were kept.
    """

    belief: Belief
    change: float
    progress: float
    may_stop: bool
    singular_values: NDArray
    rank: int


Prior = Callable[[Model, tuple[int, ...], Effort], Iterator[Pass]]
"""Takes a model, the tile's shape (*tubes, Y, X) and an effort; a trial is only good enough to compare."""
