"""The losses as Pymanopt problems on Stiefel × Euclidean."""
