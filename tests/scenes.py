"""Seeded scenes with a known truth."""

import numpy as np
from scipy.ndimage import gaussian_filter

import napari_qtrpca as q

SIX = q.Quantizer.uniform(6, (0, 1))
DITHER = q.Logistic(0.05)


def cube(bands=16, height=48, width=56, seed=0):
    """Three materials with smooth spectra and blotchy, sharp-edged maps, in [0.05, 0.95]."""
    rng = np.random.default_rng(seed)
    fields = gaussian_filter(rng.normal(size=(3, height, width)), (0, 4, 4))
    fields /= fields.std()
    maps = 0.5 + 0.2 * np.tanh(3 * fields) + 0.1 * fields
    spectra = 0.2 + np.exp(-(((np.linspace(0, 1, bands)[:, None] - [0.15, 0.5, 0.85]) / 0.25) ** 2))
    clean = np.tensordot(spectra, maps, 1)
    return 0.05 + 0.9 * (clean - clean.min()) / np.ptp(clean)


def noisy(clean, deviation=0.03, seed=1):
    return (clean + np.random.default_rng(seed).normal(0, deviation, clean.shape)).astype(np.float32)


def levels(clean, rate=0.1, repeats=1, quantizer=SIX, noise=DITHER, seed=1):
    """A simulation, and the options that `recover` needs for it."""
    made = q.simulate.degrade(clean, quantizer, noise, outlier_rate=rate, outlier_size=1, repeats=repeats, seed=seed)
    return made, {"axes": "RCYX"[-made.data.ndim :], "quantizer": quantizer, "noise": noise}


def tubal(rate=0.1, repeats=1, shape=(6, 40, 44), rank=2):
    return levels(q.simulate.low_rank_tensor(shape, rank), rate, repeats, q.Quantizer.uniform(6, (-1, 1)))


def rms(estimate, truth=0):
    return float(np.sqrt(np.nanmean((np.asarray(estimate, float) - truth) ** 2)))


def write_envi(path, data, interleave="bil", extra="", byte_order=0, offset=0):
    """Write a CYX array as `path` and its header, without the package."""
    code = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}[data.dtype.str[1:]]
    stored = data.transpose({"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave.lower()])
    path.write_bytes(bytes(offset) + stored.astype(data.dtype.newbyteorder("<>"[byte_order])).tobytes())
    header = path.with_suffix(".hdr")
    header.write_text(
        f"ENVI\nsamples = {data.shape[2]}\nlines = {data.shape[1]}\nbands = {data.shape[0]}\nheader offset = {offset}\n"
        f"data type = {code}\ninterleave={interleave}\nbyte order = {byte_order}\n{extra}",
        encoding="utf-8",
    )
    return header


def texture(*shape, width=2.0, seed=0):
    """Smooth random detail along every axis, with unit deviation."""
    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape), width, mode="wrap")
    return field / field.std()


def spot(shape, row, column, width):
    """A Gaussian of unit height in a plane."""
    y, x = np.indices(shape)
    return np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * width**2))


def spectra(count=120, bands=200, seed=0):
    """A table (count, bands) of mixtures of four spectra with a few peaks each, on a baseline of 100."""
    rng = np.random.default_rng(seed)
    centres, widths = rng.uniform(0, bands, (4, 5, 1)), rng.uniform(3, 10, (4, 5, 1))
    pure = np.exp(-(((np.arange(bands) - centres) / widths) ** 2) / 2).sum(axis=1)
    return 100 + rng.uniform(0, 100, (count, 4)) @ pure


def kept(estimate, feature):
    """The share of a feature's height that an estimate of it has."""
    return float(np.vdot(estimate, feature) / np.vdot(feature, feature))
