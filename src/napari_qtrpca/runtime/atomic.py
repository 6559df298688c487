"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_qtrpca.errors import InputError

DRAFT = ".qtrpca-draft-"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a full disk or a denied write as one line that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from None


def _move(draft: Path, target: Path, in_place: bool) -> None:
    try:
        draft.replace(target)
    except PermissionError:
        if not (in_place and target.is_file()):
            raise
        with draft.open("rb") as new, target.open("rb+") as old:
            shutil.copyfileobj(new, old)
            old.flush()
            os.fsync(old.fileno())


@contextmanager
def replacing(path: Path, drafts: Path | None = None, *, in_place: bool = False) -> Iterator[Path]:
    """Give a draft of `path` in a hidden folder, which lies beside `path` or in `drafts`.

    On success, all that the folder holds is moved beside `path`, and the draft itself last.

    Windows will not replace or shorten a mapped file, but lets it be written. `in_place` allows that as a last
    resort, for a file whose readers ignore any bytes left over.
    """
    folder = (drafts or path.parent) / (DRAFT + secrets.token_hex(4))
    try:
        with writing_to(path):
            folder.mkdir(parents=True)
            yield folder / path.name
            made = sorted(folder.iterdir(), key=lambda draft: draft.name == path.name)
            for draft in filter(Path.is_file, made):
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            if len(made) > 1:
                path.unlink(missing_ok=True)  # an old header must never describe new data
            for draft in made:
                if (target := path.with_name(draft.name)).is_dir() and draft.is_dir():
                    target.rename(folder / DRAFT)
                _move(draft, target, in_place)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
