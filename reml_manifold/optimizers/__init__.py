"""Pymanopt optimizers and their comparison. Knows nothing of curves."""
