"""Curves, bases and simulation: the layer that knows nothing of the others."""
