"""The view of a problem that every solver on the bench gets: counted, timed and recorded."""

import time
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pymanopt

from reml_manifold.optimizers.counting import COSTS, GRADIENTS, HESSIANS, CountedProblem
from reml_manifold.optimizers.derivatives import flattened

# Every point is kept up to this many, or until they hold this many numbers. Then the gaps grow
# in proportion to the count, which is all that a logarithmic axis can show.
_ALL_POINTS, _ALL_NUMBERS = 256, 2**21


class OutOfTime(BaseException):
    """The budget is spent. Like Ctrl-C, it passes a solver's own ``except Exception``."""


class Visit(NamedTuple):
    """A point that a solver reached, and the work that it had done by then."""

    iteration: int
    point: Any
    evaluations: float
    seconds: float


class Recorder(CountedProblem):
    """Keeps each new point at which a gradient is taken; before the first, each new least cost.

    The points are measured only after the run, so that the solver neither pays for that nor
    gains from what the problem caches.
    """

    def __init__(self, problem: pymanopt.Problem, budget: float, plain: bool = False) -> None:
        super().__init__(problem)
        self.preconditioner = _unchanged if plain else self._timed(problem.preconditioner)
        self.plain, self.batch_passes = plain, 0.0
        self._budget, self._least = budget, np.inf
        self._dense = int(np.clip(_ALL_NUMBERS // max(self.manifold.dim, 1), 8, _ALL_POINTS))
        self.visits: list[Visit] = []
        self._flat: np.ndarray = np.empty(0)
        self.start_clock()

    def start_clock(self) -> None:
        """Count the time from now."""
        self._started = time.process_time()

    @property
    def seconds(self) -> float:
        """The processor time so far, less that spent on recording."""
        return time.process_time() - self._started

    @property
    def evaluations(self) -> float:
        """All the calls so far. A whole Hessian counts as a product for each dimension."""
        hessians = self.counts[HESSIANS] * (self.manifold.dim - 1)
        return float(sum(self.counts.values()) + hessians + self.batch_passes)

    def note(self, count: str, point: Any, answer: Any) -> Any:
        """Count a call, record its point, and stop the solver if its time is up."""
        super().note(count, point, answer)
        if count == GRADIENTS:
            self.visit(point)
        elif count == COSTS and self.differentiated is None and answer < self._least:
            self.visit(point)
            self._least = answer
        self.check_time()
        return answer

    def check_time(self) -> None:
        """Raise :class:`OutOfTime` if the budget is spent."""
        if self.seconds > self._budget:
            raise OutOfTime

    def visit(self, point: Any) -> None:
        """Record a point, off the clock. The latest is always kept."""
        seconds, visits, flat = self.seconds, self.visits, flattened(point)
        if not np.array_equal(flat, self._flat):
            number = visits[-1].iteration + 1 if visits else 0
            if len(visits) > 1 and number - 1 <= visits[-2].iteration * (1 + 1 / self._dense):
                visits.pop()
            visits.append(Visit(number, deepcopy(point), self.evaluations, seconds))
            self._flat = flat
        self._started = time.process_time() - seconds

    def batch(self, indices: Any) -> pymanopt.Problem:
        """The problem on some curves. Each call to it counts as that share of a pass."""
        return _Variant(self.problem.batch(indices), self)

    def with_penalty(self, function: Any) -> pymanopt.Problem:
        """The problem with a penalty, as a proximal method needs it. Each call counts as a pass."""
        return _Variant(self.problem.with_penalty(function), self)

    def _timed(self, preconditioner: Any) -> Any:
        def timed(point: Any, tangent_vector: Any) -> Any:
            self.check_time()
            return preconditioner(point, tangent_vector)

        return timed


class _Variant(CountedProblem):
    """A problem that a solver made from the recorded one, whose work goes to the same record."""

    def __init__(self, problem: Any, whole: Recorder) -> None:
        super().__init__(problem)
        self._whole, self._share = whole, problem.n_curves / whole.n_curves
        if whole.plain:
            self.preconditioner = _unchanged

    def note(self, count: str, point: Any, answer: Any) -> Any:
        self._whole.batch_passes += self._share
        if count == GRADIENTS:
            self.differentiated = self._whole.differentiated = point
            self._whole.visit(point)
        self._whole.check_time()
        return answer

    def batch(self, indices: Any) -> pymanopt.Problem:
        return _Variant(self.problem.batch(indices), self._whole)

    def with_penalty(self, function: Any) -> pymanopt.Problem:
        return _Variant(self.problem.with_penalty(function), self._whole)


def _unchanged(point: Any, tangent_vector: Any) -> Any:
    return tangent_vector
