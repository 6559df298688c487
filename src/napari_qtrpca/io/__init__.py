"""Reading and writing stacks. A format's library is imported when a file of that format is met."""

from napari_qtrpca.io.reading import SAVED, files_behind, identity_of, is_result, is_stack, read, stacks_in, stem_of
from napari_qtrpca.io.writing import FORMATS, check_format, default_format, files_of, refuse_inputs, write

__all__ = [
    "FORMATS",
    "SAVED",
    "check_format",
    "default_format",
    "files_behind",
    "files_of",
    "identity_of",
    "is_result",
    "is_stack",
    "read",
    "refuse_inputs",
    "stacks_in",
    "stem_of",
    "write",
]
