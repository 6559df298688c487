from . import admm as admm
from . import descent as descent
