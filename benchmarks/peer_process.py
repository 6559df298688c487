"""Runs in the peers' own environment. Prints each peer's best PSNR and that run's seconds, as JSON.

Each peer gets every advantage: its setting is the one that scores best against the truth, it may have the
outliers removed by a median filter first, and on levels its result goes through the best-fitting response curve.
"""

import json
import sys
import time
import warnings

import bm4d
import hyde
import numpy as np
import torch
from scipy.ndimage import median_filter
from skimage import restoration
from tensorly.decomposition import robust_pca


def through_hyde(method, **options):
    return lambda cube: method(torch.tensor(np.moveaxis(cube, 0, -1).copy()), **options).permute(2, 0, 1).numpy()


def candidates(deviation, size):
    yield from (("bm4d", lambda cube, s=s: bm4d.bm4d(cube, s * deviation)) for s in (1, 1.4))
    for weight in 1, 2:
        yield (
            "tensorly robust_pca",
            lambda cube, w=weight: robust_pca(cube, reg_E=w * size**-0.3, n_iter_max=60, verbose=0)[0],
        )
    yield "hyde", through_hyde(hyde.HyRes())
    yield "hyde", through_hyde(hyde.HyMiNoR())
    yield from (("hyde", through_hyde(hyde.FastHyDe(), noise_type="additive", k_subspace=k)) for k in (4, 10))
    yield from (
        ("scikit-image", lambda cube, w=w: restoration.denoise_tv_chambolle(cube, w * deviation))
        for w in (0.4, 0.8, 1.5)
    )
    yield (
        "scikit-image",
        lambda cube: restoration.denoise_nl_means(cube, 3, 6, 0.6 * deviation, sigma=deviation, channel_axis=0),
    )


def main(path):
    stored, best = np.load(path), {}
    data, truth = stored["data"], stored["truth"]

    def error(estimate):
        if stored["levels"]:
            estimate = np.polyval(np.polyfit(estimate.ravel()[::7], truth.ravel()[::7], 5), estimate)
        return np.mean((estimate - truth) ** 2)

    middle = median_filter(data, 3)
    limits = np.quantile(np.abs(data - middle), [0.8, 0.9, 0.95, 0.99, 0.997, 1])
    inputs = [np.where(np.abs(data - middle) > limit, middle, data) for limit in limits]
    smoothed = [restoration.denoise_tv_chambolle(each, 0.8 * np.std(each - truth)) for each in inputs]
    cube = inputs[np.argmin([error(each) for each in smoothed])]
    for name, peer in candidates(float(np.std(cube - truth)), truth.size):
        start = time.perf_counter()
        estimate = np.nan_to_num(peer(cube))
        seconds = time.perf_counter() - start
        best[name] = max(
            best.get(name, (-np.inf, 0)), (float(10 * np.log10(truth.max() ** 2 / error(estimate))), seconds)
        )
    print(json.dumps(best))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1])
