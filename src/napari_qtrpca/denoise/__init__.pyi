from . import groups as groups
from . import matching as matching
from . import multiscale as multiscale
from . import patches as patches
from . import pyramid as pyramid
from . import spectra as spectra
