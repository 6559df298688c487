"""One file a method: its frozen options, and its series of steps."""

from napari_qtrpca.solvers.auto import Auto
from napari_qtrpca.solvers.base import Method
from napari_qtrpca.solvers.tf import TFQRPCA
from napari_qtrpca.solvers.tnn import TNNQRPCA

METHODS: dict[str, type[Method]] = {method.__name__: method for method in (Auto, TNNQRPCA, TFQRPCA)}
