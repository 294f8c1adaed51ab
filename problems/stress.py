"""Fit random designs, degenerate ones included, and count how each ends."""

import argparse
import time
import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

import reml_manifold as rm
from problems.measure import show
from reml_manifold.arrays import Array, Indices
from reml_manifold.losses.objective import Objective, log_noise_floor
from reml_manifold.losses.totals import StoredLoss

DESIGNS = ("uniform", "grid", "few times", "gap", "snippets", "dropout", "skewed", "replicates")
QUIRKS = (*8 * ["none"], "no noise", "pure noise", "constant curves", "outlier", "rounded", "tied")


def _times(rng: np.random.Generator, design: str, n: int, most: int) -> tuple[Indices, Array]:
    """Each measurement's subject and time."""
    counts = np.full(n, most) if design == "grid" else rng.integers(1, most + 1, n)
    owner, size = np.repeat(np.arange(n), counts), counts.sum()
    visit, uniform = np.arange(size) - (counts.cumsum() - counts)[owner], rng.random(size)
    return owner, {
        "uniform": uniform,
        "grid": visit / most,
        "few times": rng.choice(rng.random(rng.integers(2, 5)), size),
        "gap": 0.5 * uniform + 0.5 * (uniform > 0.5),
        "snippets": 0.75 * rng.random(n)[owner] + 0.25 * uniform,
        "dropout": visit / most,
        "skewed": uniform**4,
        "replicates": np.round(uniform * 6) / 6,
    }[design]


def random_case(seed: int) -> tuple[pd.DataFrame, dict[str, Any], str]:
    """A table, the estimator's options, and their description."""
    rng = np.random.default_rng(seed)
    design, quirk = str(rng.choice(DESIGNS)), str(rng.choice(QUIRKS))
    n, most = (
        int(rng.choice([1, 2, 3, 5, 10, 30, 30, 100, 100, 300])),
        rng.choice([1, 2, 4, 8, 8, 15, 40]),
    )
    owner, times = _times(rng, design, n, most)
    values = rng.uniform(0.1, 1) ** np.arange(rng.integers(1, 6)) if quirk != "tied" else np.ones(3)
    truth = rm.Truth.splines(values, int(rng.integers(5, 11)), seed=rng)
    scores = np.sqrt(values) * rng.standard_t(rng.choice([4, 100]), (n, len(values)))
    signal = np.vecdot(scores[owner], truth.eigenfunctions(times)) + rng.normal(0, 2) * times**2
    noise = 10 ** rng.uniform(-3, 0.5) * rng.standard_normal(len(times))
    measured = {
        "no noise": signal,
        "pure noise": noise,
        "constant curves": scores[owner, 0],
        "outlier": signal + noise + 1e3 * (np.arange(len(times)) == 0),
        "rounded": np.round(signal + noise),
    }.get(quirk, signal + noise)
    frame = pd.DataFrame({"id": owner, "time": times, "value": measured})
    frame["time"] = frame["time"] * 10 ** rng.uniform(-2, 8) + rng.choice([0, -5, 2452450])
    frame["value"] = (frame["value"] + rng.choice([0, 0, 1e4])) * 10 ** rng.uniform(-9, 9)
    size = int(rng.integers(4, 13))
    fixed = {"n_components": int(rng.integers(1, 5)), "n_basis": size}
    choices: list[dict[str, Any]] = [
        {},
        {},
        {},
        {},
        fixed,
        fixed | {"smoothing": 0},
        {"basis": "fourier"},
        {"criterion": "bic"},
    ]
    options = choices[rng.integers(len(choices))]
    return (
        frame,
        options,
        f"seed {seed}: {n} curves, up to {most} points, {design}, {quirk}, {options}",
    )


def outcome(frame: pd.DataFrame, options: dict[str, Any]) -> str:
    """How one case ends. Words in capitals mark a fault."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = rm.FunctionalPCA(progress=False, **options).fit(frame)
        except rm.InputError as error:
            return f"refused: {str(error).split(';')[0].split(': every value')[0]}"
        table, summary = model.predict(frame, model.grid(5)), model.summary()
        numbers = [table[["fit", "lower", "upper"]], model.eigenvalues_, model.score(frame)]
    if not all(np.all(np.isfinite(part)) for part in numbers) or "nan" in summary.split():
        return "NOT FINITE"
    if any(issubclass(warning.category, RuntimeWarning) for warning in caught):
        return "NUMERICAL WARNING"
    if not model.converged_:
        warned = any("did not converge" in str(warning.message) for warning in caught)
        return "not converged, with a warning" if warned else "SILENT FAILURE"
    return "converged" if _gain_left(model, frame) < 0.05 else "FALSELY CONVERGED"


def _gain_left(model: rm.FunctionalPCA, frame: pd.DataFrame) -> float:
    """How much a solver that shares no step with Newton lowers the summed cost from the fit."""
    fitted, curves = model.model_, rm.as_curves(_less(frame, model.set_aside_))
    objective = Objective(
        StoredLoss.of(curves, fitted.structure),
        model._fitted.report.smoothing,
        log_noise_floor(1.0),
    )
    problem = rm.RemlProblem(objective, model.n_components_, lambda: fitted.parameters)
    with np.errstate(all="ignore"):
        result = rm.TrustRegions(max_iterations=10).run(problem)
    return (result.history[0].cost - result.cost) * fitted.n_curves


def _less(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The table less one row for each of ``rows``."""
    names = ["id", "time", "value"]
    own, gone = (
        pd.MultiIndex.from_frame(table[names].assign(copy=table.groupby(names).cumcount()))
        for table in (frame, rows)
    )
    return frame[~own.isin(gone)]


def main(arguments: list[str]) -> None:
    """Print each fault as it is met, then the counts."""
    parser = argparse.ArgumentParser(prog="python -m problems stress", description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args(arguments)
    counts: Counter[str] = Counter()
    slowest = (0.0, "")
    for seed in range(options.first_seed, options.first_seed + options.cases):
        frame, settings, description = random_case(seed)
        start = time.perf_counter()
        try:
            end = outcome(frame, settings)
        except Exception as error:  # A crash is a result here.
            end = f"CRASH {type(error).__name__}: {error}"
        slowest = max(slowest, (time.perf_counter() - start, description))
        counts[end] += 1
        if not end.startswith(("converged", "refused")):
            print(f"{end}: {description}", flush=True)
    show("Outcomes", [{"cases": count, "outcome": end} for end, count in counts.most_common()])
    print(f"Slowest: {slowest[0]:.1f} s, {slowest[1]}")
