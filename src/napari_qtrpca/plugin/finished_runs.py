"""The finished runs behind a viewer's result layers, whether the widget or the console started them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from napari.layers import Image, Layer
from napari.utils.events import EventEmitter

from napari_qtrpca.plugin.subject import Subject

if TYPE_CHECKING:
    from napari_qtrpca.engine.recovery import Recovery


@dataclass(frozen=True, eq=False)
class FinishedRun:
    """`inputs` is the data that each of the subject's layers held."""

    subject: Subject
    recovery: Recovery
    inputs: tuple[object, ...]

    def is_of(self, subject: Subject, axes: str) -> bool:
        """Whether it was made on these layers, with these axes and the data that they hold now."""
        if subject != self.subject or axes != self.recovery.like.axes:
            return False
        return all(layer.data is data for layer, data in zip(subject.layers, self.inputs, strict=True))


run_finished = EventEmitter(type_name="run_finished")
"""Its event's `value` is the `FinishedRun`."""
# Not in the layers' metadata, which napari copies whole when it duplicates a layer.
_BEHIND: WeakKeyDictionary[Layer, tuple[FinishedRun, Image]] = WeakKeyDictionary()


def remember(run: FinishedRun, parts: Iterable[list[Image]]) -> None:
    """Keep a run for as long as any of its layers lives. Each part has a layer for each of the subject's."""
    for layers in parts:
        for layer, source in zip(layers, run.subject.layers, strict=True):
            _BEHIND.pop(layer, None)  # a reused layer moves to the end
            _BEHIND[layer] = run, source
    run_finished(value=run)


def behind(layer: Layer | None) -> tuple[FinishedRun, Image] | None:
    """The run that a result layer shows, and the input layer that it lies over."""
    return None if layer is None else _BEHIND.get(layer)


def runs_in(layers: Iterable[Layer]) -> list[FinishedRun]:
    """The runs that any of the layers show, the newest first."""
    present = set(layers)
    return [run for layer, (run, _) in _BEHIND.items() if layer in present][::-1]
