"""A run whose layers sharpen in the viewer while it works."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import platformdirs
from napari.layers import Image
from napari.utils.notifications import show_error

from napari_qtrpca.errors import InputError
from napari_qtrpca.plugin.job import Job
from napari_qtrpca.plugin.result_layers import ResultLayers
from napari_qtrpca.plugin.subject import Subject, unwrapped
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.solvers.base import Method, Stop

if TYPE_CHECKING:
    from napari_qtrpca.engine.recovery import Recovery


class LiveRun(Job):
    """The handle of a run in the viewer: `done`, `cancel()`, `wait()`, and in the end `result` or `error`.

    With `window`, the ranges to look at by axis letter, it is a preview with the whole stack's settings.

    Attributes
    ----------
    recovery : Recovery or None
        The latest state.
    folder : Path or None
        Where the results are, if they are on disk.
    full_seconds : float or None
        For a finished preview, about how long the whole stack would take.
    """

    def __init__(
        self,
        viewer: Any,
        subject: Subject,
        settings: Settings,
        mask: Any = None,
        window: dict[str, slice] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(lambda _: self._solve())
        self.viewer, self.subject, self.settings, self.options, self.window = (
            viewer,
            subject,
            settings,
            options,
            window,
        )
        self.stack, self.mask = subject.stack.named(settings.axes), subject.mask_from(mask)
        if subject.joined and not self.stack.axes.startswith("C"):
            raise InputError("Joined layers are the first axis, so axes must begin with C.")
        self.recovery: Recovery | None = None
        self.folder: Path | None = None
        self.full_seconds: float | None = None
        self.corner: dict[str, int] = {}
        self._pictures = self._shown = 0
        self.layers = ResultLayers(viewer, subject, preview=window is not None)
        viewer.layers.events.removed.connect(self._layer_removed)

    def _solve(self) -> Recovery:
        # The engine's imports take a second, which the window must not wait for.
        from napari_qtrpca import api
        from napari_qtrpca.engine import preview, run, stores

        plan = whole = api.plan_for(self.stack, self.settings, self.mask)
        out, overwrite = self.options.pop("out", None), self.options.pop("overwrite", False)
        if self.window is not None:
            plan, self.corner = preview.cropped(api.estimate(plan, self.cancelled), self.window)
        elif out or not stores.fits_in_memory(plan):
            self.folder = Path(out or platformdirs.user_cache_path("napari-qtrpca") / run.fingerprint(plan))
        updates = api.start(
            plan, self.folder, overwrite, live=self.window is None, cancel=self.cancelled, **self.options
        )
        started = time.perf_counter()
        with closing(updates):
            for recovery, region in updates:
                self.recovery, self._pictures = recovery, self._pictures + (region is not None)
        if self.window is not None:
            self.full_seconds = (
                (time.perf_counter() - started) * math.prod(whole.source.result_shape) / recovery.low_rank.size
            )
            recovery.report = recovery.report.model_copy(update={"given": self.settings, "estimated": plan.given})
        return recovery

    def _layer_removed(self, event: Any) -> None:
        if any(event.value is layer for layer in (*self.subject.layers, *self.layers)):
            self.cancel()

    def show_news(self) -> None:
        if (
            self.recovery
            and not (self.cancelled.is_set() or self.error)
            and (self.done or self._shown < self._pictures)
        ):
            self._shown = self._pictures
            self.layers.show(self.recovery, self.corner)
        if self.done:
            self.viewer.layers.events.removed.disconnect(self._layer_removed)
            if self.recovery and not self.result:
                self.layers.mark_unfinished(self.recovery.report.model_copy(update={"stop": Stop.CANCELLED}))


def _viewer_of(layer: Image) -> Any:
    for viewer in napari.current_viewer(), *getattr(napari.Viewer, "_instances", ()):
        if viewer is not None and layer in viewer.layers:
            return viewer
    raise InputError(f"The layer {layer.name!r} is in no viewer. Add it to one, or call recover.")


def recover_layer(layer: Image | Sequence[Image], method: Method | None = None, **options: Any) -> LiveRun:
    """Start the widget's live run from the console, and return at once.

    Parameters
    ----------
    layer : Image or list of Image
        Several layers are the channels of one stack.
    method : Method, optional
    **options
        Those of `recover`. `mask` may also be a Labels or Shapes layer.
    """
    layers = tuple(map(unwrapped, layer if isinstance(layer, list | tuple) else [layer]))
    if not layers or not all(isinstance(each, Image) for each in layers):
        raise InputError("recover_layer takes an image layer, or a list of them.")
    options.pop("progress", None)
    settings = Settings(
        method,
        **{name: options.pop(name) for name in ("axes", "quantizer", "noise", "tile") if name in options},
    )
    run = LiveRun(_viewer_of(layers[0]), Subject(layers), settings, **options)
    run.ended.connect(lambda: run.error and show_error(str(run.error)))
    run.start()
    return run
