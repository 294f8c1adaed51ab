"""The parameter space: Stiefel × Euclidean, in either metric."""

from collections.abc import Sequence

import numpy as np
from pymanopt.manifolds import Euclidean, Product, Stiefel

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError
from reml_manifold.riemannian.canonical import CanonicalStiefel


class ParameterSpace(Product):
    """Pymanopt's product of Stiefel(M, r) and a Euclidean space."""

    def __init__(self, n_basis: int, n_components: int, n_euclidean: int, metric: str) -> None:
        if metric not in ("euclidean", "canonical"):
            raise InputError(f"metric must be 'euclidean' or 'canonical', got {metric!r}")
        self.metric, self.n_euclidean = metric, n_euclidean
        if metric == "canonical":
            frames = CanonicalStiefel(n_basis, n_components)
        else:
            frames = Stiefel(n_basis, n_components, retraction="polar")
        super().__init__([frames, Euclidean(n_euclidean)])

    def to_euclidean_metric(self, B: Array, gradient: Array) -> Array:
        """The gradient in the Euclidean metric that has the same slopes as one in this metric."""
        return gradient - B @ (B.T @ gradient) / 2 if self.metric == "canonical" else gradient

    def inner_product(
        self,
        point: Sequence[Array],
        tangent_vector_a: Sequence[Array],
        tangent_vector_b: Sequence[Array],
    ) -> float:
        """The sum of the factors' inner products, without the cost of Pymanopt's dispatch."""
        frame_part = self.to_euclidean_metric(point[0], tangent_vector_a[0])
        rest = np.vdot(tangent_vector_a[1], tangent_vector_b[1])
        return np.float64(np.vdot(frame_part, tangent_vector_b[0]) + rest)
