"""Whether a Tecator sample has over 20% fat, beside cross-validated ridge logistic regression."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from problems.slopes.real import tasks
from reml_manifold import Curves, FunctionalRegression
from reml_manifold.arrays import Array


def fit_ridge(matrix: Array, y: Array) -> GridSearchCV:
    """The best of 11 strengths, a decade apart, by the log loss in 5-fold cross-validation."""
    model = LogisticRegression(solver="newton-cholesky")
    return GridSearchCV(model, {"C": np.logspace(-2, 8, 11)}, scoring="neg_log_loss").fit(matrix, y)


def run(folder: Path, repeats: int) -> dict[str, pd.DataFrame]:
    """Means over random splits that hold out a fifth."""
    wide, fat = next(task[1:] for task in tasks(folder) if task[0] == "tecator fat")
    matrix, y = wide.to_numpy(float), fat.to_numpy() > 20
    curves, rows = Curves.from_wide(matrix, wide.columns), []
    methods: dict[str, Any] = {
        "ours": lambda a, b: FunctionalRegression().fit(curves[a], y[a]).predict(curves[b]),
        "ridge": lambda a, b: fit_ridge(matrix[a], y[a]).predict_proba(matrix[b])[:, 1],
    }
    for train, test in ShuffleSplit(repeats, test_size=0.2, random_state=0).split(y):
        for name, method in methods.items():
            start, chances = time.process_time(), method(train, test)
            rows.append(
                {
                    "method": name,
                    "ms": 1000 * (time.process_time() - start),
                    "log_loss": log_loss(y[test], chances),
                    "brier": brier_score_loss(y[test], chances),
                    "errors": np.mean((chances > 0.5) != y[test]),
                }
            )
    return {"fatty": pd.DataFrame(rows).groupby("method").mean()}
