"""Newton's method on the closed-form inverse Hessian of the efficient score representation."""

from collections import deque
from typing import Any

import pymanopt

from reml_manifold.optimizers.base import Run, Solver
from reml_manifold.optimizers.line_search import backtrack, typical_distance


class ScoreNewton(Solver):
    """Steps by ``problem.inverse_hessian`` of the gradient, with no second derivatives.

    The first step is the closed form's own, undamped where the eigenvalues are separated; from
    the truth it is the one-step estimator of Theorem 4. A step is shortened only if it fails to
    lower the cost. The closed form inverts the *expected* Hessian, so alone it converges
    linearly, and slowly where the sample is far from its expectation. Later steps therefore
    correct it by the curvature met on the last few, as L-BFGS does.

    Parameters
    ----------
    memory : int
        How many past steps correct the closed form. 0 gives the paper's plain iteration.
    **options
        As for :class:`Solver`.
    """

    def __init__(self, *, memory: int = 6, **options: Any) -> None:
        super().__init__(**options)
        self._memory = memory

    def _check_problem(self, problem: pymanopt.Problem) -> None:
        if not hasattr(problem, "inverse_hessian"):
            raise ValueError(
                "ScoreNewton needs problem.inverse_hessian, which this problem lacks; "
                "use Newton, or a problem from sparse_problem, dense_problem or matrix_problem"
            )

    def _iterate(self, run: Run) -> None:
        secants: deque[tuple[Any, Any, float]] = deque(maxlen=self._memory)
        while run.reason is None:
            self._step(run, secants)

    def _step(self, run: Run, secants: deque[tuple[Any, Any, float]]) -> None:
        manifold, point, gradient = run.manifold, run.point, run.gradient
        direction = self._direction(run, secants)
        slope = manifold.inner_product(point, gradient, direction)
        norm = manifold.norm(point, direction)

        def path(length: float) -> Any:
            return manifold.retraction(point, length * direction)

        longest = min(1.0, typical_distance(manifold) / norm)
        step = backtrack(run, path, slope, longest) if slope < 0 else None
        if step is None:
            if not secants:
                run.stop("Terminated - the line search found no lower cost.")
            secants.clear()
            return
        run.move_to(step.point, step.cost, step.length * norm)
        if step.length < 0.5:
            secants.clear()
        carried = [
            (manifold.transport(point, step.point, moved), manifold.transport(point, step.point, y))
            for moved, y, _ in secants
        ]
        change = run.gradient - manifold.transport(point, step.point, gradient)
        carried.append((manifold.transport(point, step.point, step.length * direction), change))
        secants.clear()
        for moved, change in carried:
            if (curvature := manifold.inner_product(step.point, moved, change)) > 0:
                secants.append((moved, change, curvature))

    @staticmethod
    def _direction(run: Run, secants: deque[tuple[Any, Any, float]]) -> Any:
        """The two-loop recursion, with the closed form at its centre."""
        inner, point = run.manifold.inner_product, run.point
        vector, weights = -1.0 * run.gradient, []
        for moved, change, curvature in reversed(secants):
            weights.append(inner(point, moved, vector) / curvature)
            vector = vector - weights[-1] * change
        vector = run.inverse_hessian(point, vector)
        for (moved, change, curvature), weight in zip(secants, reversed(weights), strict=True):
            vector = vector + (weight - inner(point, change, vector) / curvature) * moved
        return vector
