from .live import LiveRun as LiveRun
from .live import recover_layer as recover_layer
