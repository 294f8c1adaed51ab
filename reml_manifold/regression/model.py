"""A fitted regression: its slope, its predictions and their variances."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from reml_manifold.arrays import Array, Indices
from reml_manifold.bases import make_basis
from reml_manifold.data.curves import Curves
from reml_manifold.data.labels import Classes
from reml_manifold.inference.intervals import quantile
from reml_manifold.regression import averaging
from reml_manifold.regression.batches import blocks
from reml_manifold.regression.grid import GridRoute
from reml_manifold.regression.projection import Moments, effective_size
from reml_manifold.regression.risks import Functions
from reml_manifold.regression.scores import ScoreRoute

Route = GridRoute | ScoreRoute
# The mean of expit over N(μ, v) is nearly expit(μ / √(1 + _BLUR v)), since expit(x) is within 0.01
# of the normal distribution function at x / 1.702.
_BLUR = 1.702**-2


def basis_functions(basis: str, size: int, route: Route) -> Functions:
    """The first ``size`` functions of the basis of that name."""
    if basis == "eigen" and isinstance(route, ScoreRoute):
        return lambda times, derivative: route.eigenfunctions(times, derivative)[:, :size]
    return make_basis(basis, size)


@dataclass(frozen=True)
class RegressionModel:
    """Y = mean_outcome + (c − centre)ᵀ coefficients + noise, for a curve's coefficients c.

    In a logistic model Y is the log-odds of the second of ``classes``, and has no noise.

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
    error : ndarray, Moments or None
        See :attr:`error_root`. A linear fit keeps its moments, and works that out when asked.
    classes : tuple or None
        What stands for no and for yes, in a logistic model.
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
    error: Array | Moments | None
    classes: Classes | None
    mean_variance: float = 0.0
    noise_variance: float = 0.0

    def slope(self, times: Array, derivative: int) -> Array:
        """The slope or a derivative at numeric times, in the user's units."""
        scaling = self.route.scaling
        functions = basis_functions(self.basis, len(self.coefficients), self.route)
        values = functions(scaling.times(times), derivative) @ self.coefficients
        return values / scaling.length ** (derivative + 1)

    @cached_property
    def error_root(self) -> Array | None:
        """A root of the slope's mean squared error, on all the candidate functions.

        A file of format version 1 has none.
        """
        error = self.error
        return (
            averaging.error_root(averaging.paths(error), self.coefficients)
            if isinstance(error, Moments)
            else error
        )

    def slope_reach(self, times: Array, root: Array, level: float) -> Array:
        """Half the width of the slope's pointwise band at numeric times, from its error's root."""
        scaling = self.route.scaling
        values = basis_functions(self.basis, len(root), self.route)(scaling.times(times), 0)
        variance = np.square(values @ root).sum(1) / scaling.length**2
        variance += self.route.span_variance(times, self.integrals @ self.coefficients)
        return self._quantile(level) * np.sqrt(variance)

    def expected(self, fit: Array, unseen: Array) -> Array:
        """The mean outcome, from :meth:`predict`: in a logistic model, a probability."""
        return fit if self.classes is None else expit(fit / np.sqrt(1 + _BLUR * unseen))

    def interval(self, curves: Curves, level: float) -> dict[str, Array]:
        """Each expected outcome, with limits for the outcome or else for its probability."""
        width = self._quantile(level)
        fit, unseen, estimation = self.predict(curves, np.arange(len(curves)))
        half = width * np.sqrt(self.noise_variance + unseen + estimation)
        mean, lower, upper = self.expected(fit, unseen), fit - half, fit + half
        if self.classes is not None:
            # Far in a tail, the mean of a probability can lie outside its central interval.
            lower, upper = np.minimum(expit(lower), mean), np.maximum(expit(upper), mean)
        return {"fit": mean, "lower": lower, "upper": upper}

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

    def sharpened(self, unseen: float, gram: Array) -> tuple["RegressionModel", float]:
        """Complete a logistic model, and give the factor κ by which its log-odds have grown.

        What is unseen of the fitted curves, of this typical variance, flattened the fit by
        κ = 1 / √(1 − _BLUR unseen). The term under the root is kept above its standard error.

        Predictions take the slope's whole error. By ``gram``, the covariance of all the candidate
        coefficients, it splits into a part that follows the leading ones, and a rest for the level.
        """
        root, size, factor = np.asarray(self.error_root), len(self.coefficients), 1.0
        if unseen > 0:
            ratio = np.linalg.norm(np.linalg.solve(self.root, self.coefficients))
            factor = min(1, max(1 - _BLUR * unseen, 2 * _BLUR * unseen / ratio)) ** -0.5
            # κ rises with the slope, so an error along the slope grows by κ³, and any other by κ.
            along = (
                np.pad(self.coefficients, (0, len(root) - size)) * np.sqrt(factor**4 - 1) / ratio
            )
            root = factor * averaging.square_root(np.column_stack([root, along]))
        leading = np.linalg.lstsq(gram[:size, :size], gram[:size])[0] @ root
        omitted = np.sum(gram @ root * root) - np.sum(gram[:size, :size] @ leading * leading)
        model = replace(
            self,
            coefficients=factor * self.coefficients,
            mean_outcome=factor * self.mean_outcome,
            intercept=factor * self.intercept,
            mean_variance=factor**2 * self.mean_variance + max(float(omitted), 0),
            root=averaging.square_root(leading),
            error=root,
        )
        return model, factor

    def _quantile(self, level: float) -> Array:
        return quantile(level, self.residual_df if self.classes is None else np.inf)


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
