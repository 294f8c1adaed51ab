"""Newton's method with the exact Hessian, on any Pymanopt problem."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from reml_manifold.arrays import Array
from reml_manifold.optimizers.base import Run, Solver
from reml_manifold.optimizers.line_search import backtrack, extend, typical_distance


class Direction(NamedTuple):
    """A descent direction, and whether the Hessian was positive definite as far as was seen."""

    vector: Any
    convex: bool


class Newton(Solver):
    """Damped Newton's method with the exact Hessian.

    An indefinite Hessian is shifted until its lowest eigenvalue has changed sign, so steps lead
    away from saddles. A
    problem may offer ``chart(point)``: coordinates with a whole Hessian, which is then
    factorised. The REML problems do. Otherwise, and on large problems, the step comes from
    preconditioned conjugate gradients on Hessian products.

    Parameters
    ----------
    min_decrease : float
        Also converge once a full step promises less than this fall in the cost, at a point where
        the Hessian is positive definite. Unlike the gradient norm, that does not depend on scale.
    **options
        As for :class:`Solver`.
    """

    patience = 10

    def __init__(self, *, min_decrease: float = 0.0, **options: Any) -> None:
        super().__init__(**options)
        self._min_decrease = min_decrease

    def _iterate(self, run: Run) -> None:
        while run.reason is None:
            self._step(run)

    def _step(self, run: Run) -> None:
        chart = (run.chart(run.point) if hasattr(run, "chart") else None) or TangentChart(run)
        if chart.is_dense:
            run.hessian_evaluations += 1
            direction, convex = _factorised_direction(chart.hessian, chart.gradient)
        else:
            direction, convex = _iterative_direction(run, chart)
        slope = chart.inner_product(chart.gradient, direction)
        if -slope / 2 < self._min_decrease * (1 if convex else 1e-2):
            run.stop(
                "Converged - a further step would gain less than min_decrease.", converged=True
            )
            return

        def path(length: float) -> Any:
            return chart.retract(length * direction)

        longest = chart.longest_step(direction)
        step = backtrack(run, path, slope, min(1.0, longest))
        if step is None:
            run.stop("Terminated - the line search found no lower cost.")
            return
        if step.length == 1 and step.cost - run.value < 0.75 * slope:
            step = extend(run, path, step, longest)
        size = step.length * np.sqrt(chart.inner_product(direction, direction))
        run.move_to(step.point, step.cost, size)


class TangentChart:
    """The tangent space at a run's point, with the methods that a problem's own chart has."""

    is_dense = False

    def __init__(self, run: Run) -> None:
        self._problem, self._point, self.gradient = run.problem, run.point, run.gradient

    def hessian_product(self, vector: Any) -> Any:
        """The Riemannian Hessian times a tangent vector."""
        return self._problem.riemannian_hessian(self._point, vector)

    def precondition(self, vector: Any) -> Any:
        """Apply the problem's preconditioner."""
        return self._problem.preconditioner(self._point, vector)

    def inner_product(self, left: Any, right: Any) -> float:
        """The Riemannian metric."""
        return self._problem.manifold.inner_product(self._point, left, right)

    def longest_step(self, vector: Any) -> float:
        """The largest multiple of ``vector`` worth trying."""
        manifold = self._problem.manifold
        return 4 * typical_distance(manifold) / manifold.norm(self._point, vector)

    def retract(self, vector: Any) -> Any:
        """The point that a step leads to."""
        return self._problem.manifold.retraction(self._point, vector)


def _factorised_direction(hessian: Array, gradient: Array) -> Direction:
    diagonal = np.abs(np.diag(hessian))
    scale = 1 / np.sqrt(diagonal.clip(1e-30 * diagonal.max()))
    scaled = scale[:, None] * hessian * scale
    # This ridge keeps rounding error from steering along directions that the cost ignores.
    scaled.flat[:: len(scaled) + 1] += 1e-13
    _, solution, failed = lapack.dposv(scaled, scale * gradient)
    if not failed:
        return Direction(-scale * solution, True)
    lowest = lapack.dsyevr(scaled, compute_v=0, range="I", il=1, iu=1)[0][0]
    scaled.flat[:: len(scaled) + 1] += max(-2 * lowest, 1e-12)
    return Direction(-scale * lapack.dposv(scaled, scale * gradient)[1], lowest > -1e-12)


def _iterative_direction(run: Run, chart: Any) -> Direction:
    """Preconditioned conjugate gradients, cut short far from the optimum."""
    residual = -1.0 * chart.gradient
    search = chart.precondition(residual)
    size = chart.inner_product(residual, search)
    target, direction = size * min(0.05, size), 0.0 * search
    for _ in range(2 * int(run.manifold.dim) + 10):
        run.hessian_products += 1
        product = chart.hessian_product(search)
        curvature = chart.inner_product(search, product)
        if curvature <= 0:
            return Direction(direction + size / max(-curvature, 0.1 * size) * search, False)
        length = size / curvature
        direction, residual = direction + length * search, residual - length * product
        preconditioned = chart.precondition(residual)
        previous, size = size, chart.inner_product(residual, preconditioned)
        if size <= target:
            break
        search = preconditioned + size / previous * search
    return Direction(direction, True)
