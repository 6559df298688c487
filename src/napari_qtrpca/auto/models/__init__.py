"""Observation models of the default method: likelihoods with the outliers integrated out."""

from napari_qtrpca.auto.models.base import Belief, Model
from napari_qtrpca.auto.models.quantized import LevelModel
from napari_qtrpca.auto.models.unquantized import ValueModel
from napari_qtrpca.observation.observed import Observed

__all__ = ["Belief", "Model", "model_of"]


def model_of(observed: Observed) -> Model:
    if not observed.quantizer:
        return ValueModel(observed)
    model = LevelModel(observed)
    return ValueModel(fine, model.bounds) if (fine := model.as_values()) else model
