"""Priors of the default method. Each turns any observation model into a series of better beliefs."""

from napari_qtrpca.auto.priors.base import Pass, Prior
from napari_qtrpca.auto.priors.image import image_passes
from napari_qtrpca.auto.priors.tubal import tubal_passes

__all__ = ["PRIORS", "Pass", "Prior"]

PRIORS: dict[str, Prior] = {"patches": image_passes, "tubal": tubal_passes}
