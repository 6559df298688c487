"""The experiments of Lu et al. (2016)."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from napari_qtrpca import metrics, simulate
from napari_qtrpca.api import recover
from napari_qtrpca.reproduce.experiment import Case, Experiment, Images, case
from napari_qtrpca.solvers import RPCA, SNN, TRPCA, Auto, Method
from napari_qtrpca.tensor.tsvd import tubal_rank

SUCCESS = 1e-3
PHASE_SHAPE = 50, 100, 100
CORRUPTED_PIXELS = 0.1
SNN_WEIGHTS = 15, 15, 1.5
# The tubal rank, the outliers found, and the errors of L and S, by n and the outlier rate.
EXACT = {
    (100, 0.1): (10, 101_952, 4.8e-7, 1.8e-9),
    (200, 0.1): (20, 815_804, 4.9e-7, 9.3e-10),
    (300, 0.1): (30, 2_761_566, 1.3e-6, 1.5e-9),
    (100, 0.2): (10, 200_056, 7.7e-7, 4.1e-9),
    (200, 0.2): (20, 1_601_008, 1.2e-6, 3.1e-9),
    (300, 0.2): (30, 5_406_449, 2.0e-6, 3.5e-9),
}
FIGURES = "rank", "outliers", "error", "sparse error"


def _problem(shape: tuple[int, ...], rank: int, rate: float, seed: int) -> tuple[NDArray, NDArray]:
    rng = np.random.default_rng(seed)
    return simulate.low_rank_tensor(shape, rank, factors="normal", seed=rng), simulate.outliers(
        shape, rate, law="signs", seed=rng
    )


def _exact(method: Method, size: int, rate: float, seed: int) -> dict[str, float]:
    truth, sparse = _problem((size,) * 3, size // 10, rate, seed)
    result = recover(truth + sparse, method, axes="CYX", tile="whole")
    errors = metrics.relative_error(result.low_rank, truth), metrics.relative_error(result.sparse, sparse)
    rank = tubal_rank(np.asarray(result.low_rank), 1e-3)
    return dict(zip(FIGURES, (rank, int(np.count_nonzero(result.sparse)), *errors), strict=True))


def _exact_cases(_: Images) -> Iterator[Case]:
    for ((size, rate), row), method in product(EXACT.items(), (TRPCA(tolerance=1e-9), Auto())):
        published = dict(zip(FIGURES, row, strict=True)) if isinstance(method, TRPCA) else None
        yield case(
            _exact,
            {"p": rate, "n": size, "method": type(method).__name__},
            method,
            size,
            rate,
            published=published,
        )


def _succeeds(method: Method, share: float, rate: float, seed: int) -> dict[str, float]:
    truth, sparse = _problem(PHASE_SHAPE, round(share * PHASE_SHAPE[-1]), rate, seed)
    error = metrics.relative_error(recover(truth + sparse, method, axes="CYX").low_rank, truth)
    return {"success": error <= SUCCESS, "error": error}


def _phase_cases(_: Images) -> Iterator[Case]:
    steps = [step / 20 for step in range(1, 11)]
    for method, share, rate in product((TRPCA(tolerance=1e-5), Auto()), steps, steps):
        yield case(_succeeds, {"method": type(method).__name__, "rank / n": share, "p": rate}, method, share, rate)


def _restored(truth: NDArray, method: Method, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    data = np.where(rng.random(truth.shape[1:]) < CORRUPTED_PIXELS, rng.random(truth.shape), truth)
    return {"PSNR": metrics.psnr(recover(data, method, axes="CYX").low_rank.clip(0, 1), truth)}


def _image_cases(images: Images) -> Iterator[Case]:
    for (image, truth), method in product(images.items(), (RPCA(), SNN(SNN_WEIGHTS), TRPCA(), Auto())):
        yield case(_restored, {"image": image, "method": type(method).__name__}, truth, method)


EXPERIMENTS = (
    Experiment("exact", "Exact recovery of random tensors", _exact_cases, "n", "error", ("p",)),
    Experiment("phase", "The share of exact recoveries", _phase_cases, "rank / n", "p", ("method",), heat="success"),
    Experiment(
        "images",
        "Images with a tenth of their pixels replaced",
        _image_cases,
        "image",
        "PSNR",
        (),
        "photograph",
    ),
)
