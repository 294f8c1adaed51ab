"""The solvers by name."""

from reml_manifold.optimizers.base import Solver
from reml_manifold.optimizers.lbfgs import LBFGS
from reml_manifold.optimizers.newton import Newton
from reml_manifold.optimizers.score_newton import ScoreNewton
from reml_manifold.optimizers.stock import ConjugateGradient, TrustRegions

SOLVERS: dict[str, type[Solver]] = {
    "newton": Newton,
    "score-newton": ScoreNewton,
    "lbfgs": LBFGS,
    "trust-regions": TrustRegions,
    "conjugate-gradient": ConjugateGradient,
}
