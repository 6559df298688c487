"""Each named method solves its published problem."""

import numpy as np
import pytest
from scipy.special import expit

import napari_qtrpca as q
from napari_qtrpca.solvers import METHODS
from scenes import cube, levels, noisy, rms, tubal

QUANTIZED = ["TNNQRPCA", "TFQRPCA", "T2MQRPCA", "QRPCABCD", "MFQRPCA"]


def gradient(made, options, x):
    edges = np.r_[-np.inf, options["quantizer"].boundaries, np.inf]
    data = made.data.reshape(-1, *x.shape)
    return (expit((x - edges[data + 1]) / 0.05) - expit((edges[data] - x) / 0.05)).sum(axis=0) / 0.05


def spiked(truth, size=1.0):
    return truth + q.simulate.outliers(truth.shape, 0.05, size, law="signs", seed=3)


@pytest.mark.parametrize(("rate", "repeats"), [(0, 1), (0.2, 1), (0.2, 12)])
def test_tnn_closes_the_duality_gap(rate, repeats):
    made, options = tubal(rate, repeats)
    nuclear, l1 = 0.9 * q.nuclear_norm(made.truth), 0.6 * np.abs(made.sparse).sum()

    result = q.recover(made.data, q.TNNQRPCA(nuclear, l1, tolerance=1e-4), **options)

    low, sparse = result.low_rank.astype(float), result.sparse.astype(float)
    slopes = gradient(made, options, low + sparse)
    assert q.nuclear_norm(low) == pytest.approx(nuclear, rel=1e-4)
    assert np.abs(sparse).sum() == pytest.approx(l1, rel=1e-3)
    assert -np.vdot(slopes, low) == pytest.approx(nuclear * q.spectral_norm(slopes), rel=0.01)
    assert -np.vdot(slopes, sparse) == pytest.approx(l1 * np.abs(slopes).max(), rel=0.01)
    assert np.array_equal(result.outlier_probability, sparse != 0)


def test_reported_radii_and_weights_describe_the_same_problem():
    made, options = tubal()
    untuned = q.recover(made.data, q.TNNQRPCA(), **options)
    found = untuned.report.estimated.method

    by_radii = q.recover(made.data, q.TNNQRPCA(found.nuclear_radius, found.l1_radius), **options)

    assert rms(by_radii.low_rank, untuned.low_rank) < 0.02 * rms(untuned.low_rank)


def test_tiles_share_the_weights_that_the_radii_imply():
    made, options = levels(cube(8, 96, 96))
    method = q.TNNQRPCA(0.9 * q.nuclear_norm(made.truth), 0.5 * np.abs(made.sparse).sum())

    whole, tiled = (q.recover(made.data, method, tile=tile, **options) for tile in (None, 48))

    assert tiled.report.estimated.method.nuclear_weight > 0
    assert rms(tiled.low_rank, made.truth) < 1.1 * rms(whole.low_rank, made.truth)


def test_tf_is_stationary_at_its_rank_and_sparsity():
    made, options = tubal(0.1)

    result = q.recover(made.data, q.TFQRPCA(2, 0.08, tolerance=1e-4), **options)

    u, _, v = (factor[..., :2] for factor in q.t_svd(result.low_rank.astype(float)))
    slopes = gradient(made, options, result.low_rank) * (result.sparse == 0)
    assert q.tubal_rank(result.low_rank, 1e-4) == 2
    assert 0.07 < np.mean(result.sparse != 0) <= 0.08
    assert rms(q.t_product(q.t_transpose(u), slopes)) + rms(q.t_product(slopes, v)) < 0.03 * rms(slopes)


@pytest.mark.parametrize("select", ["noise", "aic"])
def test_tf_finds_the_rank(select):
    made, options = tubal(0, rank=3, shape=(6, 60, 60))

    report = q.recover(made.data, q.TFQRPCA(select=select), **options).report

    assert report.estimated.method.rank == 3
    if select == "aic":
        path = [trial for trial in report.selection if "aic" in trial]
        assert [trial["rank"] for trial in path] == [2, 3, 4]
        assert min(path, key=lambda trial: trial["aic"])["rank"] == 3


def test_cross_validation_takes_the_best_radii_on_its_path():
    made, options = tubal(0.2)

    result = q.recover(made.data, q.TNNQRPCA(select="cross-validation"), **options)

    best = min(result.report.selection, key=lambda trial: trial["held_out_cost"])
    assert len(result.report.selection) == 6
    assert best["nuclear_radius"] == pytest.approx(q.nuclear_norm(result.low_rank), rel=0.15)
    assert best["nuclear_weight"] == pytest.approx(result.report.estimated.method.nuclear_weight)


@pytest.mark.parametrize("method", [q.TNNQRPCA(bound=0.4), q.TFQRPCA(2, 0.05, bound=0.4)])
def test_the_bound_holds_without_breaking_the_low_rank(method):
    made, options = tubal()

    result = q.recover(made.data, method, **options)

    assert max(np.abs(result.low_rank).max(), np.abs(result.sparse).max()) == pytest.approx(0.4)
    assert q.tubal_rank(result.low_rank, 0.02) < 15
    assert rms(result.low_rank, made.truth) < 0.5 * rms(made.truth)


@pytest.mark.parametrize("name", QUANTIZED)
def test_untuned_methods_beat_the_input_and_fill_gaps(name):
    made, options = levels(cube())
    mask = np.random.default_rng(0).random(made.truth.shape) < 0.1

    result = q.recover(made.data, METHODS[name](), mask=mask, **options)

    assert rms(result.low_rank, made.truth) < 0.6 * rms(result.observed, made.truth)
    assert rms(result.low_rank[mask], made.truth[mask]) < 0.11
    assert not result.sparse[mask].any()


@pytest.mark.parametrize("name", ["TNNQRPCA", "TFQRPCA"])
@pytest.mark.parametrize("noise", [None, q.Logistic(), q.Poisson(0.002, 0, 0)])
def test_unquantized_data_with_each_noise(name, noise):
    truth = cube()

    result = q.recover(spiked(noisy(truth), 2), METHODS[name](), noise=noise)

    assert rms(result.low_rank, truth) < 0.05


def test_tnn_takes_one_bit_photon_frames():
    truth = 2 * cube(8)
    made, options = levels(truth, 0, 16, q.Quantizer([0.5], (0, 2)), q.Poisson(1, 0, 0))

    assert rms(q.recover(made.data, q.TNNQRPCA(), **options).low_rank, truth) < 0.25


@pytest.mark.parametrize(
    ("by_band", "whole"), [(q.MFQRPCA(2, 0.05), q.TFQRPCA(2, 0.05)), (q.QRPCABCD(30, 50), q.TNNQRPCA(30, 50))]
)
def test_band_by_band_methods_are_the_tensor_methods_at_depth_one(by_band, whole):
    made, options = levels(cube(3))

    together, alone = q.recover(made.data, by_band, **options), q.recover(made.data[1:2], whole, **options)

    assert together.low_rank[1] == pytest.approx(alone.low_rank[0], abs=1e-5)


def test_t2m_weights_pick_the_unfolding():
    made, options = levels(cube(12))

    low_rank = q.recover(made.data, q.T2MQRPCA(nuclear_weight=0.7, weights=(1e-9, 1e-9, 1)), **options).low_rank

    assert np.linalg.matrix_rank(low_rank.reshape(12, -1), rtol=1e-4) <= 6
    assert np.linalg.matrix_rank(low_rank.reshape(-1, 56), rtol=1e-4) == 56


@pytest.mark.parametrize(("axes", "shape", "tubes"), [("CYX", (10, 40, 40), None), ("TCYX", (3, 4, 40, 40), "TC")])
def test_trpca_recovers_exactly_to_double_precision(axes, shape, tubes):
    truth = q.simulate.low_rank_tensor(shape, 3, factors="normal")
    data = spiked(truth)
    data[np.random.default_rng(0).random(shape) < 0.1] = np.nan

    result = q.recover(data, q.TRPCA(tubes=tubes, tolerance=1e-14), axes=axes)

    assert q.metrics.relative_error(result.low_rank, truth) < 1e-11
    assert result.report.estimated.method.weight == pytest.approx((40 * np.prod(shape[:-2])) ** -0.5)


def test_trpca_recovers_near_the_edge_of_its_phase_diagram():
    truth = q.simulate.low_rank_tensor((20, 60, 60), 9, factors="normal")
    data = truth + q.simulate.outliers(truth.shape, 0.17, law="signs")

    assert q.metrics.relative_error(q.recover(data, q.TRPCA()).low_rank, truth) < 1e-6


def test_axes_outside_the_tubes_are_independent_problems():
    data = spiked(cube(6)).reshape(2, 3, 48, 56)

    assert np.array_equal(q.recover(data, q.TRPCA(), axes="TCYX").low_rank[1], q.recover(data[1], q.TRPCA()).low_rank)


def test_rpca_and_snn_recover_their_own_kinds_of_rank():
    rng = np.random.default_rng(0)
    matrices = rng.normal(size=(3, 60, 2)) @ rng.normal(size=(3, 2, 60))
    tucker = np.einsum("abc,ia,jb,kc->ijk", rng.normal(size=(2, 2, 2)), *rng.normal(size=(3, 30, 2)))

    for method, truth in (q.RPCA(), matrices), (q.SNN(), tucker):
        result = q.recover(spiked(truth, 10), method, mask=rng.random(truth.shape) < 0.05)
        assert q.metrics.relative_error(result.low_rank, truth) < 1e-6


def test_a_video_splits_into_its_background_and_what_moves():
    background = cube(1)[0]
    video = np.repeat(background[None], 30, axis=0)
    for frame in range(30):
        video[frame, 5 + frame : 11 + frame, frame : frame + 4] = 1.5

    result = q.recover(video, q.TRPCA(), axes="TYX")

    assert rms(result.low_rank, background) < 0.03
    assert result.sparse[video == 1.5].min() > 0.3


@pytest.mark.parametrize("sparsity", [0.0, 0.1])
def test_a_generous_rank_does_not_run_away_in_the_dark(sparsity):
    truth = np.zeros((8, 48, 48))
    truth[:, 10:30, 15:35] = np.linspace(0.3, 0.9, 8)[:, None, None]
    quantizer, noise = q.Quantizer.uniform(6, (0, 1)), q.Logistic(0.05)
    data = q.simulate.degrade(truth, quantizer, noise, outlier_rate=sparsity).data

    result = q.recover(data, q.TFQRPCA(6, sparsity), quantizer=quantizer, noise=noise)

    assert rms(result.low_rank, truth) < 0.1
