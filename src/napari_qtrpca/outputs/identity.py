"""What tells one run from another. It is the same in every process, so it holds no address, order or token."""

import hashlib
from collections.abc import Iterable, Iterator
from importlib.metadata import version

import numpy as np

from napari_qtrpca.engine.request import Request
from napari_qtrpca.engine.sample import draw_sample
from napari_qtrpca.outputs.files import files_under
from napari_qtrpca.runtime.threads import spans
from napari_qtrpca.stack import Stack, Stamp, window

DIGITS = 20
BLOCK_ENTRIES = 1 << 22


def run_key(request: Request) -> str:
    """A name for the run that is quick to find.

    It differs when the settings, the mask, this package's version, or the name, size or time of an input file does.
    Of an input without files it sees only the sample.
    """
    stack, mask = request.source.stack, request.source.mask
    data = _files(stack) if stack.files else draw_sample(request.source, request.tubes).block.checksum()
    meaning = stack.axes, stack.shape, stack.dtype.name, stack.nodata, stack.bad_bands, stack.variable
    masked = mask and (mask.shape, _files(mask) if mask.files else _mask_digest(mask))
    return _digest((data, meaning, masked, request.given, version("napari-qtrpca")))


def fingerprint(request: Request, key: str, checksums: Iterable[int]) -> str:
    """What identifies a finished run: its `key` and, for an input without files, the `checksums` of all its tiles.

    `checksums` is consumed only in that case.
    """
    return key if request.source.stack.files else _digest((key, list(checksums)))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:DIGITS]


def _files(stack: Stack) -> list[tuple[str, int, int]]:
    return sorted({entry for stamp in stack.stamps for entry in _names_sizes_and_times(stamp)})


def _names_sizes_and_times(stamp: Stamp) -> Iterator[tuple[str, int, int]]:
    for each in map(Stamp.of, files_under(stamp.path)) if stamp.is_folder else [stamp]:
        yield each.path.relative_to(stamp.path.parent).as_posix(), each.size, each.modified_ns


def _mask_digest(mask: Stack) -> str:
    """The digest of a mask's entries, which are read a block at a time along its longest axis."""
    digest = hashlib.sha256()
    axis = int(np.argmax(mask.shape))
    whole = [slice(0, size) for size in mask.shape]
    entries_a_step = int(np.prod(mask.shape)) // mask.shape[axis]
    for part in spans(mask.shape[axis], BLOCK_ENTRIES // entries_a_step):
        block = window(mask.source, (*whole[:axis], part, *whole[axis + 1 :]))
        digest.update(np.packbits(np.asarray(block) != 0).data)
    return digest.hexdigest()
