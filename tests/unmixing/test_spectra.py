import numpy as np
import pytest

import napari_qtrpca as q
from dyes import (
    AMOUNTS,
    NAMES,
    SPECTRA,
    WAVELENGTHS,
    counted,
    emission,
    lambda_stack,
    mixed,
    pure_labels,
    table,
    totals,
)
from napari_qtrpca.unmixing.spectra import dyes_from

STACK = lambda_stack(mixed())
FINE = np.arange(350.0, 800)
SHAPES = SPECTRA / SPECTRA.sum(axis=1, keepdims=True)


def band_means(widths):
    bands = zip(WAVELENGTHS, np.broadcast_to(widths, 12), strict=True)
    return np.array([emission(centre + width * np.linspace(-0.5, 0.5, 999)).mean(axis=1) for centre, width in bands]).T


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_table_on_the_bands_is_taken_as_it_is(tmp_path, order):
    dyes = dyes_from(table(tmp_path / "dyes.csv", WAVELENGTHS[order], SPECTRA[:, order]), STACK)

    assert dyes.names == NAMES
    np.testing.assert_allclose(dyes.spectra, SPECTRA)


def test_a_fine_table_in_another_unit_is_averaged_over_each_band(tmp_path):
    path = table(tmp_path / "dyes.csv", FINE / 1000, emission(FINE), "Wavelength [um]")

    np.testing.assert_allclose(dyes_from(path, STACK).spectra, band_means(20), atol=1e-3)


def test_a_wider_band_collects_more_light_unless_it_is_calibrated(tmp_path):
    path, widths = table(tmp_path / "dyes.csv", FINE, emission(FINE)), np.tile([10.0, 30.0], 6)
    stack = STACK.but(bandwidths=tuple(widths))

    np.testing.assert_allclose(dyes_from(path, stack).spectra, band_means(widths) * widths / 20, atol=2e-3)
    np.testing.assert_allclose(dyes_from(path, stack.but(format="envi")).spectra, band_means(widths), atol=2e-3)


def test_a_spectrum_that_has_faded_is_zero_beyond_its_end_and_another_leaves_bands_out(tmp_path):
    faded = table(tmp_path / "faded.csv", FINE, np.where(emission(FINE) > 0.002, emission(FINE), np.nan))
    cut = table(tmp_path / "cut.csv", FINE[:270], emission(FINE[:270]))

    np.testing.assert_allclose(dyes_from(faded, STACK).spectra, band_means(20), atol=3e-3)
    found = q.unmix(STACK, cut, noise=q.Gaussian(1))
    assert found.warnings == ["The spectra do not cover 2 of the 12 bands, which stayed out of the fit."]
    np.testing.assert_allclose(totals(found.amounts), totals(AMOUNTS), rtol=0.03)


@pytest.mark.parametrize(
    ("title", "message"), [("wavelength (µm)", "do not overlap the bands"), ("Raman shift (cm-1)", "are in cm-1")]
)
def test_a_table_of_other_wavelengths_is_refused(tmp_path, title, message):
    with pytest.raises(q.InputError, match=message):
        dyes_from(table(tmp_path / "dyes.csv", title=title), STACK)


@pytest.mark.parametrize("text", ["channel,A,B\nred,1,3\ngreen,2,4\n", "band,A,B\n1,2,4\n2,1,3\n"])
def test_a_short_table_is_matched_by_its_channels_names_or_their_order(tmp_path, text):
    (tmp_path / "dyes.csv").write_text(text)

    dyes = dyes_from(tmp_path / "dyes.csv", q.Stack(np.ones((2, 4, 4)), "CYX", band_names=("green", "red")))

    assert (dyes.names, dyes.spectra.tolist()) == (("A", "B"), [[2, 1], [4, 3]])


def test_a_dyes_column_is_not_taken_for_the_wavelengths(tmp_path):
    with pytest.raises(q.InputError, match="in its first column"):
        dyes_from(table(tmp_path / "dyes.csv", SPECTRA[1], title="YFP"), q.Stack(mixed(), "CYX"))


def test_a_square_table_must_say_its_direction(tmp_path):
    (tmp_path / "dyes.csv").write_text("dye,red,green\nA,1,2\nB,3,4\n")

    with pytest.raises(q.InputError, match="as many dyes as bands"):
        dyes_from(tmp_path / "dyes.csv", q.Stack(np.ones((2, 4, 4)), "CYX"))


def test_stacks_of_one_dye_lose_their_background_and_give_their_names(tmp_path):
    background = np.linspace(90, 120, 12)[:, None, None]
    alone = [counted(mixed(20 * AMOUNTS[[dye]], SPECTRA[[dye]]) + background) for dye in range(3)]
    paths = [q.write(tmp_path / f"{name}.tif", lambda_stack(each)) for name, each in zip(NAMES, alone, strict=True)]

    for given in paths, dict(zip(NAMES, alone, strict=True)):
        dyes = dyes_from(given, STACK)

        assert (dyes.names, dyes.warnings) == (NAMES, ())
        np.testing.assert_allclose(dyes.spectra, SHAPES, atol=0.004)


def test_an_evenly_lit_stack_keeps_its_spectrum_with_a_warning():
    dyes = dyes_from([counted(mixed(np.full((1, 48, 48), 100), SPECTRA[:1]))], STACK)

    np.testing.assert_allclose(dyes.spectra, SHAPES[:1], atol=0.004)
    assert "evenly lit" in dyes.warnings[0]


@pytest.mark.parametrize("painted_band", [None, 5])
@pytest.mark.parametrize("offset", [0, 100])
def test_regions_give_their_spectra_without_the_offset(offset, painted_band):
    labels = pure_labels() * 2
    if painted_band:
        labels = labels * (np.arange(12) == painted_band)[:, None, None]

    found = q.unmix(counted(mixed()) + offset, regions=labels, noise=q.Poisson(1, offset, 0))

    assert (found.names, found.warnings) == (("region 2", "region 4", "region 6"), [])
    np.testing.assert_allclose(found.spectra, SHAPES, atol=0.006)
    np.testing.assert_allclose(totals(found.amounts), totals(AMOUNTS) * SPECTRA.sum(axis=1), rtol=0.02)
