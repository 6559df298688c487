"""The passes of the patch priors: for each, one filter for each scale from the finest.

The first pass thresholds. The later ones use the covariance of the last estimate's patches, and differ in the
patches' shape, so that each mends what the last one left.
"""

from napari_qtrpca.auto.priors.base import Effort
from napari_qtrpca.denoise.groups import COVARIANCE, THRESHOLD
from napari_qtrpca.denoise.matching import Search
from napari_qtrpca.denoise.patches import Filter

Passes = dict[Effort, list[tuple[Filter, ...]]]

_LARGE = Search(side=8, span=1, border=0, rows=16, runs=2, frames=0)
_SMALL = Search(side=4, span=1, border=1, rows=12, runs=2, frames=0)
_FIRST = Filter(THRESHOLD, 6.8, _LARGE, group_size=16, stride=4, slack=0.05), *[Filter(THRESHOLD, 7.5, _SMALL)] * 2
_WIDE = Filter(COVARIANCE, 0.58, _LARGE, stride=5, slack=0.02)
_FINE = Filter(COVARIANCE, 0.65, _SMALL)
_COARSE = _FINE._replace(group_size=16)
IMAGE: Passes = {
    "trial": [],
    "fast": [_FIRST[:2], (_FINE,)],
    "balanced": [_FIRST, (_WIDE, *[_FINE] * 3), (_FINE, *[_COARSE] * 3)],
    "best": [
        (_FIRST[0]._replace(group_size=32, stride=3), *[_FIRST[1]] * 3),
        (_WIDE._replace(stride=3), *[_FINE] * 3),
        (_FINE._replace(stride=2), *[_FINE] * 3),
    ],
}


def _moving(rule: int, strength: float, span: int, rows: int, frames: int, slack: float = 0.005) -> Filter:
    """Groups that meet end to end in time."""
    search = Search(side=4, span=span, border=1, rows=rows, runs=1, frames=frames)
    return Filter(rule, strength, search, 16 if rule == THRESHOLD else 32, 3, span, slack=slack)


_FIRST_MOVING = (_moving(THRESHOLD, 6.3, span=4, rows=2, frames=8),) * 2
_LONG = _moving(COVARIANCE, 0.55, span=6, rows=4, frames=2)._replace(stride=4)
_SHORT = _moving(COVARIANCE, 0.8, span=2, rows=2, frames=12, slack=0.015)
_COARSE_MOVING = _moving(COVARIANCE, 0.6, span=5, rows=3, frames=4, slack=0.015)._replace(group_size=16, stride=4)
MOVIE: Passes = {
    "trial": [],
    "fast": [_FIRST_MOVING, (_SHORT,)],
    "balanced": [_FIRST_MOVING, (_LONG,), (_SHORT, _COARSE_MOVING)],
    "best": [
        (_moving(THRESHOLD, 6.3, span=4, rows=3, frames=8)._replace(frame_stride=2), _FIRST_MOVING[1]),
        (_moving(COVARIANCE, 0.55, span=6, rows=4, frames=6)._replace(frame_stride=2),),
        (_moving(COVARIANCE, 0.8, span=2, rows=3, frames=12, slack=0.015)._replace(frame_stride=1), _COARSE_MOVING),
    ],
}
