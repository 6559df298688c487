"""Write docs/options.md from the options' own declarations."""

import inspect
from pathlib import Path

from napari_qtrpca.observation import NOISES, Quantizer
from napari_qtrpca.settings import form
from napari_qtrpca.solvers import METHODS

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
OPENING = """# Options

`scripts/make_reference.py` writes this page.

Each option has one name in Python, in a settings file and in the widget. Its flag is that name with
hyphens, as in `--max-iterations`. "auto" means that the option is left open: `None` in Python. Lists are
written with commas, and `protect` also takes ranges such as `10-14`.
"""


def table(title: str, about: str, entries: list[form.Entry]) -> str:
    rows = (f"| `{e.name}` | {e.default or 'none'} | {', '.join(e.choices)} | {e.help} |\n" for e in entries)
    head = "| Option | Default | Choices | Meaning |\n| --- | --- | --- | --- |\n"
    return f"\n## {title}\n\n{about}\n\n{head}{''.join(rows)}"


def page() -> str:
    general = [form.AXES, form.VARIABLE, form.METHOD, form.NOISE, form.TILE]
    text = OPENING + table("Every run", "In Python, `method` and `noise` take the objects below.", general)
    about = (
        f"{inspect.getdoc(Quantizer).splitlines()[0]} In Python, `levels` is `Quantizer.uniform` and none is `False`."
    )
    text += table("Quantizer", about, form.QUANTIZER)
    return text + "".join(
        table(name, inspect.getdoc(kind), form.entries_of(kind)) for name, kind in (NOISES | METHODS).items()
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
