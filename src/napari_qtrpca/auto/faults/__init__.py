"""Faults of the instrument, one module for each kind of support.

Each must be out of the data before the spectral subspace is learned, or it becomes a component.
"""
