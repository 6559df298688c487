from . import levels as levels
from . import noise as noise
from . import selection as selection
from . import survey as survey
