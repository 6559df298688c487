from . import atomic as atomic
from . import compilation as compilation
from . import threads as threads
from . import vectors as vectors
