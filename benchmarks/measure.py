"""Clocks, memory and test scenes."""

import time
import tracemalloc

import numpy as np
from scipy.ndimage import zoom

import napari_qtrpca as q

SIX, DITHER = q.Quantizer.uniform(6, (0, 1)), q.Logistic(0.05)


def timed(action, repeats=1):
    """The action's result and its best time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return result, min(times)


def peak_bytes(action):
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def scene(shape, path=None):
    """A real scene in [0, 1]: a file's own, or else the sample, mirrored out to `shape`."""
    cube = np.asarray(q.read(path or q.samples.path_of("indian_pines_truth")).data, np.float32)
    if path:
        return (cube - cube.min()) / np.ptp(cube)
    cube = zoom(cube, (np.prod(shape[:-2]) / len(cube), 1, 1), order=1)[:, : shape[-2], : shape[-1]]
    margins = [(0, want - have) for want, have in zip((len(cube), *shape[-2:]), cube.shape, strict=True)]
    return np.pad(cube, margins, mode="symmetric").reshape(shape)


def quantized(truth, repeats=1):
    return q.simulate.degrade(truth, SIX, DITHER, outlier_rate=0.15, repeats=repeats)


def instruments(truth):
    """By name: the data, its truth, and the options that a user would give."""
    rng, (bands, _, width) = np.random.default_rng(0), truth.shape
    yield "6 levels, 15% outliers", quantized(truth).data, truth, {"quantizer": SIX, "noise": DITHER}

    scan = truth + rng.normal(size=truth.shape) * rng.uniform(0.01, 0.08, (bands, 1, 1))
    scan += rng.uniform(-0.15, 0.15, (bands, 1, width)) * (rng.random((bands, 1, width)) < 0.06)
    scan = np.where(rng.random(truth.shape) < 0.05, rng.choice([-0.2, 1.2], truth.shape), scan.clip(-0.2, 1.2))
    yield "push-broom scan", scan.astype(np.float32), truth, {}

    camera = q.simulate.add_noise(40 * truth, q.Poisson(4, 0, 3)) + np.abs(
        q.simulate.outliers(truth.shape, 0.002, 3000)
    )
    yield "dim camera", (camera / 40).astype(np.float32), truth, {}

    frames = rng.poisson(2 * truth, (8, *truth.shape)) > 0
    yield "one-bit photons", frames, 2 * truth, {"quantizer": q.Quantizer([0.5], (0, 2)), "noise": q.Poisson(1, 0, 0)}
    yield "nearly clean", (truth + rng.normal(0, 0.005, truth.shape)).astype(np.float32), truth, {}
