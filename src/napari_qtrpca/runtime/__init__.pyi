from . import atomic as atomic
from . import threads as threads
from . import vectors as vectors
