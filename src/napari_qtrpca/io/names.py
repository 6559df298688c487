"""What the names of files tell, without opening them."""

import os
import re
from pathlib import Path

from napari_qtrpca.engine.parts import RESULTS
from napari_qtrpca.io import formats


def natural_order(path: Path) -> tuple[list[int | str], str]:
    """A sort key that puts band2 before band10, and that no two names share."""
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def visible_in(folder: Path) -> list[Path]:
    """All that a folder holds and does not hide, in natural order."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural_order)


def stem_of(path: Path) -> str:
    """The name without its format's endings.

    Examples
    --------
    >>> stem_of(Path("scan.v2.OME.tif"))
    'scan.v2'
    """
    endings = (ending for record in formats.RECORDS for ending in record.all_endings)
    words = sorted({re.escape(word) for ending in endings for word in ending.split(".") if word})
    return re.sub(rf"(?<=.)(\.({'|'.join(words)}))+$", "", path.name, flags=re.IGNORECASE)


def identity_of(path: Path) -> Path:
    """One path for each stack, however it was named: links are followed, and an ENVI pair goes by its header."""
    record = formats.of_path(path) if path.is_file() else None
    main_file = record.companions.main_file(path) if record and record.companions else None
    return Path(os.path.realpath(main_file or path))


def files_behind(path: Path) -> list[Path]:
    """The files that a stack may be read from, as far as their names tell. `Stack.files` is the exact list.

    A folder of bands gives none, because results may be written into it.
    """
    record = formats.of_path(path)
    if record is None and path.is_dir():
        return []
    if record and record.companions and path.is_file():
        main_file = record.companions.main_file(path) or path
        return list(dict.fromkeys([path, main_file, *record.companions.files(main_file)]))
    return [path]


def files_of(path: Path) -> list[Path]:
    """Every file that writing `path` makes. The one that names the whole comes first."""
    writer = next(iter(formats.writers_for(path).values()), None)
    return writer.files_of(path) if writer else [path]


def is_result(path: Path) -> bool:
    """Whether a batch wrote this file, going by its name and the report or tiles beside it."""
    stem = stem_of(path)
    names = (stem.removesuffix(f"_{part}") for part in RESULTS if stem.endswith(f"_{part}"))
    return any(
        path.with_name(f"{name}_report.json").exists() or path.with_name(f".{name}_report.tiles").exists()
        for name in names
    )
