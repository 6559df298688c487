"""A small lambda stack of three dyes."""

import numpy as np

import napari_qtrpca as q

NAMES = "DAPI", "GFP", "mCherry"
WAVELENGTHS = np.arange(430.0, 670, 20)


def emission(wavelengths, peaks=(460, 520, 610)):
    return np.exp(-0.5 * ((np.asarray(wavelengths) - np.array(peaks)[:, None]) / 28) ** 2)


def blobs(count=3, side=48):
    """A round blob for each dye, side by side, on black."""
    rows, columns = np.indices((side, side)) / side
    centres = (np.arange(count)[:, None, None] + 0.5) / count
    return np.maximum(1 - ((rows - 0.5) / 0.35) ** 2 - ((columns - centres) / 0.2) ** 2, 0)


SPECTRA, AMOUNTS = emission(WAVELENGTHS), 60 * blobs()


def mixed(amounts=AMOUNTS, spectra=SPECTRA):
    return np.tensordot(spectra.T, amounts, 1)


def counted(light, seed=0):
    return np.random.default_rng(seed).poisson(light).astype(np.uint16)


def lambda_stack(values, axes="CYX", **fields):
    placed = {"scale": dict.fromkeys("YX", 0.25), "units": dict.fromkeys("YX", "µm")}
    return q.Stack(values, axes, **{"wavelengths": tuple(WAVELENGTHS), "wavelength_unit": "nm"} | placed | fields)


def table(path, places=WAVELENGTHS, spectra=SPECTRA, title="wavelength (nm)"):
    rows = [[title, *NAMES], *np.c_[places, spectra.T].tolist()]
    path.write_text("".join(",".join(map(str, row)).replace("nan", "") + "\n" for row in rows), "utf-8")
    return path


def pure_labels():
    """Where each dye is bright and alone."""
    alone = ((AMOUNTS > 0).sum(axis=0) == 1) & (AMOUNTS.max(axis=0) > 30)
    return (alone * (AMOUNTS.argmax(axis=0) + 1)).astype(np.uint8)


def totals(amounts):
    return np.sum(amounts, axis=(-2, -1))
