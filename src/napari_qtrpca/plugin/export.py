"""From a click to a script: a run as Python or as a command, and its results as files."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from napari_qtrpca.options import chosen
from napari_qtrpca.plugin.subject import Subject
from napari_qtrpca.runtime.atomic import replacing
from napari_qtrpca.settings.form import to_form
from napari_qtrpca.settings.request import Settings

if TYPE_CHECKING:
    from napari_qtrpca.engine.recovery import Recovery


def _file_of(subject: Subject) -> str | None:
    files = subject.stack.files
    if len(files) > 2:
        return str(files[0].parent)
    return str(files[0]) if files else None if subject.joined else subject.first.source.path


def as_python(subject: Subject, settings: Settings, mask: str | None) -> str:
    """Code for napari's console that repeats the run."""
    arguments = [
        f"{name}={'q.' * hasattr(value, '__dataclass_fields__')}{value!r}" for name, value in chosen(settings).items()
    ]
    layers = [f"viewer.layers[{layer.name!r}]" for layer in subject.layers]
    if subject.joined or mask:
        data = f"[{', '.join(layers)}]" if subject.joined else layers[0]
        arguments += [f"mask=viewer.layers[{mask!r}]"] * bool(mask)
        imports = "import napari_qtrpca as q\nfrom napari_qtrpca.plugin import recover_layer"
        return f"{imports}\n\nresult = recover_layer({', '.join([data, *arguments])}).wait()\n"
    return f"import napari_qtrpca as q\n\nresult = q.recover({', '.join([layers[0], *arguments])})\n"


def as_command(subject: Subject, settings: Settings) -> str:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if text == "yes" else f"={text.replace(', ', ',')}")
        for name, text in to_form(settings).items()
    ]
    words = ["qtrpca", "recover", _file_of(subject) or "INPUT", "--out", "results", *flags]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def save_results(recovery: Recovery, folder: Path) -> Path:
    """Write what the command would, under a name that nothing in `folder` has yet. Returns the report's path."""
    from napari_qtrpca import io
    from napari_qtrpca.batch import outputs_of
    from napari_qtrpca.results import save_part

    stem = name = re.sub(r"[^\w .-]", "_", recovery.like.name).strip(" .") or "layer"
    for number in range(2, 10_000):
        format, parts, report = outputs_of(recovery.like, name, folder, None)
        if not any(file.exists() for path in (report, *parts.values()) for file in io.files_of(path)):
            break
        name = f"{stem}_{number}"
    for part, path in parts.items():
        save_part(path, getattr(recovery, part), recovery.like, part, format=format)
    with replacing(report) as draft:
        draft.write_text(recovery.report.to_json(), encoding="utf-8")
    return report
