"""What all our solvers share: true counts, a history, callbacks and limits."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pymanopt
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

from reml_manifold.errors import InputError
from reml_manifold.optimizers.counting import COSTS, CountedProblem
from reml_manifold.optimizers.tangent import TangentChart


class Iterate(NamedTuple):
    """A solver's state after ``iteration`` steps."""

    iteration: int
    cost: float
    gradient_norm: float
    seconds: float


@dataclass
class Result(OptimizerResult):
    """Pymanopt's result, with a verdict, true counts and a history.

    Attributes
    ----------
    converged : bool
        Whether the tolerance was met. ``stopping_criterion`` says why the solver stopped.
    gradient_evaluations, hessian_evaluations, hessian_products : int
        Gradients, whole Hessians and Hessian-vector products that the solver asked for.
    history : list of Iterate
        The start, then each iteration. ``pandas.DataFrame(result.history)`` makes it a table.
    """

    converged: bool = False
    gradient_evaluations: int = 0
    hessian_evaluations: int = 0
    hessian_products: int = 0
    history: list[Iterate] = field(default_factory=list, repr=False)


class Run(CountedProblem):
    """One solver's run on one problem: where it stands, and whether it should stop."""

    def __init__(self, solver: "Solver", problem: pymanopt.Problem) -> None:
        super().__init__(problem)
        self.solver, self.start_time, self._clock = solver, time.time(), time.perf_counter()
        self.history: list[Iterate] = []
        self.reason: str | None = None
        self.converged = False
        self._best = (np.inf, np.inf, 0)

    def cost(self, point: Any) -> float:
        """The cost, with NaN made infinite: Pymanopt's line searches would accept it."""
        cost = float(super().cost(point))
        return np.inf if np.isnan(cost) else cost

    @property
    def is_preconditioned(self) -> bool:
        """Whether the problem's preconditioner is more than the identity."""
        return self.preconditioner(self.point, self.gradient) is not self.gradient

    def move_to(self, point: Any, cost: float, step_size: float = np.inf) -> None:
        """Accept a point: take its gradient, and record it."""
        self.tangent = TangentChart(self, point, self.solver.second_order)
        self.gradient = self.tangent.gradient
        self.record(point, cost, self.manifold.norm(point, self.gradient), step_size)

    def record(self, point: Any, cost: float, gradient_norm: float, step_size: float) -> None:
        """Note an iteration, and set ``reason`` if it is the last."""
        self.point, self.value, self.step_size = point, cost, step_size
        seconds = time.perf_counter() - self._clock
        state = Iterate(len(self.history), cost, float(gradient_norm), seconds)
        self.history.append(state)
        if cost < self._best[0] or gradient_norm < self._best[1]:
            self._best = (
                min(cost, self._best[0]),
                min(gradient_norm, self._best[1]),
                state.iteration,
            )
        self.solver.observe(self, state, idle=state.iteration - self._best[2])

    def stop(self, reason: str, *, converged: bool = False) -> None:
        """End the run."""
        self.reason, self.converged = reason, converged


class Solver(Optimizer):
    """A Pymanopt optimizer that returns a :class:`Result`.

    Parameters
    ----------
    callback : callable, optional
        Called as ``callback(point, iterate)`` at the start and after each iteration. A true
        return value stops the run.
    verbosity : int
        0 is silent, 1 prints why the run stopped, and 2 prints each iteration.
    **options
        Pymanopt's: ``max_iterations`` (that many steps), ``min_gradient_norm``, ``max_time``,
        ``min_step_size``, ``max_cost_evaluations`` and ``log_verbosity``.
    """

    patience = 30
    """Iterations without a lower cost or gradient after which the tolerance is out of reach."""
    second_order = False
    """Whether it asks for Hessian products, so that each gradient should prepare for them."""
    _min_iterations = 0

    def __init__(
        self,
        *,
        callback: Callable[[Any, Iterate], Any] | None = None,
        verbosity: int = 0,
        **options: Any,
    ) -> None:
        defaults = {"max_cost_evaluations": np.inf, "min_step_size": 0.0}
        super().__init__(verbosity=verbosity, **defaults | options)
        self._callback = callback

    def run(self, problem: pymanopt.Problem, *, initial_point: Any = None) -> Result:
        """Minimise from ``initial_point``, or else from the problem's own or a random start."""
        return self._run(problem, initial_point, self._iterate)

    def _run(
        self, problem: pymanopt.Problem, initial_point: Any, iterate: Callable[[Run], None]
    ) -> Result:
        self._check_problem(problem)
        point = starting_point(problem, initial_point)
        self._initialize_log()
        run = Run(self, problem)
        cost = run.cost(point)
        if not np.isfinite(cost):
            raise InputError(f"the cost at initial_point is {cost}; start where it is finite")
        run.move_to(point, cost)
        if run.reason is None:
            iterate(run)
        del run.tangent  # It refers back to the run, and may hold a tape.
        if self._verbosity >= 1:
            print(run.reason)
        return Result(
            point=run.point,
            cost=run.value,
            iterations=len(run.history) - 1,
            stopping_criterion=run.reason,
            time=time.time() - run.start_time,
            step_size=run.step_size if np.isfinite(run.step_size) else None,
            gradient_norm=run.history[-1].gradient_norm,
            log=self._log,
            converged=run.converged,
            history=run.history,
            **run.counts,
        )

    def observe(self, run: Run, state: Iterate, idle: int) -> None:
        """Log an iteration, and stop the run if it has converged or met a limit."""
        iteration, cost, norm, _ = state
        self._add_log_entry(iteration=iteration, point=run.point, cost=cost, gradient_norm=norm)
        if self._verbosity >= 2:
            print(f"{iteration:5d}   cost {cost:+.12e}   gradient norm {norm:.3e}")
        interrupted = self._callback is not None and self._callback(run.point, state)
        if norm == 0 or (norm < self._min_gradient_norm and iteration >= self._min_iterations):
            run.stop(f"Converged - min grad norm reached after {iteration} steps.", converged=True)
        elif interrupted:
            run.stop("Terminated - the callback asked to stop.")
        elif not np.isfinite(norm):
            run.stop("Terminated - the gradient is not finite.")
        elif idle >= self.patience:
            run.stop("Terminated - no further progress; rounding error may exceed the tolerance.")
        else:
            run.reason = self._check_stopping_criterion(
                start_time=run.start_time,
                iteration=iteration,
                step_size=run.step_size,
                cost_evaluations=run.counts[COSTS],
            )

    def _check_problem(self, problem: pymanopt.Problem) -> None:
        """Refuse a problem that lacks what this solver needs."""

    @abstractmethod
    def _iterate(self, run: Run) -> None:
        """Take steps until ``run.reason`` is set."""


def starting_point(problem: pymanopt.Problem, point: Any) -> Any:
    """The user's start once checked, or the problem's own, or a random one."""
    if point is None:
        return getattr(problem, "initial_point", problem.manifold.random_point)()
    if hasattr(problem, "check_point"):
        problem.check_point(point)
    return point
