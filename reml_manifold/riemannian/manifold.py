"""The parameter space: Stiefel × Euclidean, in either metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pymanopt.manifolds import Euclidean, Product
from pymanopt.manifolds.product import _ProductTangentVector

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError, Option
from reml_manifold.riemannian.canonical import CanonicalStiefel, EuclideanStiefel

Pair = Sequence[Array]
"""A point or a vector: its part in the frame, and its Euclidean part."""

METRICS = {"euclidean": EuclideanStiefel, "canonical": CanonicalStiefel}


class Tangent(_ProductTangentVector):
    """Pymanopt's tangent vector, except that ``+=``, ``*=`` and ``list + vector`` do arithmetic."""

    def __add__(self, other: Pair) -> "Tangent":
        frame, rest = other
        return Tangent((self[0] + frame, self[1] + rest))

    def __mul__(self, factor: float) -> "Tangent":
        return Tangent((factor * self[0], factor * self[1]))

    __iadd__ = __radd__ = __add__
    __imul__ = __rmul__ = __mul__


class ParameterSpace(Product):
    """Pymanopt's product of Stiefel(M, r) and a Euclidean space.

    What solvers call at every step is written out here, since on a small problem Pymanopt's
    dispatch to the factors costs more than the work.
    """

    def __init__(
        self,
        n_basis: int,
        n_components: int,
        n_euclidean: int,
        metric: str,
        retraction: str | None = None,
    ) -> None:
        if metric not in METRICS:
            message = f" must be 'euclidean' or 'canonical', got {metric!r}"
            raise InputError(Option("metric"), message)
        self.metric, self.retraction_name, self.n_euclidean = metric, retraction, n_euclidean
        options: dict[str, Any] = {} if retraction is None else {"retraction": retraction}
        self.frames = METRICS[metric](n_basis, n_components, **options)
        super().__init__([self.frames, Euclidean(n_euclidean)])

    def to_euclidean_metric(self, B: Array, gradient: Array) -> Array:
        """The gradient in the Euclidean metric that has the same slopes as one in this metric."""
        return gradient - B @ (B.T @ gradient) / 2 if self.metric == "canonical" else gradient

    def inner_product(self, point: Pair, tangent_vector_a: Pair, tangent_vector_b: Pair) -> float:
        """The sum of the factors' inner products."""
        frame_part = self.to_euclidean_metric(point[0], tangent_vector_a[0])
        rest = np.vdot(tangent_vector_a[1], tangent_vector_b[1])
        return np.float64(np.vdot(frame_part, tangent_vector_b[0]) + rest)

    def projection(self, point: Pair, vector: Pair) -> Tangent:
        """The nearest tangent vector, in either metric."""
        inside = point[0].T @ vector[0]
        return Tangent((vector[0] - point[0] @ ((inside + inside.T) / 2), vector[1]))

    to_tangent_space = projection

    def transport(self, point_a: Pair, point_b: Pair, tangent_vector_a: Pair) -> Tangent:
        """Project on the tangent space at ``point_b``."""
        return self.projection(point_b, tangent_vector_a)

    def retraction(self, point: Pair, tangent_vector: Pair) -> list[Array]:
        """The point that a step leads to."""
        return [self.frames.retraction(point[0], tangent_vector[0]), point[1] + tangent_vector[1]]

    def random_tangent_vector(self, point: Pair) -> Tangent:
        """A tangent vector of length one, from NumPy's global generator as in Pymanopt."""
        return Tangent(super().random_tangent_vector(point))

    def zero_vector(self, point: Pair) -> Tangent:
        """No step."""
        return Tangent(map(np.zeros_like, point))

    def euclidean_to_riemannian_gradient(self, point: Pair, euclidean_gradient: Pair) -> Tangent:
        """The gradient in this metric."""
        in_frame = self.frames.euclidean_to_riemannian_gradient(point[0], euclidean_gradient[0])
        return Tangent((in_frame, euclidean_gradient[1]))

    def euclidean_to_riemannian_hessian(
        self, point: Pair, euclidean_gradient: Pair, euclidean_hessian: Pair, tangent_vector: Pair
    ) -> Tangent:
        """The Hessian in this metric, times a tangent vector."""
        in_frame = self.frames.euclidean_to_riemannian_hessian(
            point[0], euclidean_gradient[0], euclidean_hessian[0], tangent_vector[0]
        )
        return Tangent((in_frame, euclidean_hessian[1]))
