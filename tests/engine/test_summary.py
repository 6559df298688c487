"""The report's one line."""

import numpy as np
import pytest

import napari_qtrpca as q
from scenes import cube, levels, noisy

TRUTH = cube(8, 40, 48)


@pytest.mark.parametrize(
    ("noise", "words"),
    [
        (
            q.Poisson((0.517, 0.805), (401, 425.6), (4.7, 5.2), curvature=-1e-4),
            "photon noise, gain 0.52 to 0.81 by band",
        ),
        (q.Poisson((120, 341), 0, 0), "photon noise, gain 120 to 340 by band"),
        (q.Gaussian((2.001, 2.002)), "Gaussian noise, scale about 2"),
        (q.Gaussian(2, drift=(1, 1.01), correlation_x=0), "Gaussian noise, scale 2"),
        (q.Gaussian(2, drift=(1, 1.4)), "Gaussian noise, scale 2, drifting by 40%"),
        (q.Gaussian(2, correlation_x=0.4, correlation_y=0.2), "Gaussian noise, scale 2, correlated along YX"),
    ],
)
def test_the_noise_takes_a_few_words(noise, words):
    assert noise.describe() == words


def test_blank_areas_are_not_outliers_and_a_blend_has_no_weights():
    data = noisy(TRUTH) + 1
    data[3, 20, 30] += 5
    data[:, :, :12] = 0

    report = q.recover(data, q.Auto(prior="0.7 patches + 0.3 local", remove="spikes"), noise=q.Gaussian(0.03)).report

    assert report.summary == (
        "8 bands along C, Gaussian noise, scale 0.03, prior patches + local, "
        "under 0.01% outliers (spikes), with blank areas"
    )


@pytest.mark.parametrize("quantized", [False, True])
def test_denoising_alone_names_no_fault(quantized):
    data = levels(TRUTH)[0].data if quantized else noisy(TRUTH) + 3 * (np.arange(48) == 20)

    report = q.recover(data, q.Auto("fast", "patches", remove="none")).report

    assert report.faults == {}
    assert report.summary.endswith("no outliers removed")
