"""Section VI of Wang, Hou and Eldar (2023)."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca import metrics, simulate
from napari_qtrpca.api import recover
from napari_qtrpca.observation import Logistic, Quantizer
from napari_qtrpca.reproduce.experiment import Case, Experiment, Images, Row, case
from napari_qtrpca.solvers import METHODS, TFQRPCA, Method

MAIN = "TNNQRPCA", "TFQRPCA", "Auto"
ALL = "TNNQRPCA", "TFQRPCA", "T2MQRPCA", "QRPCABCD", "MFQRPCA", "Auto"
IMAGE_RANK = 24

# Relative errors by p and method, for K = 2, 4, 6, 8 and within each W = 1, 2, 4.
TABLE_1 = {
    (0.0, "TFQRPCA"): (.2525, .1586, .0973, .1400, .1018, .0723, .1173, .0829, .0589, .1041, .0746, .0530),
    (0.0, "TNNQRPCA"): (.2956, .2724, .2418, .2502, .1830, .1382, .1742, .1295, .1142, .1572, .1209, .1110),
    (0.2, "TFQRPCA"): (.8202, .4265, .4204, .3839, .3223, .2647, .2878, .2070, .1298, .2132, .1577, .1092),
    (0.2, "TNNQRPCA"): (.3070, .2789, .2602, .3852, .2815, .2401, .2814, .2159, .1626, .2440, .1880, .1440),
    (0.4, "TFQRPCA"): (1.8099, .6231, .5027, .4957, .3877, .3462, .4322, .2791, .2117, .2883, .2159, .1524),
    (0.4, "TNNQRPCA"): (.3178, .2801, .2647, .4098, .2943, .2820, .3226, .2646, .1945, .2905, .2429, .1905),
}  # fmt: skip
# PSNR and SSIM on Stuffed Toys by method and W, for p = 0, 0.15, 0.3.
TABLE_2 = {
    ("TNNQRPCA", 1): ((29.8676, .7472), (28.2540, .7061), (26.3275, .6644)),
    ("TFQRPCA", 1): ((22.1195, .2697), (20.4014, .2711), (20.1522, .2699)),
    ("T2MQRPCA", 1): ((29.5728, .7569), (25.3860, .5006), (23.0276, .4123)),
    ("QRPCABCD", 1): ((26.7770, .5527), (25.7516, .5825), (24.5451, .5582)),
    ("MFQRPCA", 1): ((18.7209, .2911), (17.7167, .2542), (18.4769, .2286)),
    ("TNNQRPCA", 4): ((33.3797, .8349), (30.6875, .7845), (28.3931, .7566)),
    ("TFQRPCA", 4): ((27.6940, .5454), (24.0461, .4277), (22.6417, .3627)),
}  # fmt: skip


class Setup(NamedTuple):
    """A synthetic problem. The defaults are those of Table I."""

    K: int = 6
    W: int = 1
    p: float = 0.0
    sigma: float = 0.05
    size: int = 100
    depth: int = 20
    rank: int = 2


def _method(name: str, rank: int, rate: float) -> Method:
    """As in the paper, the tensor factorization is told the rank and the sparsity. The others are untuned."""
    return TFQRPCA(rank, rate) if name == "TFQRPCA" else METHODS[name]()


def _recovered(truth: NDArray, method: Method, quantizer: Quantizer, setup: Setup, seed: int) -> NDArray:
    noise = Logistic(setup.sigma)
    data = simulate.degrade(
        truth, quantizer, noise, outlier_rate=setup.p, outlier_size=1, repeats=setup.W, seed=seed + 1
    ).data
    return np.asarray(recover(data, method, axes="RCYX"[-data.ndim :], quantizer=quantizer, noise=noise).low_rank)


def _error(name: str, setup: Setup, seed: int) -> dict[str, float]:
    truth = simulate.low_rank_tensor((setup.depth, setup.size, setup.size), setup.rank, seed=2 * seed + 1000)
    estimate = _recovered(truth, _method(name, setup.rank, setup.p), Quantizer.uniform(setup.K, (-1, 1)), setup, seed)
    return {"error": metrics.relative_error(estimate, truth)}


def _quality(truth: NDArray, name: str, setup: Setup, seed: int) -> dict[str, float]:
    method = _method(name, min(IMAGE_RANK, *truth.shape[1:]), setup.p)
    estimate = _recovered(truth, method, Quantizer.uniform(6, (0, 1)), setup, seed)
    return {"PSNR": metrics.psnr(estimate, truth), "SSIM": metrics.ssim(estimate, truth)}


def _sweep(methods: tuple[str, ...], fixed: Setup, **varied: tuple[float, ...]) -> Iterator[Case]:
    """Each method on `fixed`, with every combination of the `varied` fields."""
    for values in product(*varied.values()):
        labels: Row = dict(zip(varied, values, strict=True))
        setup = Setup._make((fixed._asdict() | labels).values())
        yield from (case(_error, labels | {"method": name}, name, setup) for name in methods)


def _table_1(_: Images) -> Iterator[Case]:
    for rate in 0.0, 0.2, 0.4:
        for column, (levels, repeats) in enumerate(product((2, 4, 6, 8), (1, 2, 4))):
            for name in MAIN:
                row = TABLE_1.get((rate, name))
                labels: Row = {"p": rate, "K": levels, "W": repeats, "method": name}
                published = {"error": row[column]} if row else None
                yield case(_error, labels, name, Setup(levels, repeats, rate), published=published)


def _on_images(images: Images, rates: tuple[float, ...], published: bool) -> Iterator[Case]:
    runs = [(name, 1) for name in ALL] + [(name, 4) for name in MAIN]
    for (image, truth), (place, rate), (name, repeats) in product(images.items(), enumerate(rates), runs):
        labels: Row = {"image": image, "p": rate, "method": name + " (W = 4)" * (repeats > 1)}
        row = TABLE_2.get((name, repeats)) if published else None
        figures = dict(zip(("PSNR", "SSIM"), row[place], strict=True)) if row else None
        yield case(_quality, labels, truth, name, Setup(W=repeats, p=rate), published=figures)


_SIGMAS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4
_RATES = 0.0, 0.1, 0.2, 0.3, 0.4
_THREE_RATES = 0.0, 0.2, 0.4
EXPERIMENTS = (
    Experiment(
        "figure2",
        "Error against the dither's scale",
        lambda _: _sweep(MAIN, Setup(depth=10), p=(0.0, 0.2), K=(2, 4, 6), sigma=_SIGMAS),
        "sigma",
        "error",
        ("p", "K"),
    ),
    Experiment(
        "figure3",
        "Error against the outlier rate",
        lambda _: _sweep(MAIN, Setup(depth=10), K=(2, 4, 6), p=_RATES),
        "p",
        "error",
        ("K",),
    ),
    Experiment(
        "figure4",
        "Error against the size",
        lambda _: _sweep(MAIN, Setup(rank=4), p=_THREE_RATES, size=(50, 100, 150, 200, 300)),
        "size",
        "error",
        ("p",),
    ),
    Experiment(
        "figure5",
        "Error against the tubal rank",
        lambda _: _sweep(MAIN, Setup(), p=_THREE_RATES, rank=(2, 4, 8, 12, 16)),
        "rank",
        "error",
        ("p",),
    ),
    Experiment(
        "figure6", "All methods against the outlier rate", lambda _: _sweep(ALL, Setup(), p=_RATES), "p", "error"
    ),
    Experiment("table1", "Error by levels K, repeats W and outlier rate p", _table_1, "W", "error", ("p", "K")),
    Experiment(
        "table2",
        "A multispectral image (the published figures are for Stuffed Toys at 31 x 256 x 256)",
        lambda images: _on_images(images, (0.0, 0.15, 0.3), True),
        "p",
        "PSNR",
        ("image",),
        "indian_pines_truth",
    ),
    Experiment(
        "colour",
        "Colour images in six levels",
        lambda images: _on_images(images, (0.0, 0.2), False),
        "image",
        "PSNR",
        ("p",),
        "photograph",
    ),
)
