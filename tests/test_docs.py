"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.ndimage import median_filter

import napari_qtrpca as q
from napari_qtrpca.cli import main

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]
MOVIES, SPECTROSCOPY = DOCS / "movies.md", DOCS / "spectroscopy.md"


def examples(page):
    """Blocks marked `python` or `console` run, in order. Those marked `py` or `sh` need more than a laptop."""
    return re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def run_examples(tmp_path, monkeypatch, qtbot):
    """Runs a page's examples in an empty folder, and gives the names that they define."""
    monkeypatch.chdir(tmp_path)
    names = {}

    def run(page):
        for language, code in examples(page):
            if language == "python":
                exec(code, names)
                continue
            for line in code.splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert result.exit_code == 0, result.output
        return names

    yield run
    if "viewer" in names:
        names["viewer"].close()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page not in (MOVIES, SPECTROSCOPY)],
    ids=lambda page: page.name,
)
def test_examples_run(page, run_examples):
    run_examples(page)


def test_the_movie_tutorial_keeps_the_flashes_and_the_scales(run_examples):
    names = run_examples(MOVIES)

    movie, trace, saved = names["movie"], names["trace"], q.read("clean.ome.tif")
    assert set(names["result"].report.faults) == set(names["blinking"].report.faults) == {"hot-pixels"}
    assert (trace[:20].argmax(), 20 + trace[20:].argmax()) == (8, 25)
    np.testing.assert_allclose(trace, np.asarray(movie.data)[:, 48:80, 48:80].mean(axis=(1, 2)), rtol=0.02)
    assert (saved.axes, saved.scale) == ("TYX", movie.scale)


def test_the_spectroscopy_tutorial_changes_only_the_spikes(run_examples):
    names = run_examples(SPECTROSCOPY)

    paths = "reaction.csv", "clean/reaction_despiked.csv", "clean/reaction_sparse.csv", "protected.csv"
    raw, despiked, spikes, protected = (np.asarray(q.read(path).data) for path in paths)
    rays = raw - median_filter(raw, (5, 1), mode="mirror") > 300  # the sample's are 400 counts or more
    np.testing.assert_array_equal(spikes != 0, rays)
    np.testing.assert_array_equal(despiked[~rays], raw[~rays])
    np.testing.assert_allclose(despiked + spikes, raw)
    assert protected[10, 350] == raw[10, 350] + 500
    np.testing.assert_array_equal(names["result"].sparse != 0, rays)

    shown = re.search(r"```csv\n(.*?)```", SPECTROSCOPY.read_text("utf-8"), re.DOTALL)[1].replace("…", "").splitlines()
    written = Path(paths[1]).read_text("utf-8-sig").splitlines()
    assert [row[: len(start)] for row, start in zip(written, shown, strict=False)] == shown


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")

    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))

    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/make_reference.py"
