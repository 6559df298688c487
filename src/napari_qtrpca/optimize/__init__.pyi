from . import admm as admm
from . import balls as balls
from . import descent as descent
from . import loss as loss
