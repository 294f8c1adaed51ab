"""The Stiefel manifold in the canonical metric, which the paper uses."""

import numpy as np
from pymanopt.manifolds import Stiefel

from reml_manifold.arrays import Array


class CanonicalStiefel(Stiefel):
    """M × r matrices with orthonormal columns, with ⟨X, Y⟩ = tr Xᵀ(I − ½BBᵀ)Y at B.

    The formulas are those of Edelman, Arias and Smith (1998), as the paper uses them.
    """

    def __init__(self, n: int, p: int) -> None:
        super().__init__(n, p, retraction="polar")

    def inner_product(
        self, point: Array, tangent_vector_a: Array, tangent_vector_b: Array
    ) -> float:
        """tr Xᵀ(I − ½BBᵀ)Y."""
        inside = np.vdot(point.T @ tangent_vector_a, point.T @ tangent_vector_b)
        return np.vdot(tangent_vector_a, tangent_vector_b) - inside / 2
