"""The Plot dock: spectra and traces, before and after a run."""
