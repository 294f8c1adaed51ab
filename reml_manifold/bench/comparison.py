"""Solvers on one problem, from one start."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pymanopt

from reml_manifold.bench.export import Tabular
from reml_manifold.bench.roster import roster
from reml_manifold.bench.trial import (
    FAILED,
    Terms,
    Trial,
    check_limit,
    checked_start,
    level_field,
    run_trial,
    tabulate,
)
from reml_manifold.optimizers.base import Iterate, Result
from reml_manifold.optimizers.counting import COUNTS


@dataclass(frozen=True, repr=False)
class Comparison(Tabular):
    """What :func:`compare` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each solver. ``reason`` says why it stopped, or failed.
    histories : dict of pandas.DataFrame
        For each solver, a row for each point at which it took a gradient, thinned in long runs:
        ``iteration``, ``evaluations``, ``seconds``, ``feasible``, ``cost``, ``gradient_norm``
        and ``excess_cost``.
    results : dict of Result
        The result of each solver that did not fail, as the bench measured it.
    """

    table: pd.DataFrame
    histories: dict[str, pd.DataFrame]
    results: dict[str, Result]

    def plot(
        self,
        axes: Any = None,
        *,
        x: str | Iterable[str] = ("iteration", "seconds"),
        y: str = "gradient_norm",
    ) -> Any:
        """Draw the histories by :func:`reml_manifold.plots.convergence`; return the figure."""
        from reml_manifold.plots.convergence import convergence

        return convergence(self.histories, axes, x=x, y=y)

    def __repr__(self) -> str:
        return self.table.drop(columns="reason").to_string()


def compare(
    problem: pymanopt.Problem,
    optimizers: Mapping[str, Any] | None = None,
    *,
    solvers: Iterable[str] | None = None,
    initial_point: Any = None,
    repeats: int = 1,
    min_gradient_norm: float = 1e-6,
    max_iterations: int = 10_000,
    max_time: float = 60.0,
) -> Comparison:
    """Run solvers from one start, count and time them alike, and judge each by where it ends.

    Parameters
    ----------
    problem : pymanopt.Problem
        Any problem. Costs are compared with its ``optimum``, or else with the least found.
    optimizers : mapping of str to optimizer, optional
        Your own, by name. An optimizer runs as it is. A class is built for each run, with
        Pymanopt's options for the limits below. Every solver gets the problem's preconditioner,
        unless its name ends in ``-plain``.
    solvers : list of str, optional
        The built-in solvers to run. The default is all: ``newton``, ``score-newton``,
        ``lbfgs``, ``trust-regions`` and ``conjugate-gradient``; the first two again without the
        problem's chart, as ``newton-tangent`` and ``score-newton-tangent``; and Pymanopt's own,
        untouched, as ``trust-regions-plain`` and ``conjugate-gradient-plain``.
    initial_point : optional
        The start of every solver; by default, the problem's own or a seeded random one.
    repeats : int
        How often each solver is timed. The fastest run is reported.
    min_gradient_norm : float
        A solver has converged if it returns a point of the manifold that is no saddle, and where
        the gradient norm is below this.
    max_iterations : int
        The limit for each solver that is built here.
    max_time : float
        The processor seconds after which any solver is stopped.
    """
    check_limit("max_time", max_time)
    terms = Terms(min_gradient_norm, max_iterations, max_time, repeats)
    entries, start = roster(optimizers, solvers), checked_start(problem, initial_point)
    with level_field():
        trials = {name: run_trial(entry, problem, start, terms) for name, entry in entries.items()}
    table, histories = tabulate(trials, getattr(problem, "optimum", None))
    results = {
        name: _result(trial)
        for name, trial in trials.items()
        if not trial.row["reason"].startswith(FAILED)
    }
    return Comparison(table.set_axis(pd.Index(trials, name="solver")), histories, results)


def _result(trial: Trial) -> Result:
    row, history, point = trial
    return Result(
        point=point,
        stopping_criterion=row["reason"],
        time=row["seconds"],
        history=list(map(Iterate, *(history[name] for name in Iterate._fields))),
        **{name: row[name] for name in ("converged", "cost", "gradient_norm", "iterations")},
        **{name: row[name] for name in COUNTS},
    )
