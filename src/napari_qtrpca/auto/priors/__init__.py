"""The priors of the default method, by name. Each name gives the passes to run."""

from collections.abc import Callable, Sequence

from napari_qtrpca.auto.priors import patches, tubal
from napari_qtrpca.auto.priors.base import Effort, Prior

PRIORS: dict[str, Callable[[Effort, bool], Sequence[Prior]]] = {"patches": patches.schedule, "tubal": tubal.schedule}
"""Each takes the effort, and whether the pseudo-observations will hardly change from pass to pass."""
