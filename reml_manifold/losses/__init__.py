"""The REML losses as sums over blocks of curves. Knows nothing of manifolds or solvers."""
