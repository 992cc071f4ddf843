"""Traced building blocks that layers, losses and solvers share."""
