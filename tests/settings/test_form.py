"""Settings as text."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_qtrpca as q
from napari_qtrpca.settings import form
from napari_qtrpca.solvers import METHODS
from scenes import SIX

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
