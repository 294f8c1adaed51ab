"""Newton's method on the closed-form inverse Hessian of the efficient score representation."""

from typing import Any

import numpy as np
import pymanopt

from reml_manifold.errors import InputError
from reml_manifold.optimizers.base import Run
from reml_manifold.optimizers.derivatives import Operator, as_tangent
from reml_manifold.optimizers.lbfgs import LBFGS, Memory, Secant
from reml_manifold.optimizers.line_search import Step, advance

# Steps this long, as the Hessian measures them, change the model by about its own size. The closed
# form is then out of date.
_STALE = 1.0


class ScoreNewton(LBFGS):
    """Steps by ``problem.inverse_hessian`` of the gradient, with no second derivatives.

    The first step is the closed form's own, undamped where the eigenvalues are separated; from
    the truth it is the one-step estimator of Theorem 4. The closed form inverts the *expected*
    Hessian, so alone it converges linearly, and slowly where the sample is far from its
    expectation. Later steps therefore correct it by the memory of :class:`LBFGS`.

    Parameters
    ----------
    memory : int
        How many past steps correct the closed form. 0 gives the paper's plain iteration, on the
        manifold.
    chart : bool
        Take the later steps in the problem's chart, where it has one. The REML problems
        do: in the factor BΛ^½ their cost is nearly quadratic over far longer steps, and one
        closed form serves for many. False stays on the manifold, as other solvers do.
    **options
        As for :class:`Solver`.
    """

    def __init__(self, *, memory: int = 30, chart: bool = True, **options: Any) -> None:
        super().__init__(memory=memory, **options)
        self._use_chart = chart and memory > 0

    def _check_problem(self, problem: pymanopt.Problem) -> None:
        if not hasattr(problem, "inverse_hessian"):
            raise InputError(
                "ScoreNewton needs problem.inverse_hessian, which this problem lacks; "
                "use LBFGS, or a problem from sparse_problem, dense_problem or matrix_problem"
            )

    def _iterate(self, run: Run) -> None:
        memory = Memory(maxlen=self._memory)
        use_chart = self._use_chart and hasattr(run, "gradient_in")
        while run.reason is None:
            self._step(run, memory, preconditioned=True)
            while use_chart and run.reason is None and _steps_in_chart(run, memory):
                pass

    def _centre(self, run: Run, memory: Memory) -> Operator:
        return lambda vector: as_tangent(run.manifold, run.inverse_hessian(run.point, vector))

    def _search(self, run: Run, direction: Any, slope: float) -> Step | None:
        return advance(run, run.tangent, direction, slope, may_extend=False)


class _Place:
    """A position in a chart that was made at an earlier point, and the gradient there."""

    def __init__(self, chart: Any, position: Any, gradient: Any) -> None:
        self.chart, self.position, self.gradient = chart, position, gradient
        self.inner_product, self.longest_step = chart.inner_product, chart.longest_step

    def retract(self, step: Any) -> Any:
        return self.chart.retract(self.position + step)


def _steps_in_chart(run: Run, memory: Memory) -> bool:
    """Step with one chart and its closed form while they hold; return whether any step did."""
    if (chart := run.chart(run.point)) is None:
        return False
    here, drift = _Place(chart, 0.0, chart.gradient), 0.0
    memory.clear()
    while drift < _STALE:
        cost, (direction, slope) = run.value, memory.direction(here, chart.precondition)
        step = advance(run, here, direction, slope) if slope < 0 else None
        if step is None or run.reason is not None:
            break
        moved = step.length * direction
        position = here.position + moved
        there = _Place(chart, position, run.gradient_in(chart, position, run.point))
        change = there.gradient - here.gradient
        secant = Secant(moved, change, chart.inner_product(moved, change))
        if not secant.explains(cost, step, slope):
            break
        memory.append(secant)
        here, drift = there, drift + np.sqrt(secant.curvature)
    stuck = step is None and not memory
    memory.clear()
    return not stuck
