"""Every solver on one problem, from one start."""

import time
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymanopt
from pymanopt.optimizers.optimizer import Optimizer

from reml_manifold.errors import InputError
from reml_manifold.optimizers.base import CountedProblem, Iterate, Result, Solver, starting_point
from reml_manifold.optimizers.names import PLAIN, SOLVERS

_COUNTS = ("cost_evaluations", "gradient_evaluations", "hessian_evaluations", "hessian_products")


@dataclass(frozen=True)
class Comparison:
    """What :func:`compare` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each solver. ``reason`` says why it stopped, or failed.
    results : dict of Result
        The result of each solver that did not fail.
    """

    table: pd.DataFrame
    results: dict[str, Result]

    @property
    def histories(self) -> dict[str, pd.DataFrame]:
        """For each solver: ``iteration``, ``cost``, ``gradient_norm`` and ``seconds``."""
        return {
            name: pd.DataFrame(result.history, columns=Iterate._fields)
            for name, result in self.results.items()
        }

    def plot(self, axes: Any = None) -> Any:
        """Plot the gradient norm against iterations and time, on two axes; return the figure."""
        from reml_manifold.plots.convergence import convergence

        return convergence(self.histories, axes)

    def __repr__(self) -> str:
        return self.table.drop(columns="reason").to_string()


def compare(
    problem: pymanopt.Problem,
    optimizers: Mapping[str, Optimizer] | None = None,
    *,
    initial_point: Any = None,
    min_gradient_norm: float = 1e-6,
    max_iterations: int = 10_000,
    max_time: float = 60.0,
) -> Comparison:
    """Run the four solvers, and Pymanopt's two again without the preconditioner.

    Parameters
    ----------
    problem : pymanopt.Problem
        Any problem. Its ``inverse_hessian``, where it has one, is the preconditioner.
    optimizers : mapping of str to pymanopt.optimizers.optimizer.Optimizer, optional
        Your own, which run after the others under their own limits.
    initial_point : optional
        The start of every solver; by default, the problem's own.
    min_gradient_norm : float
        A solver has converged if it ends with a gradient norm below this.
    max_iterations, max_time
        The limits for each built-in solver.
    """
    start = starting_point(problem, initial_point)
    limits: dict[str, Any] = {
        "min_gradient_norm": min_gradient_norm,
        "max_iterations": max_iterations,
        "max_time": max_time,
    }
    entries: dict[str, Optimizer] = {
        name: kind(**limits) for name, kind in (SOLVERS | PLAIN).items()
    }
    if taken := entries.keys() & (optimizers or {}).keys():
        raise InputError(f"optimizers repeats the built-in names {sorted(taken)}; choose others")
    rows, results = {}, {}
    for name, optimizer in {**entries, **(optimizers or {})}.items():
        try:
            result = run_optimizer(optimizer, problem, start, min_gradient_norm, name not in PLAIN)
        except Exception as error:  # Whatever a user's optimizer raises, the rest still run.
            rows[name] = failure_row(error)
        else:
            results[name], rows[name] = result, result_row(result)
    columns = ["converged", "cost", "gradient_norm", "iterations", *_COUNTS, "seconds", "reason"]
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="solver"), columns)
    return Comparison(table.astype(dict.fromkeys(["iterations", *_COUNTS], "Int64")), results)


def run_optimizer(
    optimizer: Optimizer,
    problem: pymanopt.Problem,
    start: Any,
    tolerance: float = 1e-6,
    precondition: bool = True,
) -> Result:
    """Run any Pymanopt optimizer, with true counts, a history and a verdict.

    The history of an optimizer that is not ours has an entry for each gradient that it took.
    """
    view = CountedProblem(problem) if isinstance(optimizer, Solver) else _Observed(problem)
    view.preconditioner = getattr(problem, "inverse_hessian", problem.preconditioner)
    if not precondition:
        view.preconditioner = lambda _, vector: vector
    result = optimizer.run(view, initial_point=deepcopy(start))
    return view.judge(result, tolerance) if isinstance(view, _Observed) else result


class _Observed(CountedProblem):
    """Keeps a history for an optimizer that keeps none."""

    def __init__(self, problem: pymanopt.Problem) -> None:
        super().__init__(problem)
        self._clock = time.perf_counter()
        self._history: list[Iterate] = []

    def riemannian_gradient(self, point: Any) -> Any:
        gradient = super().riemannian_gradient(point)
        norm, seconds = self.manifold.norm(point, gradient), time.perf_counter() - self._clock
        self._history.append(Iterate(len(self._history), self.accepted[1], norm, seconds))
        return gradient

    def judge(self, result: Any, tolerance: float) -> Result:
        """Measure where the optimizer ended, rather than trust what it reports."""
        seconds, point = time.perf_counter() - self._clock, result.point
        cost = self.problem.cost(point)
        norm = self.manifold.norm(point, self.problem.riemannian_gradient(point))
        return Result(
            point,
            cost,
            result.iterations,
            result.stopping_criterion,
            seconds,
            gradient_norm=norm,
            converged=bool(norm < tolerance and np.isfinite(cost)),
            history=self._history,
            **{name: getattr(self, name) for name in _COUNTS},
        )


def failure_row(error: Exception) -> dict[str, Any]:
    """The table row of an optimizer that raised."""
    return {"converged": False, "reason": f"Failed - {type(error).__name__}: {error}"}


def result_row(result: Result) -> dict[str, Any]:
    """The table row of an optimizer that returned."""
    names = ("converged", "cost", "gradient_norm", "iterations", *_COUNTS)
    row = {name: getattr(result, name) for name in names}
    return row | {"seconds": result.time, "reason": result.stopping_criterion}
