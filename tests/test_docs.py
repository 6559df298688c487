"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from napari_qtrpca.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Blocks marked `python` or `console` run, in order. Those marked `py` or `sh` need more than a laptop."""
    return re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, qtbot):
    monkeypatch.chdir(tmp_path)
    names = {}
    try:
        for language, code in examples(page):
            if language == "python":
                exec(code, names)
                continue
            for line in code.splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert result.exit_code == 0, result.output
    finally:
        if "viewer" in names:
            names["viewer"].close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))

    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/make_reference.py"
