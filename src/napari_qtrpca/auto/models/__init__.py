"""Observation models of the default method: likelihoods with the outliers integrated out."""

from napari_qtrpca.auto.faults.kinds import EVERY_FAULT, Wanted
from napari_qtrpca.auto.models.base import Belief, Model
from napari_qtrpca.auto.models.levels import LevelModel
from napari_qtrpca.auto.models.values import ValueModel
from napari_qtrpca.observation.observed import Observed

__all__ = ["Belief", "Model", "model_of"]


def model_of(observed: Observed, wanted: Wanted = EVERY_FAULT) -> Model:
    if not observed.quantizer:
        return ValueModel.of(observed, wanted)
    model = LevelModel.of(observed, wanted)
    return ValueModel.of(fine, wanted, model.bounds) if (fine := model.as_values()) else model
