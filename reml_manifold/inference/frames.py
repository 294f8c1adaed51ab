"""A model's results as data frames, labelled with the user's ids and times."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputError, Option
from reml_manifold.inference import intervals, subjects
from reml_manifold.inference.model import Model
from reml_manifold.inference.trajectories import Request, Targets, trajectories


def scores(model: Model, curves: Curves) -> pd.DataFrame:
    """Expected scores."""
    return _by_component(curves, subjects.scores(model, curves).means)


def score_errors(model: Model, curves: Curves) -> pd.DataFrame:
    """Their standard errors."""
    variances = np.einsum("nii->ni", subjects.scores(model, curves).covariances)
    return _by_component(curves, np.sqrt(variances))


def predictions(
    model: Model, curves: Curves, targets: Targets, request: Request, level: float
) -> pd.DataFrame:
    """Each subject's curve at the targets, with its band."""
    width = intervals.quantile(level, np.inf if request.plug_in else model.n_effective - 1)
    fit, error = trajectories(model, curves, targets, request)
    times, owners, _ = targets
    ids = curves.ids.repeat(len(times)) if owners is None else curves.ids.take(owners)
    return _band(model, times, np.atleast_2d(fit), width * error, id=ids)


def centiles(model: Model, times: Array, percents: Any, noise: bool) -> pd.DataFrame:
    """The population's centiles: a row for each time, and a column for each percentage."""
    percents = np.atleast_1d(percents)
    valid = percents.ndim == 1 and percents.dtype.kind in "fiu"
    if not (valid and np.all((percents > 0) & (percents < 100))):
        raise InputError(
            Option("centiles"),
            f" must be percentages between 0 and 100, such as 3 or 97; got {percents.tolist()}",
        )
    variance = np.square(model.eigenfunctions(times)) @ model.eigenvalues
    deviation = np.sqrt(variance + noise * model.noise(times))
    values = model.mean(times)[:, None] + np.outer(deviation, ndtri(percents / 100))
    index = pd.Index(model.scaling.axes.from_numbers(times), name="time")
    return pd.DataFrame(values, index, pd.Index(percents, name="centile"))


def residuals(model: Model, curves: Curves) -> pd.DataFrame:
    """The measurements, with each subject's fitted curve at their times."""
    means, times = subjects.scores(model, curves).means, curves.times
    owner, fit = np.repeat(np.arange(len(curves)), curves.counts), np.empty(len(times))
    for start in range(0, len(times), 2**15):
        rows = slice(start, start + 2**15)
        deviation = np.vecdot(model.eigenfunctions(times[rows]), means[owner[rows]])
        fit[rows] = model.mean(times[rows]) + deviation
    return curves.to_frame().assign(fit=fit, residual=curves.values - fit)


def summed_log_likelihood(model: Model, curves: Curves) -> Array:
    """The log-likelihood and the number of measurements, each summed with any weights."""
    terms = np.array([subjects.distances(model, curves)[1], curves.counts])
    return terms.sum(axis=1) if curves.weights is None else terms @ curves.weights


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


def mean_band(model: Model, times: Array, level: float, derivative: int) -> pd.DataFrame:
    """The mean, or a derivative, with its band."""
    width = intervals.quantile(level, model.n_effective - 1)
    reach = width * intervals.mean_error(model, times, derivative)
    return _band(model, times, model.mean(times, derivative)[None], reach)


def eigenfunction_bands(model: Model, times: Array, level: float, derivative: int) -> pd.DataFrame:
    """The same for the eigenfunctions, one after another."""
    width = intervals.quantile(level, model.n_effective - 1)
    fit = model.eigenfunctions(times, derivative)
    reach = width * intervals.eigenfunction_errors(model, times, derivative)
    identified = intervals.component_table(model, level)["identified"].repeat(len(times))
    table = _band(model, times, fit.T, reach.T, component=identified.index)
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
