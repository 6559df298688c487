"""The recipes under "Adding things" in the manual. That for a format is among the tests of `io`."""

from typing import ClassVar, Literal

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import ndimage, stats

import napari_qtrpca as q
from napari_qtrpca.auto.loop import WARM_PASSES
from napari_qtrpca.auto.priors import PRIORS
from napari_qtrpca.auto.priors.base import Estimate, Prior
from napari_qtrpca.cli import main
from napari_qtrpca.observation.noise import NOISES, Dither
from napari_qtrpca.options import option, options
from napari_qtrpca.solvers import METHODS, auto
from napari_qtrpca.solvers.base import Method, Parts, Step
from scenes import SIX, cube, levels, noisy, rms

TRUTH = cube(24, 64, 64)


@options
class Median(Method):
    """A median filter."""

    uses_noise: ClassVar[bool] = False

    size: int = option("The side of the window.", default=3)

    def steps(self, observed, start=None):
        low_rank = ndimage.median_filter(observed.mean, self.size, axes=(-2, -1))
        yield Step(lambda: Parts(low_rank, observed.mean - low_rank), residual=0.0)


@options
class Blur(Prior):
    """Smooth images."""

    def denoise(self, seen, pilot, workspace):
        return Estimate(ndimage.uniform_filter(seen.values, (1, 3, 3)), leverage=1 / 9)


@options
class Laplace(Dither):
    """Laplace noise."""

    variance_of_unit_scale: ClassVar[float] = 2.0
    log_cdf = staticmethod(stats.laplace.logcdf)
    log_density = staticmethod(stats.laplace.logpdf)

    @staticmethod
    def draw_standard(rng, shape):
        return rng.laplace(size=shape)


def test_a_method(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "Median", Median)
    np.save(tmp_path / "a.npy", data := noisy(TRUTH))
    (tmp_path / "settings.json").write_text('{"given": {"method": {"name": "Median", "size": 5}}}')

    arguments = "recover", tmp_path / "a.npy", "--out", tmp_path, "--settings", tmp_path / "settings.json"
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0

    assert np.array_equal(np.load(tmp_path / "a_low_rank.npy"), ndimage.median_filter(data, (1, 5, 5)))
    assert q.Report.load(tmp_path / "a_report.json").given.method == Median(5)


@pytest.mark.parametrize("quantized", [False, True])
def test_a_prior(monkeypatch, quantized):
    monkeypatch.setattr(auto, "PriorName", Literal[auto.PriorName, "blur"])
    monkeypatch.setitem(PRIORS, "blur", lambda effort, sizes: [Blur()] * 4)
    made, given = levels(TRUTH, 0.05)
    data, given = (made.data, given) if quantized else (noisy(TRUTH, 0.1), {})

    result = q.recover(data, q.Auto(prior="blur"), **given)

    assert result.report.iterations <= WARM_PASSES + 4
    assert rms(result.low_rank, TRUTH) < 0.5 * rms(result.observed, TRUTH)


@pytest.mark.parametrize("method", [q.Auto(), q.TNNQRPCA()])
@pytest.mark.parametrize("quantizer", [None, SIX])
def test_a_noise_law(tmp_path, monkeypatch, method, quantizer):
    monkeypatch.setitem(NOISES, "Laplace", Laplace)
    data = q.simulate.degrade(TRUTH, quantizer, Laplace(0.06)).data

    result = q.recover(data, method, quantizer=quantizer, noise=Laplace())

    (tmp_path / "report.json").write_text(result.report.to_json())
    found = q.Report.load(tmp_path / "report.json").estimated.noise
    assert type(found) is Laplace
    assert np.mean(found.scale) == pytest.approx(0.06, rel=0.2)
    assert "Laplace" in found.describe()
    assert rms(result.low_rank, TRUTH) < 0.5 * rms(result.observed, TRUTH)
