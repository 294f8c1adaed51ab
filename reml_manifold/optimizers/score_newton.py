"""Newton's method on the closed-form inverse Hessian of the efficient score representation."""

from collections import deque
from numbers import Integral
from typing import Any, NamedTuple

import pymanopt

from reml_manifold.errors import InputError
from reml_manifold.optimizers.base import Run, Solver
from reml_manifold.optimizers.line_search import (
    NO_DESCENT,
    backtrack,
    extend,
    rounding,
    typical_distance,
)

# Curvature met on a step is worth keeping only if the cost was this nearly quadratic along it.
_QUADRATIC = 0.05


class Secant(NamedTuple):
    """A step, the change in the gradient along it, and their inner product."""

    moved: Any
    change: Any
    curvature: float


class ScoreNewton(Solver):
    """Steps by ``problem.inverse_hessian`` of the gradient, with no second derivatives.

    The first step is the closed form's own, undamped where the eigenvalues are separated; from
    the truth it is the one-step estimator of Theorem 4. A step is shortened only if it fails to
    lower the cost, or would cross the whole manifold. The closed form inverts the *expected*
    Hessian, so alone it converges linearly, and slowly where the sample is far from its
    expectation. Later steps therefore correct it by the curvature met on the last few, as L-BFGS
    does.

    Parameters
    ----------
    memory : int
        How many past steps correct the closed form. 0 gives the paper's plain iteration.
    **options
        As for :class:`Solver`.
    """

    def __init__(self, *, memory: int = 10, **options: Any) -> None:
        super().__init__(**options)
        if not isinstance(memory, Integral) or memory < 0:
            raise InputError(f"memory must be a whole number of steps, 0 or more; got {memory!r}")
        self._memory: int = int(memory)

    def _check_problem(self, problem: pymanopt.Problem) -> None:
        if not hasattr(problem, "inverse_hessian"):
            raise InputError(
                "ScoreNewton needs problem.inverse_hessian, which this problem lacks; "
                "use Newton, or a problem from sparse_problem, dense_problem or matrix_problem"
            )

    def _iterate(self, run: Run) -> None:
        secants: deque[Secant] = deque(maxlen=self._memory)
        while run.reason is None:
            self._step(run, secants)

    def _step(self, run: Run, secants: deque[Secant]) -> None:
        manifold, point, gradient, cost = run.manifold, run.point, run.gradient, run.value
        direction = _direction(run, secants)
        slope = manifold.inner_product(point, gradient, direction)
        norm = manifold.norm(point, direction)

        def path(length: float) -> Any:
            return manifold.retraction(point, length * direction)

        # A step across the whole manifold comes from a model that does not hold: feel the way.
        first = 1.0 if norm <= typical_distance(manifold) else min(1.0, 1 / norm)
        step = backtrack(run, path, slope, first) if slope < 0 else None
        if step is None:
            if not secants:
                run.stop(NO_DESCENT)
            secants.clear()
            return
        if step.length == first < 1:
            step = extend(run, path, step, 1.0)
        run.move_to(step.point, step.cost, step.length * norm)
        moved = manifold.transport(point, step.point, step.length * direction)
        change = run.gradient - manifold.transport(point, step.point, gradient)
        curvature = manifold.inner_product(step.point, moved, change)
        misfit = abs(step.cost - cost - step.length * slope - curvature / 2)
        if curvature > 0 and misfit <= _QUADRATIC * curvature + rounding(cost):
            secants.append(Secant(moved, change, curvature))
        else:
            secants.clear()


def _direction(run: Run, secants: deque[Secant]) -> Any:
    """The two-loop recursion, with the closed form at its centre.

    The secants are short, so projecting their sum stands in for transporting each.
    """
    manifold, point = run.manifold, run.point
    vector, weights = -1.0 * run.gradient, []
    if not secants:
        return run.inverse_hessian(point, vector)
    for moved, change, curvature in reversed(secants):
        weights.append(manifold.inner_product(point, moved, vector) / curvature)
        vector = vector - weights[-1] * change
    vector = run.inverse_hessian(point, manifold.to_tangent_space(point, vector))
    for (moved, change, curvature), weight in zip(secants, reversed(weights), strict=True):
        excess = manifold.inner_product(point, change, vector) / curvature
        vector = vector + (weight - excess) * moved
    return manifold.to_tangent_space(point, vector)
