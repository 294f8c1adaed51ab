"""The inverse Hessian at an optimum, which says how the estimate responds to the data."""

from functools import cached_property

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.layout import COVARIANCE
from reml_manifold.riemannian.chart import FactorChart
from reml_manifold.riemannian.closed_form import inverse_root


class Curvature:
    """H⁻¹ in θ, where H is the Hessian of the summed, penalised loss with rotations fixed.

    Where the chart has no dense Hessian, the closed form stands in. It is nearly exact for long
    curves.
    """

    def __init__(self, chart: FactorChart) -> None:
        self.chart, self._n = chart, chart.evaluation.objective.loss.n_curves

    def solve(self, gradients: Array) -> Array:
        """H⁻¹ times each column."""
        if self.chart.is_dense:
            return self._root @ (self._root.T @ gradients)
        return self.chart.push(self.chart.precondition(self.chart.pull(gradients))) / self._n

    def roughness_variance(self, name: str) -> Array:
        """tr(H⁻¹Ω) for each function in a part of θ: the roughness that its uncertainty adds."""
        part = self.chart.layout.parts[name]
        root = part.roughness_root
        if self.chart.is_dense:
            return np.square(root @ part.rows(self._root)).sum(axis=(1, 2))
        closed = self.chart.closed_form
        if name != COVARIANCE:
            return np.square(root @ part.rows(closed.euclidean_root)).sum(axis=(1, 2)) / self._n
        outside = np.square(root @ closed.outside).sum(axis=0) / closed.outside_curvature[:, :, 0]
        inside = np.square(root @ closed.B).sum(axis=0)[:, None] / closed.inside_curvature()
        return (outside.sum(axis=1) + np.tril(inside).sum(axis=0)) / self._n

    @cached_property
    def _root(self) -> Array:
        """T, with H⁻¹ = TTᵀ."""
        hessian = self.chart.hessian
        scale = 1 / np.sqrt(np.abs(np.diag(hessian)).clip(1e-16 * np.abs(hessian).max()))
        root = scale[:, None] * inverse_root(scale[:, None] * hessian * scale)
        return self.chart.push(root / np.sqrt(self._n))
