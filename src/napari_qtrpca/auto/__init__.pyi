from . import artefacts as artefacts
from . import models as models
from . import priors as priors
from . import residuals as residuals
