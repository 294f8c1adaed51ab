"""The tangent space at a point, with the methods that a problem's own chart has."""

from typing import Any

import numpy as np
import pymanopt

from reml_manifold.optimizers.derivatives import Operator, as_tangent, expand, flattened

# The step of a forward difference that balances truncation against rounding.
_DIFFERENCE = np.sqrt(np.finfo(float).eps)


class TangentChart:
    """Steps are tangent vectors, in the manifold's metric and through its retraction.

    A solver that is not ``second_order`` spares the work that Hessian products would share.
    """

    is_dense = False

    def __init__(self, problem: pymanopt.Problem, point: Any, second_order: bool = True) -> None:
        self.problem, self.manifold, self.point = problem, problem.manifold, point
        self._hessian: Operator | None = None
        if second_order:
            self.gradient, self._hessian = expand(problem, point)
        else:
            self.gradient = as_tangent(self.manifold, problem.riemannian_gradient(point))

    def hessian_product(self, vector: Any) -> Any:
        """The Riemannian Hessian times a vector; where there is none, a difference of gradients."""
        if self._hessian is not None:
            return self._hessian(vector)
        scale = max(np.abs(flattened(self.point)).max(), 1.0)
        length = _DIFFERENCE * scale / (self.manifold.norm(self.point, vector) or 1.0)
        near = TangentChart(self.problem, self.retract(length * vector), second_order=False)
        return self.mended((self.carried(near, near.gradient) - self.gradient) / length)

    def precondition(self, vector: Any) -> Any:
        """Apply the problem's preconditioner."""
        return as_tangent(self.manifold, self.problem.preconditioner(self.point, vector))

    def inner_product(self, left: Any, right: Any) -> float:
        """The Riemannian metric. Pymanopt's unitary group gives it as a complex number."""
        return self.manifold.inner_product(self.point, left, right).real

    def longest_step(self, vector: Any) -> float:
        """The largest multiple of ``vector`` worth trying."""
        return 4 * typical_distance(self.manifold) / self.manifold.norm(self.point, vector)

    def retract(self, vector: Any) -> Any:
        """The point that a step leads to."""
        return self.manifold.retraction(self.point, vector)

    def mended(self, vector: Any) -> Any:
        """A vector without what has strayed from the tangent space, if the manifold can tell."""
        try:
            return self.manifold.to_tangent_space(self.point, vector)
        except NotImplementedError:
            return vector

    def carried(self, source: "TangentChart", vector: Any) -> Any:
        """A vector of another tangent space, transported to this one; or else projected on it."""
        try:
            return self.manifold.transport(source.point, self.point, vector)
        except NotImplementedError:
            return self.mended(vector)


def typical_distance(manifold: Any) -> float:
    """The scale of the manifold, which bounds a first trial step."""
    try:
        return manifold.typical_dist
    except NotImplementedError:
        return np.sqrt(manifold.dim)
