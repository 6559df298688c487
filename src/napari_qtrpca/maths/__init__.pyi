from . import projections as projections
