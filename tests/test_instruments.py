"""Real kinds of noise and corruption, with no settings, and no harm to real signal."""

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.solvers import METHODS
from scenes import cube, noisy, rms

TRUTH = cube(24, 64, 72)


def test_noise_that_differs_by_band_and_a_band_of_noise():
    deviations = np.linspace(0.01, 0.08, 24)
    deviations[7] = 3

    result = q.recover(noisy(TRUTH, deviations[:, None, None]))

    assert result.report.estimated.noise.scale == pytest.approx(deviations, rel=0.2)
    assert "by band" in result.report.summary
    assert rms(np.delete(result.low_rank - TRUTH, 7, axis=0)) < 0.01


@pytest.mark.parametrize(
    ("photons", "gain", "offset", "read"),
    [(20, 4, 100, 3), (500, 0.5, 0, 0), (3, 1, 0, 0), (0.3, 1, 0, 0), (0.5, 7, 0, 0)],
)
def test_photon_noise_is_recognised_and_keeps_each_bands_flux(photons, gain, offset, read):
    light = gain * photons * np.maximum(TRUTH - 0.3, 0)
    data = np.rint(q.simulate.add_noise(offset + light, q.Poisson(gain, offset, read))).astype(np.uint16)

    result = q.recover(data)

    assert "photon noise" in result.report.summary
    assert result.report.estimated.quantizer is False
    assert result.report.estimated.noise.gain == pytest.approx(gain, rel=0.2)
    assert result.low_rank.min() >= 0
    assert result.low_rank.mean(axis=(1, 2)) - offset == pytest.approx(data.mean(axis=(1, 2)) - offset, rel=0.02)
    assert result.report.outlier_share < 1e-3
    assert rms(result.low_rank, offset + light) < 0.4 * rms(data, offset + light)


def test_one_bit_frames_give_photons_a_frame():
    frames = np.random.default_rng(0).poisson(2 * TRUTH, (8, *TRUTH.shape)) > 0

    result = q.recover(frames, axes="RCYX", quantizer=q.Quantizer([0.5], (0, 2)), noise=q.Poisson(1, 0, 0))

    assert rms(result.low_rank, 2 * TRUTH) < 0.07


def test_saturated_values_are_censored_not_believed():
    result = q.recover(np.minimum(noisy(TRUTH), 0.7))

    over = TRUTH > 0.75
    assert "clipped" in result.report.summary
    assert rms(result.low_rank[over], TRUTH[over]) < 0.65 * rms(0.7, TRUTH[over])
    assert result.report.outlier_share < 0.005


@pytest.mark.parametrize("name", ["Auto", "TNNQRPCA", "TRPCA"])
@pytest.mark.parametrize("factor", [1e-9, 1e12, 1e-200])
def test_rescaling_the_input_rescales_the_result(name, factor):
    data = noisy(cube()).astype(float) - 0.4

    plain, scaled = (q.recover(data * each, METHODS[name]()).low_rank / each for each in (1, factor))

    assert rms(scaled, plain) < 1e-3


@pytest.mark.parametrize("offset", [-1e3, 1e9])
def test_data_far_from_zero(offset):
    assert rms(q.recover(noisy(TRUTH).astype(float) + offset).low_rank - offset, TRUTH) < 0.008


@pytest.mark.parametrize("deviation", [0, 20])
def test_one_zero_in_a_bright_uint16_cube_does_not_wrap(deviation):
    data = np.rint(noisy(np.full((8, 32, 32), 60000.0), deviation)).astype(np.uint16)
    data[3, 10, 12] = 0

    result = q.recover(data)

    assert result.low_rank[3, 10, 12] == pytest.approx(60000, abs=30)
    assert result.sparse[3, 10, 12] == pytest.approx(-60000, abs=30)


def test_stripes_dead_lines_and_bad_pixels_go_to_the_sparse_part():
    data = noisy(TRUTH, 0.02)
    data[3, :, 20] += 0.1
    data[9, 30] -= 0.08
    data[:, :, 50] += 0.15
    data[15, :, 33] = 0
    data[:, 10, 10] += 0.6
    data[:, 50, 60] = 1.2

    result = q.recover(data)

    for word in "stripes", "dead lines", "hot pixels":
        assert word in result.report.summary
    for place in (
        np.s_[3, :, 20],
        np.s_[9, 30],
        np.s_[:, :, 50],
        np.s_[15, :, 33],
        np.s_[:, 10, 10],
        np.s_[:, 50, 60],
    ):
        assert rms(result.low_rank[place], TRUTH[place]) < 0.025
        assert rms(result.despiked[place], TRUTH[place]) < 0.035


@pytest.mark.parametrize(("bands", "rate"), [(1, 0.05), (3, 0.1), (24, 0.25)])
def test_dense_random_outliers(bands, rate):
    truth = cube(bands, 64, 72)

    result = q.recover(noisy(truth, 0.02) + q.simulate.outliers(truth.shape, rate, 2))

    assert rms(result.low_rank, truth) < 0.025


def raman_map():
    rng = np.random.default_rng(0)
    clean = 100 * cube(200, 32, 32)
    clean[80] += rng.uniform(20, 200, (32, 32))
    return clean, noisy(clean, 1)


def test_a_shared_narrow_line_stays_and_spikes_go():
    clean, data = raman_map()
    hits = tuple(np.random.default_rng(1).integers(0, (200, 32, 32), (10, 3)).T)
    data[hits] += 150
    data[120:127, 5, 6] += 300

    result = q.recover(data)

    assert rms(result.low_rank[80], clean[80]) < 1.2
    assert result.sparse[hits] == pytest.approx(150, abs=5)
    assert result.sparse[120:127, 5, 6] == pytest.approx(300, abs=5)
    assert np.count_nonzero(result.sparse) <= 22
    assert np.array_equal(result.despiked[result.sparse == 0], data[result.sparse == 0])
    assert result.low_rank + result.sparse + result.residual == pytest.approx(data, abs=1e-3)


def test_protected_bands_have_no_outliers():
    _, data = raman_map()
    data[[30, 40], 7, 7] += 100

    result = q.recover(data, q.Auto(protect=[30]))

    assert not result.sparse[30].any()
    assert result.low_rank[30, 7, 7] > data[30, 7, 7] - 15
    assert result.sparse[40, 7, 7] > 90


@pytest.mark.parametrize(
    ("place", "height"),
    [(np.s_[10:19, 20, 20], 6), (np.s_[12, 30:33, 40:43], 4), (np.s_[:, 40, 9], 6), (np.s_[5, 8, 8], 12)],
)
def test_a_rare_real_feature_is_never_dropped_with_the_noise(place, height):
    feature = np.zeros_like(TRUTH)
    feature[place] = 0.02 * height
    feature[1::2, 40, 9] *= -1

    result = q.recover(noisy(TRUTH + feature, 0.02))

    assert np.vdot(result.low_rank + result.sparse - TRUTH, feature) > 0.7 * np.vdot(feature, feature)


def test_a_transient_keeps_its_height_in_the_clean_part():
    y, x = np.mgrid[:64, :72]
    transient = np.exp(-(np.arange(30.0) - 12) / 3)[:, None, None] * np.exp(-((y - 30) ** 2 + (x - 40) ** 2) / 18)
    transient[:12] = 0
    movie = 10 * cube(1, 64, 72) + 25 * transient

    low_rank = q.recover(np.random.default_rng(0).poisson(movie), axes="TYX").low_rank

    assert low_rank[12, 29:32, 39:42].mean() == pytest.approx(movie[12, 29:32, 39:42].mean(), rel=0.12)


@pytest.mark.parametrize("bands", [slice(0, 1), slice(0, 3)])
@pytest.mark.parametrize("deviation", [2.5, 6])
def test_a_nearly_clean_photograph_gets_better(bands, deviation):
    truth = np.moveaxis(np.asarray(q.read(q.samples.path_of("photograph")).data, float), -1, 0)[bands]

    assert rms(q.recover(noisy(truth, deviation)).low_rank, truth) < 0.95 * deviation


@pytest.mark.parametrize("name", METHODS)
def test_nan_infinity_masks_and_masked_arrays_are_the_same_gaps(name):
    data = noisy(cube(16, 32, 32))
    gaps = np.random.default_rng(0).random(data.shape) < 0.05
    forms = (
        (np.where(gaps, np.nan, data), None),
        (np.where(gaps, -np.inf, data), None),
        (np.ma.array(data + gaps, mask=gaps), None),
        (data - gaps, gaps),
    )

    first, *others = (q.recover(form, METHODS[name](), mask=mask) for form, mask in forms)

    assert np.isfinite(first.low_rank).all()
    assert not first.outlier_probability[gaps].any()
    assert all(np.array_equal(first.low_rank, other.low_rank) for other in others)


def test_gaps_are_filled_but_wholly_invalid_pixels_and_bands_stay_nan():
    mask = np.random.default_rng(0).random(TRUTH.shape) < 0.3
    mask[5], mask[:, :20, :10] = True, True
    void = mask.all(axis=0) | mask.all(axis=(1, 2), keepdims=True)

    result = q.recover(noisy(TRUTH, 0.005), mask=mask, tile=40)

    assert np.array_equal(np.isnan(result.low_rank), void)
    assert rms(result.low_rank[mask & ~void], TRUTH[mask & ~void]) < 0.004
    assert result.report.outlier_share < 1e-3


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("value", [0, 1])
def test_a_constant_stack_is_its_own_clean_part(name, value):
    result = q.recover(np.full((8, 16, 16), value), METHODS[name]())

    assert result.low_rank == pytest.approx(value, abs=1e-4)
    assert not result.sparse.any()


def test_valid_data_is_found_in_one_corner_and_its_absence_is_an_error():
    data = np.full((8, 700, 700), np.nan, np.float32)
    with pytest.raises(q.InputError, match="no valid data"):
        q.recover(data)
    data[:, :30, :30] = noisy(truth := cube(8, 30, 30))

    assert rms(q.recover(data, tile=200).low_rank[:, :30, :30], truth) < 0.018


def test_the_report_says_where_structure_is_left():
    truth = np.full((8, 96, 96), 0.5)
    truth[:, 64:, 32:64] = cube(8, 32, 32)

    good, poor = (q.recover(noisy(truth, 0.01), method).report for method in (None, q.TFQRPCA(2, 0)))

    assert good.leftover == []
    assert poor.leftover[0].region == {"C": (0, 8), "Y": (64, 96), "X": (32, 64)}
    assert "Y 64:96, X 32:64" in poor.residual


def test_an_object_off_the_samples_lattice_sets_the_noise():
    truth = np.full((4, 1000, 1000), 5.0)
    truth[:, 200:290, 200:290] += 2000 * cube(4, 90, 90)

    result = q.recover(np.random.default_rng(0).poisson(truth), q.Auto("fast"))

    assert rms(result.low_rank[:, 200:290, 200:290], truth[:, 200:290, 200:290]) < 20


@pytest.mark.parametrize("bands", [1, 16])
def test_sharp_beads_stay_in_the_clean_part(bands):
    y, x = np.mgrid[:64, :64]
    beads = sum(1000 * np.exp(-((y - row) ** 2 + (x - row // 2 - 9) ** 2) / 0.72) for row in range(8, 60, 9))
    truth = np.broadcast_to(20 + beads, (bands, 64, 64))

    assert q.recover(noisy(truth, 5)).low_rank[truth > 900] == pytest.approx(1020, abs=25)


def test_a_band_far_brighter_than_its_neighbours_is_denoised():
    gains = np.where(np.arange(8) == 3, 10, 1)[:, None, None]

    assert rms(q.recover(gains * noisy(cube(8))).low_rank[3] / 10, cube(8)[3]) < 0.012


def test_stray_photons_make_no_dots():
    assert q.recover(np.random.default_rng(0).poisson(0.2 * cube(8, 96, 96))).low_rank.max() < 0.35


def test_a_wide_hole_in_one_band_is_filled_from_the_others():
    data = noisy(TRUTH, 0.01)
    data[5, 15:50, 15:50] = np.nan

    assert rms(q.recover(data).low_rank[5, 15:50, 15:50], TRUTH[5, 15:50, 15:50]) < 0.02


def test_a_no_data_border_makes_no_stripes():
    truth = np.linspace(1, 2, 30)[:, None, None] * np.add.outer(np.linspace(0, 200, 64), 10 * np.sin(np.arange(64) / 9))
    data = noisy(truth, 1)
    data[:, :8] = np.nan

    assert rms(q.recover(data).low_rank[:, 8:12], truth[:, 8:12]) < 0.3


def test_wild_values_spoil_nothing_else():
    data = noisy(TRUTH)
    data[:, :3, :3], data[4, 30, 30] = -3.4e38, 1e7

    result = q.recover(data)

    assert np.isnan(result.low_rank[:, :3, :3]).all()
    assert rms(result.low_rank, TRUTH) < 0.008


def test_grey_saved_as_colour_is_denoised_like_grey():
    grey = noisy(TRUTH[:1])

    assert rms(q.recover(np.repeat(grey, 3, axis=0)).low_rank, TRUTH[0]) < 1.1 * rms(q.recover(grey).low_rank, TRUTH[0])
