"""One solver on one problem from one start: run, timed, and judged by where it ends."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymanopt
from pymanopt.optimizers import NelderMead, ParticleSwarm
from threadpoolctl import threadpool_limits

from reml_manifold.bench.recording import OutOfTime, Recorder, Visit
from reml_manifold.bench.roster import Entry
from reml_manifold.bench.seeding import random_direction, random_start, seeded
from reml_manifold.bench.verdict import (
    Standing,
    has_shape_of,
    is_feasible,
    is_saddle,
    lowest_curvature,
    standing,
)
from reml_manifold.errors import InputError, Option
from reml_manifold.optimizers.base import starting_point
from reml_manifold.optimizers.counting import COUNTS
from reml_manifold.optimizers.tangent import TangentChart

FAILED = "Failed - "
HISTORY = ["iteration", "evaluations", "seconds", "feasible", "cost", "gradient_norm"]
COLUMNS = [
    *("converged", "cost", "excess_cost", "gradient_norm", "lowest_curvature", "feasible"),
    *("iterations", *COUNTS, "batch_passes", "seconds", "reason"),
]

# How far from the start the rest of a population lies.
_SPREAD = 0.5


@dataclass(frozen=True)
class Terms:
    """What every solver is held to. ``budget`` is in seconds of processor time."""

    min_gradient_norm: float
    max_iterations: int
    budget: float
    repeats: int

    def __post_init__(self) -> None:
        check_count("repeats", self.repeats)
        for name in ("min_gradient_norm", "max_iterations"):
            check_limit(name, getattr(self, name))

    @property
    def limits(self) -> dict[str, Any]:
        """Pymanopt's options for these terms. The bench itself keeps the time."""
        shared = {name: getattr(self, name) for name in ("min_gradient_norm", "max_iterations")}
        return shared | {"max_time": np.inf, "max_cost_evaluations": np.inf, "verbosity": 0}


class Trial(NamedTuple):
    """A row of the table, the columns of a history, and the last point."""

    row: dict[str, Any]
    history: dict[str, list[Any]]
    point: Any = None


class _Attempt(NamedTuple):
    recorder: Recorder
    seconds: float
    reason: str
    result: Any = None


def check_count(name: str, value: Any) -> None:
    """Refuse anything but a whole number from 1 up."""
    if not isinstance(value, Integral) or value < 1:
        raise InputError(Option(name), f" must be a whole number, 1 or more; got {value!r}")


def check_limit(name: str, value: Any) -> None:
    """Refuse anything but a number from 0 up."""
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(Option(name), f" must be a number, 0 or more; got {value!r}")


def check_problem(problem: Any) -> None:
    """Refuse anything but a Pymanopt problem."""
    if not isinstance(problem, pymanopt.Problem):
        raise InputError(f"the problem must be a pymanopt.Problem, got {problem!r}")


@contextmanager
def level_field() -> Iterator[None]:
    """BLAS on one thread, so that processor time is work; and wild steps raise no warnings."""
    with threadpool_limits(1), np.errstate(all="ignore"):
        yield


def checked_start(problem: pymanopt.Problem, point: Any = None, name: str = "initial_point") -> Any:
    """The user's start, or the problem's own, or a random one that is always the same."""
    check_problem(problem)
    with seeded(0):
        point = starting_point(problem, point)
    if not (has_shape_of(point, random_start(problem, 0)) and is_feasible(problem.manifold, point)):
        raise InputError(Option(name), f" must be a point of the {problem.manifold}")
    return point


def _warm_up(problem: pymanopt.Problem, start: Any) -> None:
    """Ask each oracle near the start, so that no solver pays for what the problem builds once."""
    manifold = problem.manifold
    with suppress(NotImplementedError):
        point = manifold.retraction(start, 1e-6 * random_direction(manifold, start))
        problem.cost(point)
        tangent = TangentChart(problem, point)
        tangent.hessian_product(tangent.precondition(tangent.gradient))


def run_trial(entry: Entry, problem: pymanopt.Problem, start: Any, terms: Terms) -> Trial:
    """The fastest of the repeats. A run that fails or times out is not repeated."""
    best = _attempt(entry, problem, start, terms)
    for _ in range(terms.repeats - 1 if best.result is not None else 0):
        again = _attempt(entry, problem, start, terms)
        if again.result is not None and again.seconds < best.seconds:
            best = again
    recorder, seconds, reason, result = best
    visits = recorder.visits or [Visit(0, start, recorder.evaluations, seconds)]
    point = visits[-1].point if result is None else result.point
    history = [(*visit, standing(problem, visit.point, start)) for visit in visits]
    end = standing(problem, point, start)
    if end != history[-1][-1]:
        history.append((visits[-1].iteration + 1, point, recorder.evaluations, seconds, end))
    iterations = getattr(result, "iterations", None)
    row = end._asdict() | recorder.counts | _verdict(problem, point, end, terms, reason)
    row["converged"] &= result is not None
    row["iterations"] = int(iterations if isinstance(iterations, Integral) else history[-1][0])
    rows = [(number, work, time, *found) for number, _, work, time, found in history]
    columns = dict(zip(HISTORY, map(list, zip(*rows, strict=True)), strict=True))
    return Trial(row | {"batch_passes": recorder.batch_passes, "seconds": seconds}, columns, point)


def _attempt(entry: Entry, problem: pymanopt.Problem, start: Any, terms: Terms) -> _Attempt:
    _warm_up(problem, start)
    recorder = Recorder(problem, terms.budget, entry.plain)
    try:
        optimizer = entry.optimizer(terms.limits)
        initial = _initial(optimizer, problem.manifold, start)
        with seeded(0):
            recorder.start_clock()
            result = optimizer.run(recorder, initial_point=initial)
            seconds = recorder.seconds
        if not hasattr(result, "point"):
            raise TypeError(f"run must return a result with a point, got {type(result).__name__}")
        reason = str(getattr(result, "stopping_criterion", None) or "Returned.")
        return _Attempt(recorder, seconds, reason, result)
    except OutOfTime:
        reason = f"Terminated - out of processor time after {terms.budget:g} s."
    except entry.failures as error:
        reason = f"{FAILED}{type(error).__name__}: {error}"
    return _Attempt(recorder, recorder.seconds, reason)


def _initial(optimizer: Any, manifold: Any, start: Any) -> Any:
    """A copy of the start; or, for Pymanopt's two that need one, a population round it."""
    if isinstance(optimizer, NelderMead):
        size = manifold.dim + 2  # By a slip, Pymanopt refuses a simplex of just dim + 1 points.
    elif isinstance(optimizer, ParticleSwarm):
        size = optimizer._population_size or min(40, 10 * manifold.dim)
    else:
        return deepcopy(start)
    steps = (_SPREAD * random_direction(manifold, start, seed) for seed in range(1, int(size)))
    return [deepcopy(start), *(manifold.retraction(start, step) for step in steps)]


def _verdict(
    problem: pymanopt.Problem, point: Any, end: Standing, terms: Terms, reason: str
) -> dict[str, Any]:
    lowest, flaw = np.nan, ""
    stationary = end.gradient_norm < terms.min_gradient_norm or end.gradient_norm == 0
    if not end.feasible:
        flaw = "The last point is off the manifold. "
    elif stationary:
        lowest, largest = lowest_curvature(problem, point)
        if is_saddle(lowest, largest, end.gradient_norm):
            flaw = "The last point is a saddle, not a minimum. "
    reason = f"{reason} {flaw}" if reason.startswith(FAILED) else flaw + reason
    converged = bool(stationary and not flaw)
    return {"converged": converged, "lowest_curvature": lowest, "reason": reason.strip()}


def tabulate(
    trials: Mapping[Any, Trial], optimum: float | None
) -> tuple[pd.DataFrame, dict[Any, pd.DataFrame]]:
    """The table and the histories of trials on one problem, with their costs above ``optimum``.

    Where that is not known, the least cost that any of them reached stands in.
    """
    table = pd.DataFrame([trial.row for trial in trials.values()], columns=COLUMNS)
    table = table.astype(dict.fromkeys(["cost", "gradient_norm", "lowest_curvature"], float))
    histories = {key: pd.DataFrame(trial.history) for key, trial in trials.items()}
    if optimum is None:
        optimum = pd.concat(each["cost"][each["feasible"]] for each in histories.values()).min()
    for frame in (table, *histories.values()):
        frame["excess_cost"] = frame["cost"].where(frame["feasible"]) - optimum
    return table, histories
