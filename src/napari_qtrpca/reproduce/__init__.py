"""The experiments of both papers, with `Auto` as one more method."""

from napari_qtrpca.reproduce import lu2016, wang2023
from napari_qtrpca.reproduce.experiment import Experiment

EXPERIMENTS: dict[str, Experiment] = {each.name: each for each in (*wang2023.EXPERIMENTS, *lu2016.EXPERIMENTS)}
