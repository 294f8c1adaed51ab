"""Step control, kept apart from the choice of direction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.optimizers.base import Run
from reml_manifold.optimizers.tangent import TangentChart, typical_distance

NO_DESCENT = "Terminated - the line search found no lower cost."

_SUFFICIENT_DECREASE = 1e-4
_MAX_TRIALS = 40


class Step(NamedTuple):
    """An accepted multiple of a direction, and where it leads."""

    length: float
    point: Any
    cost: float


def rounding(cost: float) -> float:
    """How much two costs can differ through rounding alone."""
    return 1e-13 * max(abs(cost), 1.0)


def backtrack(run: Run, path: Callable[[float], Any], slope: float, length: float) -> Step | None:
    """Shorten a step along ``path`` until the cost falls enough; None if it never does.

    A rise within rounding error passes, so that the last steps are led by the gradient.
    """
    for _ in range(_MAX_TRIALS):
        point = path(length)
        cost = run.cost(point)
        if cost <= run.value + _SUFFICIENT_DECREASE * length * slope + rounding(run.value):
            return Step(length, point, cost)
        length *= np.clip(_parabola(cost - run.value, length * slope), 0.1, 0.5)
    return None


def extend(run: Run, path: Callable[[float], Any], step: Step, longest: float) -> Step:
    """Double a step for as long as the cost keeps falling."""
    while (length := 2 * step.length) <= min(longest, 2.0**20):
        point = path(length)
        if not (cost := run.cost(point)) < step.cost - rounding(step.cost):
            break
        step = Step(length, point, cost)
    return step


def shorten(run: Run, path: Callable[[float], Any], step: Step, slope: float) -> Step:
    """Pull a step back to the least of its parabola, if it has clearly passed that."""
    factor = _parabola(step.cost - run.value, step.length * slope)
    if factor < 0.8:
        point = path(length := factor * step.length)
        if (cost := run.cost(point)) < step.cost:
            return Step(length, point, cost)
    return step


def accept(run: Run, chart: Any, direction: Any, step: Step) -> Step:
    """Move the run to the end of a step."""
    size = step.length * np.sqrt(chart.inner_product(direction, direction))
    run.move_to(step.point, step.cost, size)
    return step


def advance(
    run: Run,
    chart: Any,
    direction: Any,
    slope: float,
    may_overshoot: bool = False,
    may_extend: bool = True,
) -> Step | None:
    """Move along a descent direction: further than its length, if the cost falls nearly linearly.

    A tangent vector across the whole manifold comes from a model that does not hold, so such a
    step starts short, and feels its way.
    """

    def path(length: float) -> Any:
        return chart.retract(length * direction)

    longest = chart.longest_step(direction)
    first, feels_way = min(1.0, longest), False
    if isinstance(chart, TangentChart):
        norm = run.manifold.norm(chart.point, direction)
        if feels_way := norm > max(typical_distance(run.manifold), 1):
            first = 2.0 ** -np.ceil(np.log2(norm))  # About a unit, from which doubling meets one.
    step = backtrack(run, path, slope, first)
    if step is None:
        return None
    if feels_way and step.length == first:
        step = extend(run, path, step, 1.0)
    elif step.length == 1 and may_extend and step.cost - run.value < 0.75 * slope:
        step = extend(run, path, step, longest)
    elif step.length == 1 and may_overshoot:
        step = shorten(run, path, step, slope)
    return accept(run, chart, direction, step)


class InterpolatingSearch:
    """A line searcher for Pymanopt's conjugate gradient, which needs nearly exact steps.

    Pymanopt's own start at unit length, so warm starts fail, and they stall once cost differences
    drown in rounding. This one fits a parabola, by slopes when the costs no longer tell.
    """

    def __init__(self, run: Run, length: float) -> None:
        self._run, self.length = run, length

    def search(
        self, objective: Any, manifold: Any, x: Any, d: Any, f0: float, df0: float
    ) -> tuple[float, Any]:
        """Return the step's size and the new point, as Pymanopt expects."""
        run, norm = self._run, manifold.norm(x, d)
        longest = 2 * typical_distance(manifold) / norm
        length = min(self.length, longest / 2)

        def path(multiple: float) -> Any:
            return manifold.retraction(x, multiple * d)

        trial = path(length)
        if -length * df0 > 100 * rounding(f0):
            factor = _parabola(objective(trial) - f0, length * df0)
        else:
            moved = manifold.transport(x, trial, d)
            there = TangentChart(run, trial, second_order=False)
            slope = there.inner_product(there.gradient, moved)
            factor = df0 / (df0 - slope) if slope > df0 else np.inf
        step = backtrack(run, path, df0, min(length * np.clip(factor, 0.02, 10), longest))
        if step is None:
            return 0.0, x
        self.length = step.length
        return step.length * norm, step.point


def _parabola(change: float, linear_change: float) -> float:
    """Where the parabola through the start, its slope and a trial is least, in trial lengths."""
    bend = change - linear_change
    return -linear_change / (2 * bend) if bend > 0 else np.inf
