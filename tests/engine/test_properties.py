"""What holds whatever the method, type, axes, mask and shape."""

import os
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_qtrpca as q
from napari_qtrpca.engine import sample
from napari_qtrpca.solvers import METHODS

SIZES = {
    "R": [1, 2, 5],
    "T": [1, 3],
    "Z": [1, 2],
    "C": [1, 2, 5, 9],
    "Y": [1, 2, 7, 13, 24],
    "X": [1, 3, 12, 19],
}
CONTENTS = {
    "noise": lambda rng, shape: rng.normal(50, 10, shape),
    "constant": lambda rng, shape: np.full(shape, 3.0),
    "levels": lambda rng, shape: rng.integers(4, size=shape),
    "rare photons": lambda rng, shape: rng.poisson(0.02, shape),
    "photons": lambda rng, shape: rng.poisson(np.linspace(0, 40, np.prod(shape)).reshape(shape)),
    "wild": lambda rng, shape: rng.standard_cauchy(shape).clip(-100, 100) ** 2 % 120,
    "ramp": lambda rng, shape: np.linspace(0, 100, np.prod(shape)).reshape(shape),
}


@st.composite
def stacks(draw):
    axes = "".join(draw(st.permutations([axis for axis in SIZES if axis in "YX" or draw(st.booleans())])))
    shape, rng = (
        [draw(st.sampled_from(SIZES[axis])) for axis in axes],
        np.random.default_rng(draw(st.integers(0, 9))),
    )
    data = CONTENTS[draw(st.sampled_from(list(CONTENTS)))](rng, shape).astype(
        draw(st.sampled_from(["?", "u1", ">i2", "i8", "f2", "f4", "f8"]))
    )
    if data.dtype.name in ("float32", "float64"):
        data *= draw(st.sampled_from([1, -1, 1e-20, 1e25]))
    return data, axes, rng.random(shape) < draw(st.sampled_from([0, 0, 0.1, 0.9]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", METHODS)
@settings(max_examples=int(os.environ.get("QTRPCA_EXAMPLES", 30)))
@given(stacks(), st.sampled_from([None, 16]), st.randoms(use_true_random=True))
def test_any_stack(name, stack, tile, random):
    data, axes, mask = stack
    before, method = data.copy(), METHODS[name](max_iterations=12)
    if mask.all():
        with pytest.raises(q.InputError, match="no valid data"):
            q.recover(data, method, axes=axes, mask=mask, tile=tile)
        return

    result = q.recover(data, method, axes=axes, mask=mask, tile=tile)

    known = ~mask.all(axis=axes.index("R")) if "R" in axes else ~mask
    assert result.low_rank.shape == known.shape
    assert result.low_rank.dtype == (np.float64 if data.dtype == np.float64 else np.float32)
    assert np.isfinite(result.low_rank[known]).all()
    assert np.isfinite(result.sparse).all()
    assert ((result.outlier_probability >= 0) & (result.outlier_probability <= 1)).all()
    assert np.array_equal(data, before)
    assert q.Report.model_validate_json(result.report.to_json()).summary == result.report.summary

    order = random.sample(range(len(axes)), len(axes))
    turned = q.recover(
        data.transpose(order),
        method,
        axes="".join(axes[i] for i in order),
        mask=mask.transpose(order),
        tile=tile,
    )
    back = turned.low_rank.transpose([turned.axes.index(axis) for axis in result.axes])
    assert np.array_equal(back, result.low_rank, equal_nan=True)


UNEVEN_CODES = 1, 2, 5, 11


def levels_with(kind, rng, shape):
    """Data, and the quantizer to give with it."""
    codes = np.array(UNEVEN_CODES, np.float32)[rng.integers(4, size=shape)]
    if kind == "given":
        return codes, q.Quantizer((1.5, 3.5, 8), (0, 14), UNEVEN_CODES)
    return (codes, None) if kind == "inferred" else (rng.normal(5, 1, shape).astype(np.float32), False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", METHODS)
@settings(max_examples=int(os.environ.get("QTRPCA_EXAMPLES", 12)))
@given(
    kind=st.sampled_from(["inferred", "given", "none"]),
    stranger=st.sampled_from([None, 7, 200, -1e30]),
    repeats=st.sampled_from([1, 3]),
    axis=st.sampled_from("TZC"),
    masked=st.sampled_from([0, 0.1]),
    tile=st.sampled_from([None, 24]),
    on_disk=st.booleans(),
    seed=st.integers(0, 9),
)
def test_the_three_parts_add_up_to_the_raw_input(name, kind, stranger, repeats, axis, masked, tile, on_disk, seed):
    rng = np.random.default_rng(seed)
    data, quantizer = levels_with(kind, rng, (repeats, 4, 26, 28))
    mask = rng.random(data.shape) < masked
    if stranger and kind != "given":
        data[0, 1, 0, 0], mask[0, 1, 0, 0] = stranger, False
    expected = np.ma.array(data, float, mask=mask).mean(axis=0).filled(np.nan)
    options = {"axes": f"R{axis}YX", "quantizer": quantizer, "mask": mask, "tile": tile}

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        # The sample is then the middle 16 x 16 pixels of three planes.
        for constant, value in ("SAMPLE_ENTRIES", 1), ("SMALLEST_SIDE", 16), ("SAMPLE_DEPTH", 1):
            patch.setattr(sample, constant, value)
        result = q.recover(data, METHODS[name](max_iterations=4), out=folder if on_disk else None, **options)
        low_rank, sparse, residual, observed = (
            np.array(part, float) for part in (result.low_rank, result.sparse, result.residual, result.observed)
        )
        del result

    np.testing.assert_allclose(observed, expected, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(low_rank + sparse + residual, expected, rtol=1e-5, atol=1e-3)
