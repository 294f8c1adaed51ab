"""Speed from the table to the optimum: against stock Pymanopt, and against fdars."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import reml_manifold as rm
from problems import peers
from problems.measure import covariance_error, geometric_mean, show, timed
from problems.truths import MODELS, truth
from reml_manifold.optimizers.names import SOLVERS


def against_stock(name: str, n_curves: int, seed: int) -> dict[str, Any]:
    """Time stock Pymanopt and each solver to a gradient norm of 1e-6, on one sample."""
    (rank, n_basis), process = MODELS[name], replace(truth(name, seed), mean=np.zeros_like)
    frame, noise = (
        rm.simulate(n_curves, process, seed=seed).curves.to_frame(),
        process.noise_variance,
    )
    options: dict[str, Any] = {"domain": (0, 1), "fit_mean": False, "noise_variance": noise}
    stock_seconds, stock = timed(lambda: peers.stock_pymanopt(frame, rank, n_basis, noise))
    row: dict[str, Any] = {"truth": name, "curves": n_curves, "stock ms": 1e3 * stock_seconds}
    for solver, kind in SOLVERS.items():

        def work(kind: Any = kind) -> Any:
            return kind().run(rm.sparse_problem(frame, rank, n_basis, **options))

        seconds, result = timed(work, repeats=7)
        row[f"{solver} ms"] = 1e3 * seconds if result.converged else np.nan
        if solver == "newton":
            no_higher = result.cost <= stock.cost + 1e-9
    return row | {"speed-up": row["stock ms"] / row["newton ms"], "no higher": no_higher}


def against_fdars(name: str, n_curves: int, seed: int) -> dict[str, Any]:
    """Time a fixed fit and fdars's PACE from the same lists, and measure their errors."""
    (rank, n_basis), process = MODELS[name], truth(name, seed)
    curves = rm.simulate(n_curves, process, seed=seed).curves
    times, values = (np.split(flat, curves.offsets[1:-1]) for flat in (curves.times, curves.values))
    model = rm.FunctionalPCA(rank, n_basis, smoothing=0, domain=(0, 1))
    ours, _ = timed(lambda: model.fit(rm.Curves.from_lists(times, values)), repeats=7)
    theirs, (grid, covariance) = timed(
        lambda: peers.fdars_covariance(times, values, rank, process.noise_variance)
    )
    true = process.covariance(grid, grid)
    return {
        "truth": name,
        "curves": n_curves,
        "fdars ms": 1e3 * theirs,
        "our ms": 1e3 * ours,
        "speed-up": theirs / ours,
        "fdars error": covariance_error(covariance, true),
        "our error": covariance_error(model.covariance(grid, grid), true),
    }


def agreement(seed: int) -> Iterator[dict[str, Any]]:
    """Whether our solvers meet, and what our conjugate gradient saves over Pymanopt's."""
    cases = {
        name: rm.sparse_problem(rm.simulate(300, truth(name, seed), seed=seed).curves, *shape)
        for name, shape in MODELS.items()
    }
    cases["dense"] = rm.dense_problem(rm.simulate(100, n_points=(60, 90), seed=seed).curves, 3, 12)
    cases["matrix"] = rm.matrix_problem(
        rm.simulate_matrix(500, 30, [8, 4, 2], seed=seed).observations, 3
    )
    for name, problem in cases.items():
        table = rm.compare(problem).table
        ours, iterations = table.loc[list(SOLVERS)], table["iterations"]
        yield {
            "problem": name,
            "all converged": ours["converged"].all(),
            "spread of costs": f"{np.ptp(ours['cost']):.0e}",
            "CG iterations": iterations["conjugate-gradient"],
            "plain": iterations["conjugate-gradient-plain"],
        }


def main(arguments: list[str]) -> None:
    """Print each table."""
    parser = argparse.ArgumentParser(prog="python -m problems benchmark", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 5000])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    rows = [against_stock(name, n, options.seed) for name in MODELS for n in options.sizes]
    speed_ups = show("Newton against stock Pymanopt", rows, digits=1)["speed-up"]
    print(f"Geometric mean {geometric_mean(speed_ups):.0f}, least {speed_ups.min():.0f}")
    table = show("Our solvers from the default start", agreement(options.seed))
    print(
        f"Plain iterations over ours: {geometric_mean(table['plain'] / table['CG iterations']):.1f}"
    )
    if find_spec("fdars") is None:
        print("\nInstall fdars to compare with it too.")
        return
    seeds = range(options.seed, options.seed + 5)
    rows = [against_fdars(name, n, seed) for name in MODELS for n in (200, 2000) for seed in seeds]
    medians = pd.DataFrame(rows).groupby(["truth", "curves"], sort=False, as_index=False).median()
    show("A fixed FunctionalPCA against fdars: medians of five samples", medians)
