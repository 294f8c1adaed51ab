"""Test error and time on public data, beside cross-validated ridge and partial least squares."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, ShuffleSplit

from reml_manifold import Curves, FunctionalRegression
from reml_manifold.arrays import Array, Indices


def tasks(folder: Path) -> Iterator[tuple[str, pd.DataFrame, Any]]:
    """The name of each task, its curves with a column for each time, and its outcomes."""

    def wide(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{name}.csv").pivot(index="id", columns="time", values="value")

    for name in ("tecator", "gasoline"):
        spectra = wide(name)
        for column, outcome in pd.read_csv(folder / f"{name}_subjects.csv", index_col="id").items():
            yield f"{name} {column}", spectra, outcome[spectra.index]
    temperature, rain = wide("canadian_temperature"), wide("canadian_precipitation")
    yield "log rainfall from temperature", temperature, np.log10(rain.sum(axis=1))
    yield "mean temperature from rainfall", rain, temperature.mean(axis=1)
    height, eggs = wide("growth"), wide("medfly25")
    yield "adult height from ages 1 to 12", height.loc[:, :12], height.iloc[:, -1]
    yield "late eggs from days 1 to 20", eggs.iloc[:, :20], eggs.iloc[:, 20:].sum(axis=1)


def fit_ridge(matrix: Array, y: Array) -> RidgeCV:
    """Ridge, with the best of 50 strengths by leave-one-out cross-validation."""
    return RidgeCV(len(y) * matrix.var(0).sum() * np.logspace(-12, 1, 50)).fit(matrix, y)


def fit_pls(matrix: Array, y: Array) -> PLSRegression:
    """PLS with up to 20 components, by 10-fold cross-validation.

    One fit on each fold serves every number of components, which a grid search would refit.
    """
    most = min(20, matrix.shape[1] - 1, int(0.8 * len(y)) - 2)
    errors = np.zeros(most)
    for train, test in KFold(10, shuffle=True, random_state=0).split(matrix):
        model = PLSRegression(most, scale=False).fit(matrix[train], y[train])
        paths = y[train].mean() + np.cumsum(model.transform(matrix[test]) * model.y_loadings_, 1)
        errors += np.square(paths - y[test, None]).sum(0)
    return PLSRegression(errors.argmin() + 1, scale=False).fit(matrix, y)


def contest(wide: pd.DataFrame, y: Array, train: Indices, test: Indices) -> dict[str, float]:
    """Each method's test RMSE and CPU milliseconds to fit and predict, and our 95% coverage."""
    matrix = wide.to_numpy(float)
    curves = Curves.from_wide(matrix, wide.columns)
    ours = FunctionalRegression()
    methods = {
        "ours": (ours.fit, curves),
        "ridge": (fit_ridge, matrix),
        "pls": (fit_pls, matrix),
    }
    errors, times = {}, {}
    for name, (fit, data) in methods.items():
        seen, unseen = data[train], data[test]
        start = time.process_time()
        predictions = fit(seen, y[train]).predict(unseen)
        times[f"{name}_ms"] = 1000 * (time.process_time() - start)
        errors[name] = root_mean_squared_error(y[test], predictions)
    band = ours.predict_interval(curves[test])
    covered = (band["lower"] <= y[test]) & (y[test] <= band["upper"])
    return errors | {"coverage": covered.mean()} | times


def run(folder: Path, repeats: int) -> dict[str, pd.DataFrame]:
    """Tecator's usual split, and the means over random splits that hold out a fifth."""
    usual, random = {}, {}
    for name, wide, outcome in tasks(folder):
        y = outcome.to_numpy(float)
        splits = ShuffleSplit(repeats, test_size=0.2, random_state=0).split(y)
        random[name] = pd.DataFrame([contest(wide, y, *split) for split in splits]).mean()
        if name.startswith("tecator"):
            usual[name] = contest(wide, y, np.arange(172), np.arange(172, 215))
    table = pd.DataFrame(random).T
    table.insert(3, "ours/best", table["ours"] / table[["ridge", "pls"]].min(axis=1))
    table["pls_ms/ours_ms"] = table["pls_ms"] / table["ours_ms"]
    return {"tecator_split": pd.DataFrame(usual).T.iloc[:, :3], "random_splits": table}
