"""``reml-manifold regress``: an outcome on curves."""

import warnings
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from reml_manifold.cli.inputs import model_options, read_data
from reml_manifold.cli.messages import options_set_by
from reml_manifold.cli.outputs import DPI, write_model
from reml_manifold.cli.parser import given
from reml_manifold.data.curves import Curves
from reml_manifold.io import read_outcomes, write_table
from reml_manifold.regression import FunctionalRegression


def run(arguments: Namespace, out: Path | None) -> str:
    """Fit, write the results to ``out``, and return the summary."""
    outcomes, curves = _read_outcomes(arguments), read_data(arguments)
    model = FunctionalRegression()
    model.set_params(**model_options(arguments, model)).fit(curves, outcomes)
    summary = model.summary()
    if out:
        write_model(model, summary, out)
        times = model.axes_.from_numbers(np.linspace(*model.domain_, 201))
        slope = model.slope_band(times, arguments.level).rename(columns={"fit": "slope"})
        write_table(slope, out / "slope.csv")
        write_table(model.effect_table(), out / "effects.csv", index=True)
        write_table(model.selection_, out / "selection.csv", index=True)
        fitted = model.predict_interval(curves, arguments.level).assign(outcome=outcomes)
        write_table(fitted, out / "fitted.csv", index=True)
        _draw(model, curves, outcomes, arguments.level, out / "overview.png")
    return summary


def _read_outcomes(arguments: Namespace) -> pd.Series:
    options = given(arguments, ["id", "outcome", "decimal", "encoding"])
    with options_set_by(sheet="outcome_sheet"):
        return read_outcomes(arguments.outcomes, sheet=arguments.outcome_sheet, **options)


def _draw(
    model: FunctionalRegression, curves: Curves, outcomes: pd.Series, level: float, path: Path
) -> None:
    from matplotlib.figure import Figure

    from reml_manifold.plots.regression import plot_fitted, plot_selection, plot_slope

    figure = Figure((14, 4), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    plot_slope(model, left, level=level)
    with warnings.catch_warnings(action="ignore"):  # The fit has given them.
        plot_fitted(model, curves, outcomes, middle)
    plot_selection(model, right)
    figure.savefig(path, dpi=DPI)
