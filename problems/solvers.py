"""Every solver on the catalogue, with Dolan–Moré performance profiles."""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse.linalg import LinearOperator, eigsh
from tqdm import tqdm

from problems.catalogue import CATALOGUE, OPTIMA, random_start, reference_optimum
from reml_manifold.bench.comparison import failure_row, result_row, run_optimizer
from reml_manifold.optimizers.base import CountedProblem
from reml_manifold.optimizers.names import PLAIN, SOLVERS
from reml_manifold.riemannian.problem import RemlProblem

Factory = Callable[..., Any]
"""Makes an optimizer from Pymanopt's options, as an optimizer's class does."""

TOLERANCE = 1e-6
"""On the gradient norm for a run to have converged, and on the cost for it to be at the best."""

_METRICS = ["euclidean", "canonical"]
_COLUMNS = ["problem", "metric", "start", "solver", "converged", "best", "minimum", "seconds"]


class _Budgeted(CountedProblem):
    """Stops any optimizer after some processor time, whatever else the machine is doing."""

    def __init__(self, problem: RemlProblem, seconds: float) -> None:
        super().__init__(problem)
        self._deadline = time.process_time() + seconds

    def cost(self, point: Any) -> float:
        self._check()
        return super().cost(point)

    def riemannian_hessian(self, point: Any, tangent_vector: Any) -> Any:
        self._check()
        return super().riemannian_hessian(point, tangent_vector)

    def _check(self) -> None:
        if time.process_time() > self._deadline:
            raise TimeoutError("out of processor time")


def lowest_curvature(problem: RemlProblem, point: Any) -> float:
    """The least eigenvalue of the Hessian in W = BΛ^½, scaled to entries of about one.

    In ζ = log λ a vanished component looks stationary and flat, even where growing it would help.
    """
    chart = problem.chart_of(problem.evaluation(point))
    size = len(chart.gradient)
    if chart.is_dense:
        scale = np.abs(chart.hessian.diagonal()).clip(1e-8) ** -0.5
        return np.linalg.eigvalsh(scale[:, None] * chart.hessian * scale)[0]
    scale = np.sqrt(np.abs(chart.precondition(np.eye(size)).diagonal()))
    operator = LinearOperator((size, size), lambda v: v + scale * chart.hessian_product(scale * v))
    return eigsh(operator, 1, which="SA", v0=np.ones(size), tol=1e-6)[0][0] - 1


def measure(
    factory: Factory, problem: RemlProblem, start: Any, precondition: bool, budget: float
) -> tuple[dict[str, Any], Any]:
    """One run's table row, with ``seconds`` as processor time, and where it ended."""
    clock, point = time.process_time(), None
    try:
        optimizer = factory(min_gradient_norm=TOLERANCE, max_iterations=10**6, verbosity=0)
        view = _Budgeted(problem, budget)
        result = run_optimizer(optimizer, view, start, TOLERANCE, precondition)
        row, point = result_row(result), result.point
    except Exception as error:  # A user's optimizer may raise anything.
        row = failure_row(error)
    return row | {"seconds": time.process_time() - clock}, point


def runs(
    name: str, solvers: Mapping[str, Factory], options: argparse.Namespace
) -> Iterator[dict[str, Any]]:
    """A row for each metric, start and solver on one problem."""
    optimum = reference_optimum(name)
    for metric in options.metrics:
        problem = CATALOGUE[name].problem(metric=metric)
        starts = {f"random-{seed}": random_start(problem, seed) for seed in range(options.starts)}
        starts = {"default": problem.initial_point()} | starts
        for (label, start), (solver, factory) in product(starts.items(), solvers.items()):
            arguments = factory, problem, start, not solver.endswith("-plain"), options.budget
            row, point = measure(*arguments)
            if label == "default" and row["seconds"] < 0.2:  # Short runs are noisy.
                for _ in range(2):
                    row["seconds"] = min(row["seconds"], measure(*arguments)[0]["seconds"])
            excess = row.get("cost", np.nan) - optimum
            best = row["converged"] and excess < TOLERANCE
            minimum = best or (row["converged"] and lowest_curvature(problem, point) > -1e-5)
            place = {"problem": name, "metric": metric, "start": label, "solver": solver}
            yield place | row | {"excess": excess, "best": bool(best), "minimum": bool(minimum)}


def solve_times(table: pd.DataFrame) -> pd.DataFrame:
    """Seconds to converge, with a column for each solver; infinite where it did not."""
    table = table.assign(seconds=table["seconds"].where(table["converged"], np.inf))
    times = table.pivot(index=["problem", "metric", "start"], columns="solver", values="seconds")
    return times.reindex(table["problem"].unique(), level=0)[table["solver"].unique()]


def success_rates(table: pd.DataFrame) -> pd.DataFrame:
    """Each solver's share of runs that converged, ended at a minimum, and found the best."""
    kind = table["start"].str.partition("-")[0].rename("start")
    groups = table.groupby([kind, "solver"], sort=False)
    rates = groups[["converged", "minimum", "best"]].mean()
    return rates.assign(runs=groups.size())


def speedups(table: pd.DataFrame, budget: float) -> pd.DataFrame:
    """Milliseconds from the default start in each solver's better metric, and the gain.

    The gain is the best time without the preconditioner over the best of our solvers. A run that
    did not converge counts as the budget, so the gain is then a lower bound.
    """
    times = solve_times(table).xs("default", level="start").groupby("problem", sort=False).min()
    plain = times.filter(like="-plain").min(axis=1).clip(upper=budget)
    gain = plain / times.filter(items=list(SOLVERS)).min(axis=1)
    return (1000 * times).assign(gain=gain).dropna(axis=1, how="all")


def profiles(table: pd.DataFrame) -> Figure:
    """The share of runs that each solver finishes within a factor of the fastest."""
    times = solve_times(table)
    ratios = times.div(times.min(axis=1), axis=0).fillna(np.inf)
    kind = times.index.get_level_values("start").str.partition("-").get_level_values(0)
    groups = ratios.groupby([kind, "metric"])
    figure = Figure(figsize=(10, 1 + 3 * kind.nunique()), layout="constrained")
    grid = figure.subplots(kind.nunique(), table["metric"].nunique(), sharey=True, squeeze=False)
    factors = np.geomspace(1, 256, 600)
    for axes, ((start, metric), part) in zip(grid.flat, groups, strict=True):
        for solver in part:
            shares = (part[solver].to_numpy() <= factors[:, None]).mean(axis=1)
            axes.step(factors, shares, "--" if solver.endswith("-plain") else "-", label=solver)
        axes.set_xscale("log", base=2)
        axes.set(title=f"{start} starts, {metric} metric", ylim=(0, 1.03), xlim=(1, 256))
    figure.supxlabel("processor time, as a multiple of the fastest solver's")
    figure.supylabel("share of runs converged")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def recompute(names: Iterable[str], n_starts: int = 50) -> dict[str, float]:
    """The least cost that Newton and trust regions reach, where PCA does not give it."""
    optima = {}
    for name in names:
        if CATALOGUE[name].pca_optimum() is None:
            problem = CATALOGUE[name].problem()
            starts = [random_start(problem, 1000 + seed) for seed in range(n_starts)]
            starts.append(problem.initial_point())
            optima[name] = min(
                SOLVERS[solver](min_gradient_norm=1e-7).run(problem, initial_point=start).cost
                for start, solver in product(starts, ("newton", "trust-regions"))
            )
    return optima


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m problems solvers", description=__doc__)
    add, built_in = parser.add_argument, list(SOLVERS | PLAIN)
    add("--problems", default="", metavar="REGEX", help=f"some of: {', '.join(CATALOGUE)}")
    add("--solvers", nargs="+", choices=built_in, default=built_in)
    add("--metrics", nargs="+", choices=_METRICS, default=_METRICS)
    add("--optimizer", action="append", default=[], metavar="MODULE:CLASS", help="your own")
    add("--starts", type=int, default=2, help="random starts, beside the default one")
    add("--budget", type=float, default=1.0, help="processor seconds for a run")
    add("--recompute", action="store_true", help="find the stored optima anew, and stop")
    add("--out", type=Path, default=Path("results"))
    options = parser.parse_args(arguments)
    options.solvers = {name: (SOLVERS | PLAIN)[name] for name in options.solvers}
    options.metrics = list(dict.fromkeys(options.metrics))
    try:
        options.names = [name for name in CATALOGUE if re.search(options.problems, name)]
    except re.error as error:
        parser.error(f"--problems {options.problems!r} is no regular expression: {error}")
    if not options.names:
        parser.error(f"--problems {options.problems!r} matches none of: {', '.join(CATALOGUE)}")
    for path in options.optimizer:
        module, _, name = path.partition(":")
        try:
            factory = getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            parser.error(f"--optimizer {path!r} must be an importable MODULE:CLASS: {error}")
        options.solvers |= {name: factory, f"{name}-plain": factory}
    return options


def main(arguments: list[str]) -> None:
    """Print the times and the rates of success; write ``solvers.csv`` and ``profiles.png``."""
    options = _parse(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    names = tqdm(options.names, delay=3, leave=False, disable=None)
    if options.recompute:
        optima = json.loads(OPTIMA.read_text()) | recompute(names)
        (options.out / OPTIMA.name).write_text(json.dumps(optima, indent=2) + "\n")
        print(f"Wrote {options.out / OPTIMA.name}. The catalogue reads problems/{OPTIMA.name}.")
        return
    table = pd.DataFrame(row for name in names for row in runs(name, options.solvers, options))
    table = table[_COLUMNS + [column for column in table if column not in _COLUMNS]]
    table.to_csv(options.out / "solvers.csv", index=False)
    profiles(table).savefig(options.out / "profiles.png", dpi=120)
    print("Milliseconds from the default start, in the better metric (inf: did not converge)")
    print(speedups(table, options.budget).to_string(float_format="%.1f"))
    print("\nShares of runs")
    print(success_rates(table).to_string(float_format="%.3f"))
    failed = table[table["reason"].str.match("Failed - (?!TimeoutError)", na=False)]
    for (solver, reason), count in failed.value_counts(["solver", "reason"]).items():
        print(f"{solver}, in {count} runs: {reason}")
