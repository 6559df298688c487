"""The kinds of fault, and which of them a user wants removed."""

from typing import Literal, NamedTuple, get_args

FaultKind = Literal["spikes", "hot-pixels", "stripes", "dead-lines", "stuck-values"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
WIDEST_SPIKE = 12


class Wanted(NamedTuple):
    """What may be called a fault.

    Attributes
    ----------
    protected : tuple of int
        Channels in which nothing is.
    widest_spike : int
        In planes.
    """

    kinds: tuple[FaultKind, ...] = FAULT_KINDS
    protected: tuple[int, ...] = ()
    widest_spike: int = WIDEST_SPIKE
    only_positive: bool = False


EVERY_FAULT = Wanted()
