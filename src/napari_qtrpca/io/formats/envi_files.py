"""Which ENVI header and data file belong together."""

from pathlib import Path

from napari_qtrpca.errors import InputError

HEADER_ENDING = ".hdr"
DATA_ENDINGS = "", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube", ".hyspex", ".envi"
WRITTEN_DATA_ENDING = ".img"
WRITTEN_ENDINGS = HEADER_ENDING, WRITTEN_DATA_ENDING


def _beside(path: Path, stem: str, endings: tuple[str, ...]) -> list[Path]:
    """The files next to `path` with this stem and one of the endings, in lower, upper or title case."""
    found: dict[int | str, Path] = {}
    for ending in endings:
        for spelling in ending.lower(), ending.upper(), ending.title():
            candidate = path.with_name(stem + spelling)
            if candidate.is_file():
                # On a disk that ignores case, all three spellings are one file.
                found.setdefault(candidate.stat().st_ino or candidate.name.lower(), candidate)
    return list(found.values())


def header_of(path: Path) -> Path | None:
    """A header itself, or a data file's header: its whole name plus .hdr, or else its stem plus .hdr."""
    if path.suffix.lower() == HEADER_ENDING:
        return path
    headers = _beside(path, path.name, (HEADER_ENDING,)) or _beside(path, path.stem, (HEADER_ENDING,))
    return headers[0] if headers else None


def data_files_beside(header: Path) -> list[Path]:
    """The files that have the header's stem and a usual ending for data."""
    return _beside(header, header.stem, DATA_ENDINGS)


def data_of(header: Path) -> Path:
    """The header's data file. Raises `InputError` unless there is exactly one."""
    found = [path for path in data_files_beside(header) if (own := header_of(path)) and own.samefile(header)]
    if len(found) == 1:
        return found[0]
    names = " or ".join(path.name for path in found)
    problem = f"could describe {names}" if found else "has no data file beside it"
    raise InputError(f"{header} {problem}. Open the data file itself.")
