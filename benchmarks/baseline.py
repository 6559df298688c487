"""The published algorithms as a careful reader would first write them: NumPy, float64, full SVDs."""

import numpy as np
from scipy.special import expit, log_expit


class Levels:
    """The negative log-likelihood of one repeat under logistic dither."""

    def __init__(self, data, quantizer, scale):
        edges = np.array([-np.inf, *quantizer.boundaries, np.inf])
        self.below, self.above, self.scale = edges[data], edges[data + 1], scale
        self.start = np.array(quantizer.centres)[data]

    def cost(self, x):
        return -np.sum(log_expit((self.above - x) / self.scale) + log_expit((x - self.below) / self.scale))

    def slope(self, x):
        return (expit((x - self.above) / self.scale) - expit((self.below - x) / self.scale)) / self.scale


def water_level(sizes, total):
    """The amount to take off each size so that what stays positive adds up to `total`."""
    descending = -np.sort(-sizes.ravel())
    return max(np.max((descending.cumsum() - total) / (1 + np.arange(descending.size))), 0)


def shrink(x, amount):
    return x - x.clip(-amount, amount)


def shrink_slices(x, amount=None, radius=None):
    left, values, right = np.linalg.svd(np.fft.rfft(x, axis=0), full_matrices=False)
    if amount is None:
        amount = water_level(values[np.minimum(np.arange(len(x)), len(x) - np.arange(len(x)))], radius * len(x))
    return np.fft.irfft(left @ (shrink(values, amount)[..., None] * right), len(x), axis=0)


def tnn_qrpca(levels, nuclear_radius, l1_radius, steps=50):
    low_rank, sparse, pace = levels.start, 0, 2 * levels.scale**2
    for _ in range(steps):
        low_rank = shrink_slices(low_rank - pace * levels.slope(low_rank + sparse), radius=nuclear_radius)
        sparse = sparse - pace * levels.slope(low_rank + sparse)
        sparse = shrink(sparse, water_level(np.abs(sparse), l1_radius))
    return low_rank


def times(*factors):
    """The t-product. A factor given as a tuple of one is transposed."""
    left, right = (
        np.fft.fft(f[0], axis=0).conj().mT if isinstance(f, tuple) else np.fft.fft(f, axis=0) for f in factors
    )
    return np.fft.ifft(left @ right, axis=0).real


def tf_qrpca(levels, rank, sparsity, steps=15):
    left, values, right = np.linalg.svd(np.fft.rfft(levels.start, axis=0), full_matrices=False)
    roots, depth = values[:, :rank] ** 0.5, len(levels.start)
    state = {
        "u": np.fft.irfft(left[..., :rank] * roots[:, None], depth, axis=0),
        "v": np.fft.irfft(roots[..., None] * right[:, :rank], depth, axis=0),
        "c": np.zeros_like(levels.start),
    }
    paces = dict.fromkeys(state, 1.0)

    def estimate(**changed):
        u, v, c = (state | changed).values()
        return times(u, v) + c

    for _ in range(steps):
        for name in state:
            slope, before = levels.slope(x := estimate()), levels.cost(x)
            slope = (
                times(slope, (state["v"],)) if name == "u" else times((state["u"],), slope) if name == "v" else slope
            )
            paces[name] *= 2
            while (
                before - levels.cost(estimate(**{name: state[name] - paces[name] * slope}))
                < paces[name] * np.sum(slope**2) / 2
            ):
                paces[name] /= 2
            state[name] = state[name] - paces[name] * slope
        state["c"] *= np.abs(state["c"]) >= np.quantile(np.abs(state["c"]), 1 - sparsity)
    return times(state["u"], state["v"])


def trpca(data):
    weight, penalty = (len(data) * max(data.shape[1:])) ** -0.5, 1e-4
    low_rank = sparse = dual = np.zeros_like(data)
    for _ in range(500):
        before = low_rank, sparse
        low_rank = shrink_slices(data - sparse + dual / penalty, 1 / penalty)
        sparse = shrink(data - low_rank + dual / penalty, weight / penalty)
        left_over = data - low_rank - sparse
        if all(np.abs(change).max() < 1e-8 for change in (left_over, low_rank - before[0], sparse - before[1])):
            break
        dual, penalty = dual + penalty * left_over, 1.1 * penalty
    return low_rank
