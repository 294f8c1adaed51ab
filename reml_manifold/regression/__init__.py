"""Adaptive functional linear regression (Comte and Johannes), on dense and sparse curves."""

from reml_manifold.regression.estimator import FunctionalRegression

__all__ = ["FunctionalRegression"]
