"""A fitted regression: its slope, its predictions and their variances."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from reml_manifold.arrays import Array, Indices
from reml_manifold.bases import make_basis
from reml_manifold.data.curves import Curves
from reml_manifold.regression.batches import blocks
from reml_manifold.regression.grid import GridRoute
from reml_manifold.regression.projection import effective_size
from reml_manifold.regression.risks import Functions
from reml_manifold.regression.scores import ScoreRoute

Route = GridRoute | ScoreRoute


def basis_functions(basis: str, size: int, route: Route) -> Functions:
    """The first ``size`` functions of the basis of that name."""
    if basis == "eigen" and isinstance(route, ScoreRoute):
        return lambda times, derivative: route.eigenfunctions(times, derivative)[:, :size]
    return make_basis(basis, size)


@dataclass(frozen=True)
class RegressionModel:
    """Y = mean_outcome + (c − centre)ᵀ coefficients + noise, for a curve's coefficients c.

    Attributes
    ----------
    route : GridRoute or ScoreRoute
        Gives each curve's features.
    integrals : ndarray
        Carries features to c, less the coefficients of the route's mean curve.
    intercept : float
        The outcome expected of a curve that is zero everywhere.
    root : ndarray
        Its product with its transpose is the covariance of ``coefficients``.
    mean_variance : float
        The variance of ``mean_outcome``.
    noise_variance : float
        The variance of Y given the whole curve.
    residual_df : float
        The degrees of freedom behind these variances.
    """

    route: Route
    basis: str
    integrals: Array
    coefficients: Array
    centre: Array
    mean_outcome: float
    intercept: float
    root: Array
    residual_df: float
    mean_variance: float = 0.0
    noise_variance: float = 0.0

    def slope(self, times: Array, derivative: int) -> Array:
        """The slope or a derivative at numeric times, in the user's units."""
        scaling = self.route.scaling
        functions = basis_functions(self.basis, len(self.coefficients), self.route)
        values = functions(scaling.times(times), derivative) @ self.coefficients
        return values / scaling.length ** (derivative + 1)

    def predict(self, curves: Curves, rows: Indices) -> tuple[Array, Array, Array]:
        """Predictions, the variance from what is unseen of each curve, and that from the fit."""
        direction = self.integrals @ self.coefficients
        fit, unseen, estimation = np.empty((3, len(rows)))
        for part, block in blocks(curves, rows, self.route.width):
            features, unseen[part] = self.route.features(block, direction)
            centred = features @ self.integrals - self.centre
            fit[part] = self.mean_outcome + centred @ self.coefficients
            estimation[part] = self.mean_variance + np.square(centred @ self.root).sum(1)
        return fit, unseen, estimation

    def with_variances(
        self, residuals: Array, unseen: Array, weights: Array | None
    ) -> "RegressionModel":
        """Complete a model whose ``root`` still stands for a residual variance of one."""
        n = effective_size(len(residuals), weights)
        squares = residuals**2 * n / self.residual_df
        total = float(np.average(squares, weights=weights))
        share = 1.0
        if total > 0 and unseen.any():
            share = _noise_share(squares / total, unseen / total, weights, n)
        return replace(
            self,
            root=self.root * np.sqrt(total),
            mean_variance=total / n,
            noise_variance=total * share,
        )


def _noise_share(squares: Array, unseen: Array, weights: Array | None, n: int) -> float:
    """The likeliest σ² where residual i has the variance σ² + unseenᵢ, for a mean square of 1.

    The residuals of incomplete curves already hold what is unseen of them. It is taken out here,
    so that an interval can add the new curve's own. Where it swamps σ², the estimate is raised to
    its standard error: intervals for well-measured curves would otherwise collapse.
    """

    def deviance(log_share: float) -> float:
        variances = np.exp(log_share) + unseen
        return float(np.average(np.log(variances) + squares / variances, weights=weights))

    share = np.exp(minimize_scalar(deviance, bounds=(-25, 2), method="bounded").x)
    information = n * np.average((share + unseen) ** -2, weights=weights) / 2
    return float(max(share, information**-0.5))
