"""A model's results as data frames, labelled with the user's ids and times."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputError
from reml_manifold.inference import intervals, subjects
from reml_manifold.inference.model import Model


def scores(model: Model, curves: Curves) -> pd.DataFrame:
    """Expected scores."""
    return _by_component(curves, subjects.scores(model, curves).means)


def score_errors(model: Model, curves: Curves) -> pd.DataFrame:
    """Their standard errors."""
    variances = np.einsum("nii->ni", subjects.scores(model, curves).covariances)
    return _by_component(curves, np.sqrt(variances))


def predictions(
    model: Model, curves: Curves, times: Array, level: float, measurement: bool, plug_in: bool
) -> pd.DataFrame:
    """Each subject's curve at each time, with its band."""
    width = intervals.quantile(level, np.inf if plug_in else model.n_curves - 1)
    fit, error = subjects.trajectories(
        model, curves, times, plug_in=plug_in, measurement=measurement
    )
    return _band(model, times, fit, width * error, id=curves.ids.repeat(len(times)))


def residuals(model: Model, curves: Curves) -> pd.DataFrame:
    """The measurements, with each subject's fitted curve at their times."""
    means, times = subjects.scores(model, curves).means, curves.times
    owner, fit = np.repeat(np.arange(len(curves)), curves.counts), np.empty(len(times))
    for start in range(0, len(times), 2**15):
        rows = slice(start, start + 2**15)
        deviation = np.vecdot(model.eigenfunctions(times[rows]), means[owner[rows]])
        fit[rows] = model.mean(times[rows]) + deviation
    return curves.to_frame().assign(fit=fit, residual=curves.values - fit)


def log_likelihoods(model: Model, curves: Curves) -> pd.DataFrame:
    """Each subject's number of measurements and log-likelihood."""
    table = {"n_points": curves.counts, "log_likelihood": subjects.distances(model, curves)[1]}
    return pd.DataFrame(table)


def outliers(model: Model, curves: Curves) -> pd.DataFrame:
    """Distances, which are χ² once the fit's optimism is allowed for, and their p-values."""
    distance, points = subjects.distances(model, curves)[0], curves.counts
    p_value = chdtrc(points.clip(1), distance / (1 + 2 * model.uncertainty.optimism))
    table = {"n_points": points, "distance": distance, "p_value": p_value}
    return pd.DataFrame(table, index=curves.ids.rename("id"))


def curves_from_scores(model: Model, scores: Any, times: Array) -> pd.DataFrame:
    """The curves that have the given scores, as a wide table."""
    matrix, rank = np.atleast_2d(np.asarray(scores, dtype=float)), model.parameters.rank
    if matrix.ndim != 2 or matrix.shape[1] != rank:
        raise InputError(f"scores must have {rank} columns, got the shape {matrix.shape}")
    values = model.mean(times) + matrix @ model.eigenfunctions(times).T
    index = scores.index if isinstance(scores, pd.DataFrame) else None
    return pd.DataFrame(values, index=index, columns=model.scaling.axes.from_numbers(times))


def mean_band(model: Model, times: Array, level: float) -> pd.DataFrame:
    """The mean with its band."""
    reach = intervals.quantile(level, model.n_curves - 1) * intervals.mean_error(model, times)
    return _band(model, times, model.mean(times)[None], reach[None])


def eigenfunction_bands(model: Model, times: Array, level: float) -> pd.DataFrame:
    """The eigenfunctions with their bands, one after another."""
    width = intervals.quantile(level, model.n_curves - 1)
    reach = width * intervals.eigenfunction_errors(model, times)
    identified = intervals.component_table(model, level)["identified"].repeat(len(times))
    table = _band(model, times, model.eigenfunctions(times).T, reach.T, component=identified.index)
    return table.assign(identified=identified.to_numpy())


def _by_component(curves: Curves, values: Array) -> pd.DataFrame:
    names = intervals.component_names(values.shape[1])
    return pd.DataFrame(values, index=curves.ids.rename("id"), columns=names)


def _band(model: Model, times: Array, fit: Array, reach: Array, **labels: Any) -> pd.DataFrame:
    """Stack the rows of ``fit``, each of which is a curve at ``times``."""
    shown = model.scaling.axes.from_numbers(times).take(np.tile(np.arange(len(times)), len(fit)))
    fit, reach = fit.ravel(), reach.ravel()
    columns = {"time": shown, "fit": fit, "lower": fit - reach, "upper": fit + reach}
    return pd.DataFrame(labels | columns, copy=False)
