"""Figures of curves, fitted models and solvers.

Each plot draws on the axes that it is given, or else on a new pyplot figure, and changes none of
matplotlib's settings.
"""

from reml_manifold.plots.components import centiles, covariance, eigenfunctions, mean, modes, scree
from reml_manifold.plots.convergence import convergence
from reml_manifold.plots.diagnostics import qq, residuals, residuals_against_fitted
from reml_manifold.plots.individuals import design, scores, subjects
from reml_manifold.plots.panels import overview
from reml_manifold.plots.profiles import profiles

__all__ = [
    "centiles",
    "convergence",
    "covariance",
    "design",
    "eigenfunctions",
    "mean",
    "modes",
    "overview",
    "profiles",
    "qq",
    "residuals",
    "residuals_against_fitted",
    "scores",
    "scree",
    "subjects",
]
