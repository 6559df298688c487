from . import loop as loop
