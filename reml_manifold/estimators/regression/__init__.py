"""Adaptive functional linear regression (Comte and Johannes), on dense and sparse curves."""

from reml_manifold.estimators.regression.estimator import FunctionalRegression

__all__ = ["FunctionalRegression"]
