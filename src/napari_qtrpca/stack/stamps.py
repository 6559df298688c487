"""Telling whether a file is still the one that was opened."""

import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Stamp:
    """What the file system says of a path at one moment.

    A folder's size and time say nothing of the files in it, so they are left at 0. A missing path has the size -1.
    """

    path: Path
    size: int = -1
    modified_ns: int = 0
    inode: int = 0
    status_changed_ns: int = 0
    is_folder: bool = False

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            status = path.stat()
        except OSError:
            return cls(path)
        if stat.S_ISDIR(status.st_mode):
            return cls(path, 0, 0, status.st_ino, status.st_ctime_ns, is_folder=True)
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

    def is_current(self) -> bool:
        """Whether the path has been neither written to nor replaced since."""
        now = self.of(self.path)
        written = (now.size, now.modified_ns) != (self.size, self.modified_ns)
        # Either sign alone misleads: network mounts renumber inodes, and chmod changes the status time.
        replaced = now.inode != self.inode and now.status_changed_ns != self.status_changed_ns
        return not (written or replaced)


def files_now(stamps: Iterable[Stamp]) -> Iterator[tuple[str, Stamp]]:
    """The present stamp of each file behind `stamps`, with its name from the file or folder that holds it.

    A folder stands for all the files in it, unless a folder in it is named too, as one image of a plate is.
    """
    stamps = list(stamps)
    narrowed = {parent for stamp in stamps if stamp.is_folder for parent in stamp.path.parents}
    for stamp in stamps:
        if not stamp.is_folder:
            yield stamp.path.name, Stamp.of(stamp.path)
        elif stamp.path not in narrowed:
            for each in map(Stamp.of, stamp.path.rglob("*")):
                if not each.is_folder:
                    yield each.path.relative_to(stamp.path.parent).as_posix(), each
