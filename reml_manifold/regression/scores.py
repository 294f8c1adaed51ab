"""Sparse, noisy or irregular curves: coefficients as conditional expectations under a REML fit."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.inference.intervals import eigenfunction_errors
from reml_manifold.regression.risks import Functions, fine_rule
from reml_manifold.screening.limits import Limits


@dataclass(frozen=True)
class ScoreRoute:
    """A curve's features are its expected scores under ``fpca``."""

    name: ClassVar[str] = "fpca"

    scaling: Scaling
    fpca: FunctionalPCA

    @property
    def width(self) -> int:
        """The cells of work space that one curve needs."""
        return self.fpca.n_components_**2

    @property
    def resolution(self) -> int:
        """How many fixed basis functions it takes to follow the eigenfunctions."""
        return 2 * self.fpca.n_basis_

    @property
    def breaks(self) -> Array:
        """The times in [0, 1] between which the mean and the eigenfunctions are smooth."""
        bases = [self.fpca.basis_, *(term.basis for term in self.fpca.model_.structure.mean)]
        return np.unique(np.concatenate([basis.breaks for basis in bases]))

    @property
    def limits(self) -> Limits:
        """Past these, a row is a slip."""
        return self.fpca.limits_

    @property
    def predictor(self) -> str:
        """What the slope multiplies: the curve on the components' scale."""
        return self.fpca.scale_.describe(self.scaling.axes.value)

    def eigenfunctions(self, times: Array, derivative: int = 0) -> Array:
        """The eigenfunctions carried over to [0, 1], where they are orthonormal again."""
        start, length = self.scaling.domain[0], self.scaling.length
        values = self.fpca.model_.eigenfunctions(start + length * times, derivative)
        return values * length ** (derivative + 0.5)

    def integrals(self, functions: Functions) -> tuple[Array, Array]:
        """The matrix from features to coefficients, and the coefficients of the mean curve."""
        nodes, weights = fine_rule(self.resolution, self.breaks)
        times = self.scaling.domain[0] + self.scaling.length * nodes
        weighted = weights[:, None] * functions(nodes, 0)
        model = self.fpca.model_
        return model.eigenfunctions(times).T @ weighted, model.mean(times) @ weighted

    def features(self, curves: Curves, direction: Array | None = None) -> tuple[Array, Array]:
        """Each curve's expected features, and the variance of their product with ``direction``."""
        scores, covariances = self.fpca.posterior(curves)
        if direction is None:
            return scores, np.zeros(len(curves))
        return scores, covariances @ direction @ direction

    def span_variance(self, times: Array, direction: Array) -> Array:
        """The variance of Σ directionₖ ψₖ at the user's times, from the error of the ψₖ's span.

        A turn within the span turns the scores too, and leaves the slope as it is.
        """
        model = self.fpca.model_
        span = np.linalg.qr(model.parameters.factor.T)[0]
        off = np.eye(len(span)) - span @ span.T
        across = off @ model.uncertainty.eigenfunctions @ off
        model = replace(model, uncertainty=replace(model.uncertainty, eigenfunctions=across))
        return eigenfunction_errors(model, times, 0) ** 2 @ direction**2

    def describe(self) -> str:
        """How the curves became coefficients, in words."""
        return f"conditional expectations under a REML fit of rank {self.fpca.n_components_}"
