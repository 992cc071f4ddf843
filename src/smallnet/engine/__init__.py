"""Puts layers, a loss and a solver together into kernels, and runs them over arrays."""
