"""Random ordinary problems with a known truth, and how the default method and its error bars do on them."""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

import napari_qtrpca as q
from measure import header, row

TRIALS = 3


def _window(name, side, rng):
    stack = q.read(q.samples.path_of(name))
    planes = np.moveaxis(np.asarray(stack.data, float), stack.axes.index("C"), 0)
    top, left = rng.integers(0, np.subtract(planes.shape[1:], side) + 1)
    return planes[:, top : top + side, left : left + side]


def _airborne(rng):
    """The sample has noise of its own, which its leading components lack."""
    cube = _window("indian_pines_truth", 56, rng)
    left, values, right = np.linalg.svd(cube.reshape(len(cube), -1), full_matrices=False)
    return (left[:, :8] * values[:8] @ right[:8]).reshape(cube.shape)


def _cells(shape, rng):
    """Bodies with soft edges, and puncta."""
    field = gaussian_filter(rng.normal(size=shape), rng.uniform(3, 6))
    puncta = gaussian_filter(1.0 * (rng.random(shape) < 0.004), rng.uniform(1, 1.6))
    return gaussian_filter(0.5 * (field > field.std() / 2), 1) + puncta / puncta.max()


def _drifting(rng):
    scene = _cells((100, 100), rng)
    corners = np.rint(18 + np.cumsum(rng.normal(0, 1, (24, 2)), axis=0)).clip(0, 36).astype(int)
    return np.stack([scene[top : top + 64, left : left + 64] for top, left in corners])


def _table(rng):
    lines = rng.random((4, 8, 1)) * np.exp(-np.abs(np.arange(400) - rng.uniform(0, 400, (4, 8, 1))) / 5)
    return rng.dirichlet(np.ones(4), 300) @ lines.sum(axis=1)


SCENES = {
    "Hyperspectral": lambda rng: (_airborne(rng), "CYX"),
    "Grey photograph": lambda rng: (_window("photograph", 160, rng).mean(axis=0), "YX"),
    "Three stains": lambda rng: (np.stack([_cells((112, 112), rng) for _ in range(3)]), "CYX"),
    "Drifting movie": lambda rng: (_drifting(rng), "TYX"),
    "Volume": lambda rng: (_cells((24, 64, 64), rng), "ZYX"),
    "Table of spectra": lambda rng: (_table(rng), "XC"),
}


def _steady(scene, contrast, rng):
    return scene + rng.normal(0, 1 / contrast, scene.shape), scene


def _camera(scene, contrast, rng):
    light = contrast**2 * (scene + 0.05)
    return np.rint(200 + 3 * rng.poisson(light) + rng.normal(0, 4, scene.shape)), 200 + 3 * light


def _interpolated(scene, contrast, rng):
    return tuple(uniform_filter(each, 2, axes=(-2, -1)) for each in _steady(scene, contrast / 2, rng))


def _eight_levels(scene, contrast, rng):
    return np.rint(1 + 5 * scene + rng.normal(0, 0.4 + 2 / contrast, scene.shape)).clip(0, 7), 1 + 5 * scene


def problems(make_scene):
    """The data, its truth and its axes, for each detector and trial. The contrast is 3 to 30 times the noise."""
    for number, (detector, _) in enumerate(product((_steady, _camera, _interpolated, _eight_levels), range(TRIALS))):
        rng = np.random.default_rng(number)
        scene, axes = make_scene(rng)
        if not (detector is _interpolated and axes == "XC"):
            yield *detector((scene - scene.min()) / np.ptp(scene), 3 * 10 ** rng.random(), rng), axes


def decibels(estimate, truth):
    return 10 * np.log10(np.ptp(truth) ** 2 / np.mean((estimate - truth) ** 2))


def tuned_blur(data, truth):
    """The dB of the Gaussian blur that is best against the truth. The first axis has a width of its own."""
    widths = product((0, 0.5, 0.8, 1.3, 2, 3.5), repeat=2)
    return max(decibels(gaussian_filter(data, (first, *[rest] * (data.ndim - 1))), truth) for first, rest in widths)


def blur(_):
    header("Scene", "Problems", "dB above the input", "dB above a tuned blur")
    for name, make_scene in SCENES.items():
        leads = []
        for data, truth, axes in problems(make_scene):
            ours = decibels(q.recover(data, axes=axes).low_rank, truth)
            leads.append((ours - decibels(data, truth), ours - tuned_blur(data, truth)))
        row(name, len(leads), *(f"{np.median(each):.1f} (worst {min(each):.1f})" for each in np.transpose(leads)))


def calibration(_):
    header("Scene", "Stated over true error, dB", "Truth inside the 95% bars", "Runs with a warning")
    for name, make_scene in SCENES.items():
        ratios, inside, warned = [], [], []
        for data, truth, axes in problems(make_scene):
            result = q.recover(data, axes=axes)
            miss = np.abs(result.low_rank - truth)
            ratios.append(10 * np.log10(np.mean(result.uncertainty**2) / np.mean(miss**2)))
            inside.append(100 * np.mean(miss <= 1.96 * result.uncertainty))
            warned.append(bool(result.report.warnings))
        row(
            name,
            "{:+.1f} ({:+.1f} to {:+.1f})".format(*np.quantile(ratios, [0.5, 0, 1])),
            "{:.0f}% ({:.0f} to {:.0f})".format(*np.quantile(inside, [0.5, 0, 1])),
            f"{sum(warned)} of {len(warned)}",
        )
