"""Many files, one after another, with no display."""

from napari_qtrpca.batch.running import Outcome, outcomes, recover_files, tally

__all__ = ["Outcome", "outcomes", "recover_files", "tally"]
