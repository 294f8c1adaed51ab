"""The solvers by name."""

from reml_manifold.optimizers.base import Solver
from reml_manifold.optimizers.newton import Newton
from reml_manifold.optimizers.score_newton import ScoreNewton
from reml_manifold.optimizers.stock import ConjugateGradient, TrustRegions

SOLVERS: dict[str, type[Solver]] = {
    "newton": Newton,
    "score-newton": ScoreNewton,
    "trust-regions": TrustRegions,
    "conjugate-gradient": ConjugateGradient,
}

PLAIN = {f"{name}-plain": SOLVERS[name] for name in ("trust-regions", "conjugate-gradient")}
"""Pymanopt's two, under the names that they have when run without the preconditioner."""
