"""Timing, errors and tables, as every experiment reports them."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array

T = TypeVar("T")
GRID = np.linspace(0, 1, 201)


def timed(work: Callable[[], T], repeats: int = 3, budget: float = 2.0) -> tuple[float, T]:
    """The least wall time of a few runs, and the result. Slow work is run only once."""
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < budget:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def covariance_error(estimate: Array, truth: Array) -> float:
    """The relative L² distance between two covariances on an equally spaced grid."""
    weights = np.ones(len(truth))
    weights[[0, -1]] = 0.5
    return float(
        np.sqrt(weights @ (estimate - truth) ** 2 @ weights / (weights @ truth**2 @ weights))
    )


def share_inside(table: pd.DataFrame, values: Any) -> float:
    """The share of ``values`` that lie between a table's ``lower`` and ``upper``."""
    return float(np.mean((table["lower"] <= values) & (values <= table["upper"])))


def geometric_mean(values: Any) -> float:
    """The geometric mean."""
    return float(np.exp(np.mean(np.log(values))))


def show(title: str, rows: Any, digits: int = 3) -> pd.DataFrame:
    """Print rows as a table under a title, and return the table."""
    table = pd.DataFrame(rows)
    print(f"\n{title}\n{table.round(digits).to_string(index=False, na_rep='')}", flush=True)
    return table
