"""Every solver on the catalogue: the manual's tables, and the search for the stored optima."""

import argparse
import json
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import reml_manifold as rm
from problems.measure import geometric_mean
from reml_manifold.bench.catalogue import CATALOGUE, OPTIMA
from reml_manifold.bench.report import TOLERANCES, Benchmark
from reml_manifold.bench.roster import BUILT_IN
from reml_manifold.bench.seeding import random_start
from reml_manifold.cli.benchmark import as_text, own_optimizers
from reml_manifold.cli.outputs import save_panels
from reml_manifold.io import staged_directory, write_table
from reml_manifold.riemannian.manifold import METRICS


def milliseconds(report: Benchmark) -> pd.DataFrame:
    """Each solver's time from the default start, or NaN where it did not converge."""
    table = report.table[report.table["start"] == 0]
    table = table.assign(time=1000 * table["seconds"].where(table["converged"]))
    times = table.pivot(index="problem", columns="solver", values="time")
    return times.loc[table["problem"].unique(), table["solver"].unique()]


def gains(report: Benchmark, rival: str = "trust-regions") -> pd.DataFrame:
    """The rival's time over each solver's: geometric means, over the runs that both finished."""
    table = report.table.assign(kind=np.where(report.table["start"], "random", "default"))
    table = table[table["converged"]].set_index(["kind", "problem", "start", "solver"])
    times = table["seconds"].unstack("solver")
    ratios = times.rdiv(times[rival], axis=0)
    return ratios.groupby("kind").agg(lambda column: geometric_mean(column.dropna())).T


def recompute(names: Iterable[str], n_starts: int = 50) -> dict[str, float]:
    """The least cost that Newton and trust regions reach, where PCA does not give it."""
    optima, solvers = {}, [kind(min_gradient_norm=1e-7) for kind in (rm.Newton, rm.TrustRegions)]
    for name in names:
        if CATALOGUE[name].pca_optimum() is None:
            problem = CATALOGUE[name].problem()
            starts = [random_start(problem, 1000 + seed) for seed in range(n_starts)]
            runs = product([problem.initial_point(), *starts], solvers)
            optima[name] = min(solver.run(problem, initial_point=x).cost for x, solver in runs)
    return optima


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m problems solvers", description=__doc__)
    add, names = parser.add_argument, rm.catalogue.names()
    add("--problems", default="", metavar="REGEX", help=f"some of: {', '.join(names)}")
    add("--solvers", nargs="+", choices=BUILT_IN)
    add("--metrics", nargs="+", choices=METRICS, default=list(METRICS))
    add("--optimizer", action="append", default=[], metavar="MODULE:CLASS", help="your own")
    add("--starts", type=int, default=0, help="random starts, beside the default one")
    add("--repeats", type=int, default=3, help="timings of each run")
    add("--budget", type=float, default=1.0, help="processor seconds for a run")
    add("--recompute", action="store_true", help="find the stored optima anew, and stop")
    add("--out", type=Path, help="the folder to write to (default: results)")
    options = parser.parse_args(arguments)
    try:
        options.names = [name for name in names if re.search(options.problems, name)]
        options.optimizers = own_optimizers(options.optimizer)
    except re.error as error:
        parser.error(f"--problems {options.problems!r} is no regular expression: {error}")
    except rm.InputError as error:
        parser.error(str(error))
    if not options.names:
        parser.error(f"--problems {options.problems!r} matches none of: {', '.join(names)}")
    return options


def main(arguments: list[str]) -> None:
    """Print each metric's times and gains; write ``solvers.csv`` and ``profiles.png``."""
    options = _parse(arguments)
    if options.recompute:
        optima = json.loads(OPTIMA.read_text()) | recompute(options.names)
        path = (options.out or OPTIMA.parent) / OPTIMA.name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(optima, indent=2) + "\n")
        print(f"Wrote {path}. The catalogue reads {OPTIMA}.")
        return
    reports = {}
    for metric in dict.fromkeys(options.metrics):
        report = reports[metric] = rm.benchmark(
            options.optimizers,
            options.names,
            options.solvers,
            1 + options.starts,
            options.budget,
            repeats=options.repeats,
            metric=metric,
        )
        print(f"\nMilliseconds from the default start, in the {metric} metric")
        print(milliseconds(report).to_string(float_format="%.1f", na_rep="-"))
        print(f"\n{as_text(report)}")
        if report.table.query("solver == 'trust-regions'")["converged"].any():
            print("\nSpeed, as a multiple of that of preconditioned trust regions")
            print(gains(report).to_string(float_format="%.2f"))
    with staged_directory(options.out or "results") as stage:
        table = pd.concat(
            {metric: each.table for metric, each in reports.items()}, names=["metric"]
        )
        write_table(table.reset_index("metric"), stage / "solvers.csv")
        save_panels(reports[options.metrics[0]].plot, len(TOLERANCES), stage / "profiles.png")
