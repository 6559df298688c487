"""Split a noisy, quantized, corrupted image stack into its clean low-rank part and its sparse outliers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
