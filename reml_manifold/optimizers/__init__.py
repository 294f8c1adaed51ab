"""Pymanopt optimizers. They know nothing of curves."""
