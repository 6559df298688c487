"""From a spectral stack and the spectra of its dyes to one map a dye."""
