"""Reports, settings files and their text form."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_qtrpca as q
from napari_qtrpca.settings import form
from napari_qtrpca.solvers import METHODS
from scenes import SIX, cube, levels, noisy

FULL = q.Settings(
    q.TFQRPCA(3, 0.1, tubes="TC"),
    "TCYX",
    q.Quantizer([0.5], (0, 1), (7, 9), fit_boundaries=True),
    q.Poisson(2, None, (1, 2)),
    "whole",
    "Cube/A",
)
NAMES = sorted(
    {"method", "noise", "tile", "levels", "quantizer"}
    | {e.name for kind in (*METHODS.values(), q.Quantizer, q.Poisson, q.Gaussian) for e in form.entries_of(kind)}
)


@pytest.mark.parametrize(
    "settings",
    [
        FULL,
        q.Settings(q.Auto("best", protect=(1, 5)), quantizer=False, noise=q.Logistic(1e-9), tile=64),
        q.Settings(),
    ],
)
def test_settings_survive_json_and_text(tmp_path, settings):
    (tmp_path / "a.json").write_text(q.Report(given=settings).to_json())

    assert q.Report.load(tmp_path / "a.json").given == settings
    assert form.from_form(form.to_form(settings)) == settings


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("quantized", [True, False])
def test_replaying_a_report_repeats_the_run(tmp_path, name, quantized):
    data = levels(cube(8, 30, 36))[0].data if quantized else noisy(cube(8, 30, 36))
    first = q.recover(data, METHODS[name]())
    (tmp_path / "a.json").write_text(first.report.to_json())

    report = q.Report.load(tmp_path / "a.json")
    options = vars(report.settings(replay=True)).copy()
    del options["variable"]

    assert report.settings() == q.Settings(METHODS[name]())
    assert np.array_equal(q.recover(data, **options).low_rank, first.low_rank)


def test_a_report_of_format_1_opens_whole():
    path = Path(__file__).with_name("report_format_1.json")

    assert json.loads(q.Report.load(path).to_json()) == json.loads(path.read_text())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hand_written_file(tmp_path, encoding):
    text = '{\r\n "Given": {"Method": {"name": "tf-qrpca", "Rank": "2"}, "noise": "logistic", "tile": "Whole"}\r\n}'
    (tmp_path / "a.json").write_bytes(text.encode(encoding))

    assert q.Report.load(tmp_path / "a.json").given == q.Settings(q.TFQRPCA(2), noise=q.Logistic(), tile="whole")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2}', "Upgrade"),
        ('{"axes": "CYX"}', '"given"'),
        ('{"given": {"tile": 64, "tile": 32}}', "twice"),
        ('{"given": {"mehtod": "Auto"}}', "mehtod"),
        ('{"given": {"method": {"name": "TFQRPCA", "rank": 0}}}', "rank"),
        ('{"given": {},}', "line 1"),
        ("[" * 100_000, "not a settings file"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)

    with pytest.raises(q.InputError, match=rf"a\.json.*{message}"):
        q.Report.load(tmp_path / "a.json")


def test_text_takes_lists_ranges_and_auto():
    texts = {
        "levels": "6",
        "protect": "1, 4-6",
        "noise": "GAUSSIAN",
        "scale": "1e-6; 2e-6",
        "quality": "Best",
        "prior": "Auto",
    }

    assert form.from_form(texts) == q.Settings(
        q.Auto("best", protect=(1, 4, 5, 6)), quantizer=SIX, noise=q.Gaussian((1e-6, 2e-6))
    )
    with pytest.raises(q.InputError, match="TFQRPCA"):
        form.from_form({"rank": "3"})


WORDS = st.sampled_from(
    [*METHODS, "Poisson", "none", "whole", "1,2", "0-9999999", "nan", "1e999", "-1", "2", "0.5", "", "yes"]
) | st.text(max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*NAMES, "name", "self"]), inner, max_size=3)
    ),
)


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from(NAMES), WORDS, max_size=4),
    st.dictionaries(st.sampled_from(list(vars(FULL))), VALUES, max_size=3),
)
def test_any_text_or_json_gives_settings_that_round_trip_or_an_input_error(tmp_path, texts, fields):
    with contextlib.suppress(q.InputError):
        parsed = form.from_form(texts)
        assert form.from_form(form.to_form(parsed)) == parsed
    (tmp_path / "a.json").write_text(json.dumps({"given": fields}))
    with contextlib.suppress(q.InputError):
        report = q.Report.load(tmp_path / "a.json")
        assert q.Report.model_validate_json(report.to_json()).given == report.given
