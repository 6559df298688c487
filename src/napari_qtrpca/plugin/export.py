"""From a click to a script: a run as Python or as a command."""

import os
import shlex
import subprocess

from napari_qtrpca import io
from napari_qtrpca.options import chosen
from napari_qtrpca.plugin.subject import Subject
from napari_qtrpca.settings import form
from napari_qtrpca.settings.request import Settings


def _file_of(subject: Subject) -> str | None:
    if files := subject.stack.files:
        is_folder_of_bands = len(files) > 1 and subject.stack.band_names == tuple(map(io.stem_of, files))
        return str(files[0].parent if is_folder_of_bands else files[0])
    return None if subject.joined else subject.first.source.path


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


def _flag(name: str, text: str) -> str:
    flag = f"--{name.replace('_', '-')}"
    if name in (entry.name for entry in (form.VARIABLE, *form.REFERENCES)):
        return f"{flag}={text}"
    return flag if text == "yes" else f"{flag}={text.replace(', ', ',')}"


def as_command(subject: Subject, settings: Settings) -> str:
    """A line for this system's shell that repeats the run."""
    flags = [_flag(name, text) for name, text in form.to_form(settings).items()]
    words = ["qtrpca", "recover", _file_of(subject) or "INPUT", "--out", "results", *flags]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
