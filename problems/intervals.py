"""Default intervals for new measurements, on public data."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import reml_manifold as rm
from problems import datasets
from problems.measure import geometric_mean, show

FOLDS = 5


def held_out_intervals(frame: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Each measurement with its 95% interval, from its subject's other rows and the other folds."""
    fold = pd.factorize(frame["id"])[0] % FOLDS
    domain, tables = (frame["time"].min(), frame["time"].max()), []
    for k in range(FOLDS):
        model = rm.FunctionalPCA(domain=domain, progress=False, **options).fit(frame[fold != k])
        test = frame[fold == k].reset_index(names="row")
        # Each row becomes a subject of its own: a copy of its owner in which that row is missing.
        pairs = test[["id", "row"]].merge(test, on="id", suffixes=("_hidden", ""))
        others = pairs.assign(
            id=pairs["row_hidden"], value=pairs["value"].mask(pairs["row"] == pairs["row_hidden"])
        )
        table = model.predict(others, test.assign(id=test["row"]), interval="measurement")
        tables.append(table.assign(value=test["value"]))
    return pd.concat(tables, ignore_index=True)


def interval_figures(table: pd.DataFrame) -> dict[str, float]:
    """Coverage overall and by the level predicted, and the width plus 40 times any miss."""
    miss = (table["lower"] - table["value"]).clip(0) + (table["value"] - table["upper"]).clip(0)
    low, high = table["fit"].quantile([1 / 3, 2 / 3])
    return {
        "rows": len(table),
        "coverage": np.mean(miss == 0),
        "low_third": np.mean(miss[table["fit"] <= low] == 0),
        "high_third": np.mean(miss[table["fit"] > high] == 0),
        "below_zero": np.mean(table["lower"] < 0),
        "interval_score": np.mean(table["upper"] - table["lower"] + 40 * miss),
        "rmse": np.sqrt(np.mean((table["fit"] - table["value"]) ** 2)),
    }


def report(recorded: Path | None) -> None:
    """Print the figures of each set, beside the interval scores in a ``recorded`` file if given."""
    rows = {
        name: interval_figures(held_out_intervals(datasets.interval_set(name)))
        for name in datasets.INTERVAL_SETS
    }
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="set"))
    if recorded is not None:
        theirs = pd.read_csv(recorded, index_col="set")["interval_score"]
        table["over recorded"] = table["interval_score"] / theirs
    show("Intervals for held-out measurements", table.reset_index())
    if recorded is not None:
        print(f"Score over the recorded one: {geometric_mean(table['over recorded']):.3f}")
