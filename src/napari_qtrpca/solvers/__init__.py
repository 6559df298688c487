"""One file a method: its frozen options, and its series of steps."""

from napari_qtrpca.solvers.auto import Auto
from napari_qtrpca.solvers.base import Method
from napari_qtrpca.solvers.bcd import QRPCABCD
from napari_qtrpca.solvers.mf import MFQRPCA
from napari_qtrpca.solvers.rpca import RPCA
from napari_qtrpca.solvers.snn import SNN
from napari_qtrpca.solvers.t2m import T2MQRPCA
from napari_qtrpca.solvers.tf import TFQRPCA
from napari_qtrpca.solvers.tnn import TNNQRPCA
from napari_qtrpca.solvers.trpca import TRPCA

METHODS: dict[str, type[Method]] = {
    method.__name__: method for method in (Auto, TNNQRPCA, TFQRPCA, T2MQRPCA, QRPCABCD, MFQRPCA, TRPCA, RPCA, SNN)
}
