"""The colour of a spectrum, and the search for the largest outliers. Neither needs a viewer."""

from threading import Event

import numpy as np
import pytest

import napari_qtrpca as q
from napari_qtrpca.plugin import largest
from napari_qtrpca.plugin.colour import Palette, Picture, colour_matching, is_visible_light

NANOMETRES = np.arange(380, 781, 10)


def lit(spectra, places=NANOMETRES, unit="nm", **fields):
    """One row of pixels, with a spectrum each."""
    return q.Stack(
        np.array(spectra, float).T[:, None], "CYX", wavelengths=tuple(places), wavelength_unit=unit, **fields
    )


def true_colours(stack):
    return Picture(stack, Palette.true_colour(stack)).lazy().compute()[0].astype(int)


def test_the_fit_follows_the_cie_table():
    table = [[0.3362, 0.0049, 0.4334, 1.0622], [0.0380, 0.3230, 0.9950, 0.6310], [1.7721, 0.2720, 0.0087, 0.0008]]

    assert colour_matching([450, 500, 550, 600]) == pytest.approx(np.array(table), abs=0.015)


def test_lines_have_their_hues_and_a_flat_spectrum_is_grey():
    lines = [5.0 * (place == NANOMETRES) for place in (630, 530, 450)]

    *hues, grey = true_colours(lit([*lines, np.full(len(NANOMETRES), 0.216)]))

    assert np.argmax(hues, axis=1).tolist() == [0, 1, 2]
    assert grey == pytest.approx([128] * 3, abs=1)  # sRGB's middle grey


def test_units_order_gains_and_gaps_do_not_change_the_colour():
    spectra = np.random.default_rng(0).random((3, len(NANOMETRES)))
    expected, gains = true_colours(lit(spectra)), np.linspace(1, 3, len(NANOMETRES))

    assert np.array_equal(true_colours(lit(spectra[:, ::-1], NANOMETRES[::-1] / 1000, "Micrometers")), expected)
    assert np.array_equal(true_colours(lit(spectra / gains, gains=tuple(gains))), expected)
    spectra[1] = 9999
    assert np.array_equal(true_colours(lit(spectra, nodata=9999)), expected * [[1], [0], [1]])


@pytest.mark.parametrize(
    ("places", "unit", "name"),
    [(NANOMETRES + 600, "nm", None), (NANOMETRES, "1/cm", "Raman shift"), (NANOMETRES, "nm", "excitation wavelength")],
)
def test_other_quantities_have_no_true_colour(places, unit, name):
    assert is_visible_light(lit([NANOMETRES]))
    assert not is_visible_light(lit([NANOMETRES], places, unit, spectral_name=name))


def test_false_colour_reads_three_bands_of_the_plane_that_is_asked_for():
    class Huge:
        shape, dtype = (1000, 500, 20, 30), np.dtype(float)

        def __getitem__(self, region):
            reads.append((region[0], region[1]))
            return np.full([part.stop - part.start for part in region], region[1].start / 400)

    reads, stack = [], q.Stack(Huge(), "TCYX")
    picture = Picture(stack, Palette.false_colour(stack, [400, 0, 80])).lazy()

    assert reads == []
    assert picture[7].compute()[0, 0].tolist() == [255, 0, 51]
    assert reads == [(slice(7, 8), slice(band, band + 1)) for band in (0, 80, 400)]


def test_the_largest_outliers_are_found_across_blocks_and_once_each(monkeypatch):
    monkeypatch.setattr(largest, "BLOCK_ENTRIES", 50)
    sparse = np.zeros((6, 20, 20), np.float32)
    sparse[:, 3, 3], sparse[4, 3, 4], sparse[5, 19, 0], sparse[0, 10, 10] = 5, 6, -9, 1

    found = largest.find_outliers(sparse, "CYX", Event())

    assert found == (9, [((5, 19, 0), -9), ((4, 3, 4), 6), ((0, 10, 10), 1)])
