"""The Simulate widget."""

import napari
import numpy as np
from magicgui.widgets import ComboBox, FloatSpinBox, PushButton, SpinBox
from napari.layers import Image
from numpy.typing import NDArray
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_qtrpca.errors import InputError
from napari_qtrpca.inputs import as_stack
from napari_qtrpca.inputs.layers import LAYER_STACK, suggested_axes
from napari_qtrpca.observation import NOISES, Quantizer
from napari_qtrpca.plugin.job import Job
from napari_qtrpca.plugin.pickers import LayerPicker
from napari_qtrpca.plugin.reader import LAYER_TRUTH
from napari_qtrpca.plugin.status import Status
from napari_qtrpca.plugin.subject import Subject, unwrapped

MOST_ENTRIES = 1 << 28


def _degraded(truth: NDArray, levels: int, noise: str, scale: float, rate: float, repeats: int, seed: int) -> NDArray:
    """Levels come back as their middle values, so that the layer keeps the truth's units."""
    from napari_qtrpca.simulate import degrade

    low = float(truth.min())
    span = float(np.ptp(truth))
    if levels == 1 or not span > 0:
        raise InputError("A simulation needs a finite layer that is not constant, and 0 or at least 2 levels.")
    quantizer = Quantizer.uniform(levels, (low, low + span)) if levels else None
    quantizer = quantizer and Quantizer(quantizer.boundaries, quantizer.span, quantizer.centres)
    law = NOISES[noise].across(low, span, scale) if scale else None
    made = degrade(truth, quantizer, law, outlier_rate=rate, outlier_size=span, repeats=repeats, seed=seed)
    return made.data.astype(np.float32)


class SimulateWidget(QWidget):
    """Quantize, dither and corrupt a layer. The copy remembers its truth, so Recover can score itself."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = unwrapped(napari_viewer)
        self.status = Status()
        self.layer = LayerPicker(self.viewer, lambda layer: isinstance(layer, Image), "The clean stack.")
        self.boxes = {
            "levels": SpinBox(
                value=6,
                min=0,
                max=256,
                tooltip="Equal steps across the layer's range. 0 leaves it unquantized.",
            ),
            "noise": ComboBox(choices=list(NOISES), value="Logistic"),
            "noise scale": FloatSpinBox(
                value=0.05,
                min=0,
                max=2,
                step=0.005,
                tooltip="As a share of the range. For photons, at the brightest value.",
            ),
            "outlier rate": FloatSpinBox(
                value=0.15, min=0, max=1, step=0.01, tooltip="The share of entries that get an outlier."
            ),
            "repeats": SpinBox(value=1, min=1, max=1000, tooltip="Copies with the same outliers and fresh noise."),
            "seed": SpinBox(value=0, min=0, max=1_000_000),
        }
        self.button = PushButton(text="Simulate")
        self.button.clicked.connect(self.simulate)
        rows = QFormLayout(self)
        for label, box in {"layer": self.layer, **self.boxes}.items():
            rows.addRow(label, box.native)
        rows.addRow(self.button.native)
        rows.addRow(self.status)
        self.status.say("")

    def simulate(self) -> None:
        source = self.layer.value
        values = [box.value for box in self.boxes.values()]
        stack = source and as_stack(source)
        repeats = self.boxes["repeats"].value
        if (
            not stack
            or np.prod(stack.shape, dtype=float) * repeats > MOST_ENTRIES
            or "R" in (axes := suggested_axes(stack))
        ):
            self.status.fail(InputError("Choose a layer without repeats, of at most 268 million entries with them."))
            return

        def work(_: Job) -> tuple[NDArray, NDArray]:
            truth = np.asarray(stack.data, np.float32)
            return truth, _degraded(truth, *values)

        def show() -> None:
            self.button.enabled = True
            if job.error:
                self.status.fail(job.error)
            elif job.result and source in self.viewer.layers:
                truth, data = job.result
                like = stack.but(source=data, axes="R" * (repeats > 1) + axes, files=(), nodata=None)
                options = Subject((source,)).geometry(axes, {})
                if repeats > 1:
                    firsts = {"scale": 1, "translate": 0, "units": "pixel", "axis_labels": "R"}
                    options = {key: [first, *options[key]] for key, first in firsts.items()}
                options |= {key: getattr(source, key) for key in ("rgb", "colormap", "contrast_limits")}
                self.viewer.add_image(
                    data,
                    name=f"{source.name} simulated",
                    metadata={LAYER_TRUTH: truth, LAYER_STACK: like},
                    **options,
                )
                self.status.say("Recover the new layer to see its PSNR and SSIM.")

        job = self.job = Job(work)
        job.ended.connect(show)
        self.button.enabled = False
        self.status.follow(job, "Simulating…")
        job.start()
