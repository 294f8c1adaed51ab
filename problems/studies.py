"""Known errors, survey weights and derivatives, against simulated truths."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import reml_manifold as rm
from problems.measure import share_inside, show
from problems.truths import truth
from reml_manifold.arrays import Array
from reml_manifold.data.simulation import Sample

TIMES = np.linspace(0.025, 0.975, 20)
NEW_SUBJECTS = 100
_STEP = 1e-4


def with_errors(n_curves: int, process: rm.Truth, rng: np.random.Generator) -> Sample:
    """Curves whose known standard errors run from 0.02 to 2, beside the process's own noise."""
    sample = rm.simulate(n_curves, process, seed=rng)
    errors = 0.02 * 100 ** rng.random(len(sample.curves.values))
    curves = replace(
        sample.curves,
        values=rng.normal(sample.curves.values, errors),
        columns={"standard_error": errors},
    )
    return replace(sample, curves=curves)


def best_prediction(sample: Sample) -> Array:
    """Each subject's expected curve under the true parameters, by dense algebra."""
    process, rows = sample.truth, []
    for curve in map(sample.curves.__getitem__, range(len(sample.curves))):
        t, noise = curve.times, process.noise_variance + curve.columns["standard_error"] ** 2
        solved = np.linalg.solve(
            process.covariance(t, t) + np.diag(noise), curve.values - process.mean(t)
        )
        rows.append(process.mean(TIMES) + process.covariance(TIMES, t) @ solved)
    return np.array(rows)


def known_errors(name: str, n_curves: int, noise: float, seed: int) -> dict[str, float]:
    """Squared errors of new subjects' curves, and what the bands cover."""
    process, rng = replace(truth(name, seed), noise_variance=noise), np.random.default_rng(seed)
    train, new = (with_errors(n, process, rng) for n in (n_curves, NEW_SUBJECTS))
    model, true = rm.FunctionalPCA(domain=(0, 1)).fit(train.curves), new.true_curves(TIMES).ravel()
    table, (lower, upper) = model.predict(new.curves, TIMES), model.noise_interval()
    blind = rm.FunctionalPCA(domain=(0, 1)).fit(replace(train.curves, columns={}))
    ignored = blind.predict(replace(new.curves, columns={}), TIMES)
    return {
        "ours": np.mean((table["fit"] - true) ** 2),
        "best": np.mean((best_prediction(new).ravel() - true) ** 2),
        "ignored": np.mean((ignored["fit"] - true) ** 2),
        "curve": share_inside(table, true),
        "noise": float(lower <= noise <= upper),
    }


def derivatives(name: str, n_curves: int, seed: int) -> dict[str, float]:
    """What the bands of velocities cover."""
    process, rng = truth(name, seed), np.random.default_rng(seed)
    model = rm.FunctionalPCA(domain=(0, 1)).fit(rm.simulate(n_curves, process, seed=rng).curves)
    new = rm.simulate(NEW_SUBJECTS, process, seed=rng)

    def slope(function: Any) -> Array:
        return (function(TIMES + _STEP) - function(TIMES - _STEP)).ravel() / (2 * _STEP)

    return {
        "subjects": share_inside(
            model.predict(new.curves, TIMES, derivative=1), slope(new.true_curves)
        ),
        "mean": share_inside(model.mean_band(TIMES, derivative=1), slope(process.mean)),
    }


def survey(name: str, n_curves: int, seed: int) -> dict[str, float]:
    """What intervals cover, where a high first score makes sampling four times as likely."""
    process, rng = truth(name, seed), np.random.default_rng(seed)
    population = rm.simulate(10 * n_curves, process, seed=rng)
    chance = np.where(population.scores[:, 0] > 0, 0.16, 0.04)
    drawn = replace(population.curves, weights=1 / chance)[rng.random(len(chance)) < chance]
    model, blind = (
        rm.FunctionalPCA(domain=(0, 1)).fit(curves)
        for curves in (drawn, replace(drawn, weights=None))
    )
    return {
        "mean": share_inside(model.mean_band(TIMES), process.mean(TIMES)),
        "first eigenvalue": share_inside(model.component_table().head(1), process.eigenvalues[0]),
        "mean, unweighted": share_inside(blind.mean_band(TIMES), process.mean(TIMES)),
    }


def main(arguments: list[str]) -> None:
    """Print each table. Coverage is in percent, at a level of 95%."""
    parser = argparse.ArgumentParser(prog="python -m problems studies", description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 300])
    parser.add_argument("--truths", nargs="+", default=["easy", "nonspline"])
    options = parser.parse_args(arguments)
    cases = [{"truth": name, "n": n} for name in options.truths for n in options.sizes]

    def average(experiment: Any, *settings: Any) -> pd.Series:
        return pd.DataFrame(experiment(*settings, seed) for seed in range(options.samples)).mean()

    rows = []
    for case in [case | {"noise": noise} for case in cases for noise in (0.0, 0.05)]:
        found = average(known_errors, *case.values())
        ratios = np.sqrt(found[["ours", "ignored"]] / found["best"]).add_prefix("RMSE, ")
        rows.append(
            case | ratios.to_dict() | (100 * found[["curve", "noise"]]).add_suffix(" %").to_dict()
        )
    show("Known errors, with RMSE over that of the true parameters", rows)
    for title, experiment in ("Velocities", derivatives), ("Survey weights", survey):
        show(title, [{**case, **(100 * average(experiment, *case.values()))} for case in cases], 1)
