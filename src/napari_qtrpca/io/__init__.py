"""Reading and writing stacks. A format's library is imported when a file of that format is met."""

from napari_qtrpca.io.formats import FORMATS
from napari_qtrpca.io.names import files_behind, files_of, identity_of, is_result, stem_of
from napari_qtrpca.io.protection import refuse_inputs
from napari_qtrpca.io.reading import is_stack, members_of, read, stacks_in, variables_of
from napari_qtrpca.io.writing import check_format, default_format, write

__all__ = [
    "FORMATS",
    "check_format",
    "default_format",
    "files_behind",
    "files_of",
    "identity_of",
    "is_result",
    "is_stack",
    "members_of",
    "read",
    "refuse_inputs",
    "stacks_in",
    "stem_of",
    "variables_of",
    "write",
]
