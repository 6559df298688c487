"""The files beside an image that give its place on a map, its mask or its bands' meaning."""

import glob
import re
from pathlib import Path

MEANING_ENDINGS = ".aux.xml", ".msk"
OVERVIEW_ENDINGS = ".ovr", ".msk.ovr"
PROJECTION_ENDING = ".prj"
TIFF_ENDINGS = ".tif", ".tiff"
OPENINGS = {".tab": rb"\W*!table", PROJECTION_ENDING: rb"\W*\w+\s*\["}
"""How a MapInfo table and a coordinate system begin. Tables of data and other programs' projects end the same."""


def beside(path: Path, stem: str, endings: tuple[str, ...]) -> list[Path]:
    """The files next to `path` with this stem and one of the endings, in lower, upper or title case."""
    found: dict[int | str, Path] = {}
    for ending in endings:
        for spelling in ending.lower(), ending.upper(), ending.title():
            candidate = path.with_name(stem + spelling)
            if candidate.is_file():
                # On a disk that ignores case, all three spellings are one file.
                found.setdefault(candidate.stat().st_ino or candidate.name.lower(), candidate)
    return list(found.values())


def _world_files(image: Path) -> list[Path]:
    """Such as .tfw and .tifw for .tif, and a MapInfo table."""
    ending = image.suffix
    return beside(image, image.stem, (f"{ending[:2]}{ending[-1:]}w", f"{ending}w", ".wld", ".tab"))


def read_by_gdal(image: Path) -> list[Path]:
    """An image's world files, and its .aux.xml and .msk."""
    return _world_files(image) + beside(image, image.name, MEANING_ENDINGS)


def projection_of(image: Path) -> Path | None:
    """The .prj file that gives the coordinate system of an image's world file."""
    return next(iter(beside(image, image.stem, (PROJECTION_ENDING,))), None)


def _placing(image: Path) -> list[Path]:
    return _world_files(image) + beside(image, image.stem, (PROJECTION_ENDING,))


def _is_about_maps(file: Path) -> bool:
    if not (opening := OPENINGS.get(file.suffix.lower())):
        return True
    with file.open("rb") as stream:
        return bool(re.match(opening, stream.read(256), re.IGNORECASE))


def outdated_by(target: Path) -> list[Path]:
    """The side files that would describe a new file at `target` as if it were the old one.

    Those that have only its stem count while there is an old TIFF file, and no other file that they may belong to.
    """
    own = beside(target, target.name, MEANING_ENDINGS + OVERVIEW_ENDINGS)
    if not (target.suffix.lower() in TIFF_ENDINGS and target.is_file() and (placing := _placing(target))):
        return own
    namesakes = (each for each in target.parent.glob(f"{glob.escape(target.stem)}.*") if each.stem == target.stem)
    shared = {
        file for each in namesakes if not each.samefile(target) and each not in placing for file in _placing(each)
    }
    return own + [file for file in placing if file not in shared and _is_about_maps(file)]
