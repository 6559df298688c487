from . import projections as projections
from . import slices as slices
from . import subspace as subspace
from . import tsvd as tsvd
