"""The input as the results are compared with it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca.engine.conversion import as_levels
from napari_qtrpca.engine.source import RESULT_AXES, Block, Source, region_of
from napari_qtrpca.observation import Quantizer
from napari_qtrpca.settings.report import Report
from napari_qtrpca.stack import rearranged


def decoder_of(report: Report) -> Quantizer | None:
    """The quantizer that takes the input to the results' units, or `None` if it is in them already.

    It is in them unless a quantizer was given whose codes are mere labels, and not values within their own levels.
    """
    given = report.given.quantizer
    if not given:
        return None
    if given.codes and np.array_equal(np.searchsorted(given.boundaries, given.codes), range(given.levels)):
        return None
    return report.estimated.quantizer or given


@dataclass(frozen=True)
class AveragedInput:
    """An array with the results' axes and type: the input averaged over R, and NaN where it is not valid.

    With a `decoder`, each code stands for the centre of its level.
    """

    source: Source
    decoder: Quantizer | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.result_shape

    @property
    def dtype(self) -> np.dtype:
        return self.source.result_dtype

    def __getitem__(self, ranges: tuple[slice, ...]) -> NDArray:
        axes = self.source.result_axes
        with self.source.unchanged():
            block = self.source.read(region_of(ranges, axes))
        if self.decoder:
            block = Block(np.array(self.decoder.centres)[as_levels(block, self.decoder)], block.valid)
        lone_and_whole = len(block.values) == 1 and block.valid is None
        mean = block.values[0] if lone_and_whole else block.mean()
        return rearranged(mean.astype(self.dtype), RESULT_AXES, axes)
