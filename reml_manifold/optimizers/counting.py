"""A view of a problem that counts what is asked of it, whichever oracle is asked."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import pymanopt

from reml_manifold.optimizers.derivatives import Operator, expand

COSTS, GRADIENTS = "cost_evaluations", "gradient_evaluations"
HESSIANS, PRODUCTS = "hessian_evaluations", "hessian_products"
COUNTS = COSTS, GRADIENTS, HESSIANS, PRODUCTS


class CountedProblem(pymanopt.Problem):
    """The same problem. Each answer passes through :meth:`note`, and is otherwise untouched."""

    __setattr__ = object.__setattr__  # Pymanopt's own is slow, and freezes the preconditioner.

    def __init__(self, problem: pymanopt.Problem) -> None:
        self.problem, self.manifold = problem, problem.manifold
        self.preconditioner = problem.preconditioner
        self.counts = dict.fromkeys(COUNTS, 0)
        self.differentiated: Any = None

    def __getattr__(self, name: str) -> Any:
        if name == "problem":  # Not set yet, while a copy is being made.
            raise AttributeError(name)
        return getattr(self.problem, name)

    def note(self, count: str, point: Any, answer: Any) -> Any:
        """Add one to a count, and hand on the answer that an oracle gave at ``point``."""
        self.counts[count] += 1
        if count == GRADIENTS:
            self.differentiated = point
        return answer

    def cost(self, point: Any) -> float:
        """The cost."""
        return self.note(COSTS, point, self.problem.cost(point))

    def euclidean_gradient(self, point: Any) -> Any:
        """The gradient in the surrounding space."""
        return self.note(GRADIENTS, point, self.problem.euclidean_gradient(point))

    def riemannian_gradient(self, point: Any) -> Any:
        """The gradient on the manifold."""
        return self.note(GRADIENTS, point, self.problem.riemannian_gradient(point))

    def euclidean_hessian(self, point: Any, tangent_vector: Any) -> Any:
        """The Hessian in the surrounding space, times a tangent vector."""
        return self.note(PRODUCTS, point, self.problem.euclidean_hessian(point, tangent_vector))

    def riemannian_hessian(self, point: Any, tangent_vector: Any) -> Any:
        """The Hessian on the manifold, times a tangent vector."""
        return self.note(PRODUCTS, point, self.problem.riemannian_hessian(point, tangent_vector))

    def expand(self, point: Any) -> tuple[Any, Operator | None]:
        """The gradient, and the Hessian as an operator."""
        gradient, hessian = self.note(GRADIENTS, point, expand(self.problem, point))
        if hessian is None:
            return gradient, None
        return gradient, lambda vector: self.note(PRODUCTS, point, hessian(vector))

    def chart(self, point: Any) -> Any:
        """The problem's own coordinates round a point, which hold the gradient; or None."""
        chart = self.problem.chart(point) if hasattr(self.problem, "chart") else None
        if chart is None:
            return None
        if point is not self.differentiated:
            self.note(GRADIENTS, point, None)
        return _CountedChart(chart, lambda count, answer: self.note(count, point, answer))


class _CountedChart:
    def __init__(self, chart: Any, note: Callable[[str, Any], Any]) -> None:
        self._chart, self._note = chart, note

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chart, name)

    @cached_property
    def hessian(self) -> Any:
        return self._note(HESSIANS, self._chart.hessian)

    def hessian_product(self, step: Any) -> Any:
        return self._note(PRODUCTS, self._chart.hessian_product(step))
