"""Coordinates round a point in which neither tied nor vanishing eigenvalues are singular."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.linalg import lapack

from reml_manifold.arrays import Array, Indices
from reml_manifold.losses.objective import Evaluation
from reml_manifold.riemannian.closed_form import ClosedForm
from reml_manifold.riemannian.points import to_point

# Past this many coordinates, preconditioned Hessian products are cheaper than the matrix. Curves
# with fewer points than the basis has functions are far from their average, and need many products.
_DENSE_LIMIT, _DENSE_LIMIT_IF_SHORT = 300, 1200


class FactorChart:
    """Steps in the factor W = BΛ^½, which the loss depends on smoothly.

    A step is W + [B B⊥]X. Rotations of W change nothing, so X is zero above its diagonal: a
    column moves along itself, weaker components and B⊥. An SVD returns to (B, ζ), which makes
    this a retraction on the product manifold. The columns of W must be orthogonal.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        parameters = self.parameters = evaluation.parameters
        layout = self.layout = parameters.layout
        self._order = np.argsort(-parameters.eigenvalues, kind="stable")
        self.frame = _completed(parameters.factor[self._order].T)
        places = tuple(np.argsort(self._order).tolist())
        self._free = _free_coordinates(places, layout.n_basis, layout.n_euclidean)
        self.gradient = self.pull(evaluation.gradient)
        limit = _DENSE_LIMIT_IF_SHORT if evaluation.objective.loss.is_short else _DENSE_LIMIT
        self.is_dense = len(self._free) <= limit

    def pull(self, flat: Array) -> Array:
        """Express a gradient in θ, or a column of each of several, in these coordinates."""
        return self._turned(flat, self.frame.T)[self._free]

    def push(self, step: Array) -> Array:
        """Express a step in these coordinates, or a column of each of several, in θ."""
        return self._turned(self._embed(step), self.frame)

    @cached_property
    def hessian(self) -> Array:
        """The Hessian in these coordinates."""
        return self.pull_form(self.evaluation.hessian)

    def pull_form(self, matrix: Array) -> Array:
        """Express a quadratic form on θ in these coordinates."""
        return self.pull(np.ascontiguousarray(self.pull(matrix).T))

    def hessian_product(self, step: Array) -> Array:
        """The exact Hessian times a step."""
        return self.pull(self.evaluation.hessian_product(self.push(step)))

    def precondition(self, gradient: Array) -> Array:
        """Apply the closed-form inverse Hessian to a gradient, or to each column of several."""
        closed, rank, layout = self.closed_form, self.parameters.rank, self.layout
        flat = self._embed(gradient.reshape(len(gradient), -1))
        rows, outside = layout.factor_of(flat), self._outside
        rows[:, rank:] = outside @ (outside.T @ rows[:, rank:] / closed.outside_curvature)
        rows[:, :rank] /= self._inside_curvature[:, :, None]
        flat[layout.euclidean] = closed.solve_euclidean(flat[layout.euclidean])
        return flat[self._free].reshape(gradient.shape)

    def inner_product(self, left: Array, right: Array) -> float:
        """The inner product of two steps."""
        return float(left @ right)

    def longest_step(self, step: Array) -> float:
        """The largest multiple of ``step`` worth trying: one that changes σ² by e³ at most."""
        return 3 / np.abs(self._embed(step)[self.layout.noise]).max(initial=1e-300)

    def retract(self, step: Array) -> Any:
        """The point of the manifold that a step leads to."""
        return to_point(self.parameters.moved(self.push(step)))

    def _embed(self, step: Array) -> Array:
        flat = np.zeros((len(self.parameters.flat), *step.shape[1:]))
        flat[self._free] = step
        return flat

    def _turned(self, flat: Array, rotation: Array) -> Array:
        layout, turned = self.layout, np.empty(flat.shape)
        turned[layout.euclidean] = flat[layout.euclidean]
        if flat.ndim == 1:
            np.matmul(layout.factor_of(flat), rotation.T, out=layout.factor_of(turned))
        else:
            np.matmul(rotation, layout.factor_of(flat), out=layout.factor_of(turned))
        return turned

    @cached_property
    def closed_form(self) -> ClosedForm:
        """The expected Hessian's blocks."""
        B = self.frame[:, np.argsort(self._order)]
        return ClosedForm(self.evaluation, B, self.frame[:, self.parameters.rank :])

    @cached_property
    def _outside(self) -> Array:
        return self.frame[:, self.parameters.rank :].T @ self.closed_form.outside

    @cached_property
    def _inside_curvature(self) -> Array:
        return self.closed_form.inside_curvature().T[:, self._order]


def _completed(columns: Array) -> Array:
    """An orthogonal matrix that starts with the directions of ``columns``, up to sign."""
    reflectors, scales, _, _ = lapack.dgeqrf(columns)
    square = np.zeros((len(columns), len(columns)), order="F")
    square[:, : columns.shape[1]] = reflectors
    return lapack.dorgqr(square, scales, overwrite_a=True)[0]


@lru_cache(maxsize=256)
def _free_coordinates(places: tuple[int, ...], n_basis: int, n_euclidean: int) -> Indices:
    in_factor = np.arange(n_basis) >= np.array(places)[:, None]
    return np.flatnonzero(np.append(np.ones(n_euclidean, bool), in_factor))
