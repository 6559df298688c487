"""What descent needs of the function that it minimizes."""

from typing import Protocol, Self

from numpy.typing import NDArray


class Loss(Protocol):
    """A convex sum of one cost for each entry. Arrays are float32, contiguous and of one shape.

    Attributes
    ----------
    start : ndarray
        A point near the unconstrained minimum.
    curvature : float
        The largest second derivative at any entry.
    deviation : float
        ``curvature ** -0.5``: the scale on which the slopes change.
    """

    start: NDArray
    curvature: float
    deviation: float

    def costs(self, x: NDArray) -> NDArray:
        """The cost of each entry."""

    def slopes(self, x: NDArray, out: NDArray | None = None) -> NDArray:
        """The gradient."""

    def shifts(self, x: NDArray, cap: float) -> NDArray:
        """The minimizer c of ``loss(x + c) + cap * sum(abs(c))``."""

    def at(self, picks: NDArray) -> Self:
        """The loss of the entries with these flat indices."""
