"""The methods against plain NumPy, on every shape, and on instruments' data."""

import numpy as np

import baseline
import napari_qtrpca as q
from measure import DITHER, SIX, header, instruments, peak_bytes, quantized, row, scene, timed
from napari_qtrpca.engine.parts import parts_of
from napari_qtrpca.solvers import METHODS

USUAL = 31, 256, 256
SHAPES = {
    "31x256x256": ("CYX", USUAL),
    "31x512x512": ("CYX", (31, 512, 512)),
    "3x4000x3000": ("CYX", (3, 4000, 3000)),
    "2000x40x40": ("CYX", (2000, 40, 40)),
    "1x512x512": ("CYX", (1, 512, 512)),
    "TZCYX 6x5x4x128x128": ("TZCYX", (6, 5, 4, 128, 128)),
    "37x251x257": ("CYX", (37, 251, 257)),
    "100 repeats of 8x128x128": ("RCYX", (100, 8, 128, 128)),
}


def plain(arguments):
    """Speed against the plain algorithms, and the error of both."""
    header("Method", "Problem", "Seconds", "Plain seconds", "Times faster", "Relative error", "Plain's error")

    def compare(method, problem, truth, slow, **options):
        result, seconds = timed(lambda: q.recover(method=method, axes="CYX", **options), 3)
        errors = (q.metrics.relative_error(each, truth) for each in (result.low_rank, slow[0]))
        row(type(method).__name__, problem, seconds, slow[1], slow[1] / seconds, *errors)

    made = quantized(scene(USUAL, arguments.scene))
    radii = 0.8 * q.nuclear_norm(made.truth), 0.5 * np.abs(made.sparse).sum()
    slow = timed(lambda: baseline.tnn_qrpca(baseline.Levels(made.data, SIX, DITHER.scale), *radii))
    for method in q.TNNQRPCA(*radii), q.Auto("fast"), q.Auto(), q.Auto("best"):
        problem = f"the scene in 6 levels, {getattr(method, 'quality', 'same radii')}"
        compare(method, problem, made.truth, slow, data=made.data, quantizer=SIX, noise=DITHER)

    signed = q.Quantizer.uniform(6, (-1, 1))
    made = q.simulate.degrade(q.simulate.low_rank_tensor((20, 300, 300), 6), signed, DITHER, outlier_rate=0.2)
    slow = timed(lambda: baseline.tf_qrpca(baseline.Levels(made.data, signed, DITHER.scale), 6, 0.2))
    compare(q.TFQRPCA(6, 0.2), "20x300x300, rank 6", made.truth, slow, data=made.data, quantizer=signed, noise=DITHER)

    truth = q.simulate.low_rank_tensor((100, 100, 100), 10, factors="normal")
    data = truth + q.simulate.outliers(truth.shape, 0.2, law="signs", seed=1)
    compare(q.TRPCA(), "100x100x100, rank 10", truth, timed(lambda: baseline.trpca(data)), data=data)


def shapes(arguments):
    """Millions of voxels a second, and in brackets the peak memory in float32 copies of the stack."""
    names = arguments.methods or list(METHODS)
    header("Shape", *names)
    for label, (axes, shape) in SHAPES.items():
        if arguments.shapes and label.split()[0] not in arguments.shapes:
            continue
        made = quantized(scene(shape[1:] if "R" in axes else shape), shape[0] if "R" in axes else 1)
        cells = []
        for name in names:
            # The exact methods would fit the noise to eight digits.
            method = METHODS[name]() if METHODS[name].uses_noise else METHODS[name](tolerance=1e-4)
            corner = (..., slice(0, 24), slice(0, 24))

            def run(data=made.data, method=method, axes=axes):
                return q.recover(data, method, axes=axes, quantizer=SIX, noise=DITHER)

            run(made.data[corner])
            seconds, size = timed(run)[1], made.truth.size
            cells.append(
                f"{size / seconds / 1e6:.2g}" + (f" ({peak_bytes(run) / 4 / size:.0f})" if seconds < 3 else "")
            )
        row(label, *cells)


def memory(arguments):
    """A tile's working memory on one thread, beyond its results, in float32 copies of it."""
    header("Method", "6 levels", "Unquantized")
    cases = list(instruments(scene((31, 512, 512))))[:2]
    for method in q.Auto(), q.TNNQRPCA(), q.TFQRPCA():
        peaks = (peak_bytes(lambda c=case, m=method: q.recover(c[1], m, threads=1, **c[3])) for case in cases)
        row(type(method).__name__, *(peak / 4 / cases[0][1].size - len(parts_of(method)) for peak in peaks))


def kinds(arguments):
    """The default method on each kind of data, with its time against the first kind's."""
    header("Data", "dB before", "dB after", "Seconds", "Against the first")
    first = None
    for name, data, truth, options in instruments(scene(USUAL, arguments.scene)):
        result, seconds = timed(lambda d=data, o=options: q.recover(d, axes="RCYX"[-d.ndim :], **o), 2)
        first = first or seconds
        row(
            name,
            q.metrics.psnr(result.observed, truth),
            q.metrics.psnr(result.low_rank, truth),
            seconds,
            seconds / first,
        )


def choosing(arguments):
    """What choosing parameters costs, in solves with those parameters."""
    header("Method", "Seconds a solve", "Solves that choosing costs")
    data = quantized(scene(USUAL, arguments.scene)).data
    methods = [kind() for kind in METHODS.values() if kind.uses_noise]
    for method in *methods, q.TNNQRPCA(select="cross-validation"), q.TFQRPCA(select="aic"):
        result, untuned = timed(lambda m=method: q.recover(data, m, quantizer=SIX, noise=DITHER), 2)
        told = timed(lambda r=result: q.recover(data, r.report.estimated.method, quantizer=SIX, noise=DITHER))[1]
        row(repr(method), told, untuned / told - 1)
