"""Many files, with no display."""

from napari_qtrpca.batch.outcome import Outcome, tally
from napari_qtrpca.batch.running import outcomes, recover_files

__all__ = ["Outcome", "outcomes", "recover_files", "tally"]
