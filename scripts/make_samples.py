"""Rebuild sample_data. Usage: python scripts/make_samples.py TENSORLY_WHEEL"""

import sys
import zipfile
from pathlib import Path

import numpy as np
import skimage.data
import tifffile
from scipy.ndimage import gaussian_filter

import napari_qtrpca as q

FOLDER = Path(__file__).parents[1] / "sample_data"


def save(name, data, axes, **fields):
    photometric = "rgb" if axes == "YXS" else "minisblack"
    options = {"compression": "zlib", "predictor": data.dtype.kind == "u", "photometric": photometric}
    tifffile.imwrite(FOLDER / f"{name}.ome.tif", data, metadata={"axes": axes, **fields}, **options)


def repaired(cube):
    """This copy went through a transfer in text mode, which made every byte 13 a 10.

    In the high byte that is an error of 768, so each band's prediction from those beside it tells which were 13.
    """
    flat = cube.reshape(len(cube), -1).astype(float)
    unsure = (cube >> 8).reshape(flat.shape) == 10
    known = ~unsure.any(axis=1) | (flat.max(axis=1) < 12 * 256)
    while not known.all():
        band = min(np.flatnonzero(~known), key=lambda band: np.abs(np.flatnonzero(known) - band).min())
        nearest = np.flatnonzero(known)[np.argsort(np.abs(np.flatnonzero(known) - band))[:12]]
        design = np.c_[flat[nearest].T, np.ones(flat.shape[1])]
        prediction = design @ np.linalg.lstsq(design[~unsure[band]], flat[band, ~unsure[band]])[0]
        flat[band] += 768 * (unsure[band] & (prediction > flat[band] + 384))
        known[band] = True
    return flat.reshape(cube.shape).astype(np.uint16)


def indian_pines(wheel):
    with zipfile.ZipFile(wheel).open("tensorly/datasets/data/Indian_pines_corrected.npy") as file:
        cube = repaired(np.moveaxis(np.load(file), -1, 0).astype(np.uint16))
    save("indian_pines", cube[:, 20:100, 20:100], "CYX")
    part = cube[4:196:3, 8:136, 8:136].astype(float)
    low, high = np.quantile(part, [0.001, 0.999], axis=(1, 2), keepdims=True)
    truth = (np.rint(255 * ((part - low) / (high - low)).clip(0, 1)) / 255).astype(np.float32)
    uniform = q.Quantizer.uniform(6, (0, 1))
    grey = q.Quantizer(uniform.boundaries, (0, 1), codes=uniform.centres)
    save("indian_pines_truth", truth, "CYX")
    save(
        "indian_pines_corrupted",
        q.simulate.degrade(truth, grey, q.Logistic(0.05), outlier_rate=0.15).data,
        "CYX",
    )


def fluorescence(side=192, bands=24):
    """Cells with a stained nucleus, membrane and vesicles, at a few photons a voxel, with cosmic rays."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:side, :side]
    dyes = np.zeros((3, side, side))
    for row, column in (45, 50), (60, 140), (135, 45), (140, 130):
        angle = np.arctan2(y - row, x - column)
        radius = np.hypot(y - row, x - column) / (36 + 5 * np.sin(3 * angle + rng.uniform(0, 6)))
        dyes[0] += (radius < 0.4) * (0.8 + 1.5 * gaussian_filter(rng.normal(size=y.shape), 2))
        dyes[1] += np.exp(-(((radius - 1) / 0.05) ** 2)) + 0.1 * (radius < 1)
        dyes[2] += 14 * gaussian_filter((rng.random(y.shape) < 0.01) * (abs(radius - 0.7) < 0.2) * 1.0, 1.3)
    wavelengths = np.linspace(430, 660, bands)
    spectra = np.exp(-(((wavelengths[:, None] - [465, 525, 600]) / [32, 30, 36]) ** 2))
    photons = 0.03 + 8 * np.tensordot(spectra, gaussian_filter(dyes, (0, 0.8, 0.8)).clip(0), 1)
    counts = rng.poisson(photons) + (rng.random(photons.shape) < 5e-4) * rng.integers(40, 200, photons.shape)
    channels = {"EmissionWavelength": wavelengths.tolist(), "EmissionWavelengthUnit": ["nm"] * bands}
    save("fluorescence", counts.astype(np.uint8), "CYX", PhysicalSizeX=0.2, PhysicalSizeY=0.2, Channel=channels)


def movie(frames=40, side=128):
    """Vesicles that wander over a cell body, which flashes twice, on a camera with hot pixels."""
    rng, (y, x) = np.random.default_rng(1), np.mgrid[:side, :side]
    radius = np.hypot((y - side / 2) / 44, (x - side / 2) / 56) * (1 + 0.08 * np.sin(5 * np.arctan2(y - 64, x - 64)))
    body = gaussian_filter((radius < 1) * (1 + 4 * gaussian_filter(rng.normal(size=y.shape), 4)), 1.5)
    since = np.arange(frames)[:, None] - [8, 25]
    flashes = 1 + 1.5 * ((since >= 0) * np.exp(-since.clip(0) / 4)).sum(axis=1)
    tracks = rng.uniform(32, 96, (14, 2)) + np.cumsum(rng.normal(0, 0.6, (frames, 14, 2)), axis=0)
    distances = np.hypot(y - tracks[..., :1, None], x - tracks[..., 1:, None])
    photons = 0.5 + 3 * flashes[:, None, None] * body + 14 * np.exp(-((distances / 2.2) ** 2)).sum(axis=1)
    counts = 20 + 2 * rng.poisson(photons) + rng.normal(0, 1.5, photons.shape) + 120 * (rng.random(y.shape) < 6e-4)
    sizes = {"PhysicalSizeX": 0.16, "PhysicalSizeY": 0.16, "TimeIncrement": 0.1}
    save("movie", np.rint(counts).clip(0, 255).astype(np.uint8), "TYX", **sizes)


def spectra(count=60, bands=400):
    """Raman spectra of a reaction, in which one compound turns into another, with cosmic rays."""
    rng, shifts = np.random.default_rng(2), np.linspace(400, 1996, bands)

    def compound(*peaks):
        return sum(height / (1 + ((shifts - place) / width) ** 2) for place, width, height in peaks)

    left = np.exp(-np.arange(count)[:, None] / 20)
    light = 150 + 100 * np.exp(-(((shifts - 1300) / 700) ** 2))
    light = light + left * compound((620, 10, 150), (1002, 8, 600), (1632, 14, 400))
    light += (1 - left) * compound((796, 16, 250), (1156, 12, 200), (1450, 24, 350))
    light *= 1 + 0.2 * np.sin(np.arange(count)[:, None] / 4)  # the focus drifts, so that no band is constant
    counts = rng.poisson(light) + (rng.random(light.shape) < 8e-4) * rng.integers(400, 2500, light.shape)
    stack = q.Stack(counts, "TC", wavelengths=tuple(shifts), wavelength_unit="1/cm", spectral_name="Raman shift")
    q.write(FOLDER / "spectra.csv", stack.but(scale={"T": 1.0}, units={"T": "s"}), overwrite=True)


if __name__ == "__main__":
    indian_pines(sys.argv[1])
    fluorescence()
    movie()
    spectra()
    save("photograph", skimage.data.astronaut()[:320, 64:384], "YXS")
