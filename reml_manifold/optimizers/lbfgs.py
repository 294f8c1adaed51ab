"""Limited-memory BFGS on any Pymanopt problem."""

from collections import deque
from numbers import Integral
from typing import Any, NamedTuple

from reml_manifold.errors import InputError, Option
from reml_manifold.optimizers.base import Run, Solver
from reml_manifold.optimizers.derivatives import Operator
from reml_manifold.optimizers.line_search import NO_DESCENT, Step, advance, rounding

# The share by which the cost may miss a parabola along a step, for that to count as quadratic.
_QUADRATIC = 0.05


class Secant(NamedTuple):
    """A step, the change in the gradient along it, and their inner product."""

    moved: Any
    change: Any
    curvature: float

    @classmethod
    def between(cls, here: Any, there: Any, step: Any) -> "Secant":
        """The secant of a step from one chart to the next, in the second."""
        moved = there.carried(here, step)
        change = there.gradient - there.carried(here, here.gradient)
        return cls(moved, change, there.inner_product(moved, change))

    def explains(self, cost: float, step: Step, slope: float) -> bool:
        """Whether its curvature is positive, and accounts for the step's fall from ``cost``."""
        misfit = abs(step.cost - cost - step.length * slope - self.curvature / 2)
        return self.curvature > 0 and misfit <= _QUADRATIC * self.curvature + rounding(cost)


class Memory(deque[Secant]):
    """The latest secants, which correct an approximate inverse Hessian."""

    def direction(self, chart: Any, centre: Operator) -> tuple[Any, float]:
        """The step of the BFGS update of ``centre``, by the two-loop recursion; and its slope."""
        vector, weights, inner = -1.0 * chart.gradient, [], chart.inner_product
        for moved, change, curvature in reversed(self):
            weights.append(inner(moved, vector) / curvature)
            vector = vector - weights[-1] * change
        vector = centre(vector)
        for moved, change, curvature in self:
            vector = vector + (weights.pop() - inner(change, vector) / curvature) * moved
        return vector, inner(chart.gradient, vector)

    def carry(self, here: Any, there: Any) -> None:
        """Transport the secants from one chart to the next. Those that it distorts are dropped."""
        for _ in range(len(self)):
            moved, change, curvature = self.popleft()
            moved, change = there.carried(here, moved), there.carried(here, change)
            if abs(there.inner_product(moved, change) - curvature) < curvature / 2:
                self.append(Secant(moved, change, curvature))


class LBFGS(Solver):
    """Riemannian L-BFGS: it needs only the cost and the gradient.

    The curvature met on the last few steps corrects the problem's preconditioner, which is first
    scaled to the latest of them. A step without positive curvature clears the memory. Where there
    is a preconditioner, so does a step along which the cost is far from quadratic: the
    preconditioner knows more of the new point than that step does.

    Parameters
    ----------
    memory : int
        How many steps are remembered. 0 gives preconditioned gradient descent.
    **options
        As for :class:`Solver`.
    """

    def __init__(self, *, memory: int = 10, **options: Any) -> None:
        super().__init__(**options)
        if not isinstance(memory, Integral) or memory < 0:
            message = f" must be a whole number of steps, 0 or more; got {memory!r}"
            raise InputError(Option("memory"), message)
        self._memory: int = int(memory)

    def _iterate(self, run: Run) -> None:
        memory, preconditioned = Memory(maxlen=self._memory), run.is_preconditioned
        while run.reason is None:
            self._step(run, memory, preconditioned)

    def _centre(self, run: Run, memory: Memory) -> Operator:
        """The inverse Hessian that the memory corrects."""
        here = run.tangent
        if not memory:
            return here.precondition
        _, change, curvature = memory[-1]
        scale = curvature / here.inner_product(change, here.precondition(change))
        return lambda vector: scale * here.precondition(vector)

    def _search(self, run: Run, direction: Any, slope: float) -> Step | None:
        return advance(run, run.tangent, direction, slope)

    def _step(self, run: Run, memory: Memory, preconditioned: bool) -> None:
        here, cost = run.tangent, run.value
        direction, slope = memory.direction(here, self._centre(run, memory))
        step = self._search(run, direction, slope) if slope < 0 else None
        if step is None:
            if not memory:
                run.stop(NO_DESCENT)
            memory.clear()
        elif run.reason is None:
            secant = Secant.between(here, run.tangent, step.length * direction)
            if secant.explains(cost, step, slope) or (secant.curvature > 0 and not preconditioned):
                memory.carry(here, run.tangent)
                memory.append(secant)
            else:
                memory.clear()
