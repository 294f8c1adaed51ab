"""A model's results as data frames, labelled with the user's ids and times."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import largest_of_each
from reml_manifold.errors import InputError, Option
from reml_manifold.inference import intervals, subjects
from reml_manifold.inference.bands import Band, Request, population_values, subject_bands
from reml_manifold.inference.forecasts import straying_variance
from reml_manifold.inference.model import Model
from reml_manifold.inference.trajectories import Targets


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
    band = subject_bands(model, curves, targets, request, width)
    times, owners, _ = targets
    ids = curves.ids.repeat(len(times)) if owners is None else curves.ids.take(owners)
    return _stacked(model, times, band, id=ids)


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
    deviation = np.sqrt(variance + straying_variance(model, times) + noise * model.noise(times))
    levels = model.mean(times) + np.outer(ndtri(percents / 100), deviation)
    values = population_values(model, levels, (not noise) * model.noise(times)).T
    index = pd.Index(model.scaling.axes.from_numbers(times), name="time")
    return pd.DataFrame(values, index, pd.Index(percents, name="centile"))


def residuals(model: Model, curves: Curves) -> pd.DataFrame:
    """The measurements, with each subject's fitted curve and residuals on the model's scale."""
    return curves.to_frame().assign(**subjects.residuals(model, curves)._asdict())


def summed_log_likelihood(model: Model, curves: Curves) -> Array:
    """The log-likelihood and the number of measurements, each summed with any weights."""
    terms = np.array([subjects.distances(model, curves)[1], curves.counts])
    return terms.sum(axis=1) if curves.weights is None else terms @ curves.weights


def outliers(model: Model, curves: Curves) -> pd.DataFrame:
    """Distances, which are χ² but for the fit's optimism, and each subject's worst visit."""
    distance, points = subjects.distances(model, curves)[0], curves.counts
    p_value = chdtrc(points.clip(1), distance / (1 + 2 * model.uncertainty.optimism))
    standardised = subjects.residuals(model, curves).standardised
    worst = largest_of_each(np.abs(standardised), curves.offsets)
    visits = {
        "worst_time": curves.axes.from_numbers(curves.times[worst]),
        "worst_value": curves.values[worst],
        "worst_residual": standardised[worst],
    }
    table = pd.DataFrame({"n_points": points, "distance": distance, "p_value": p_value})
    return table.join(pd.DataFrame(visits, np.flatnonzero(points))).set_axis(
        curves.ids.rename("id")
    )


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
    fit, error = model.mean(times, derivative), intervals.mean_error(model, times, derivative)
    reach = width * np.sqrt(error**2 + straying_variance(model, times, derivative))
    return _stacked(model, times, Band(fit, fit - reach, fit + reach))


def eigenfunction_bands(model: Model, times: Array, level: float, derivative: int) -> pd.DataFrame:
    """The same for the eigenfunctions, one after another."""
    width = intervals.quantile(level, model.n_effective - 1)
    fit = model.eigenfunctions(times, derivative).T
    reach = width * intervals.eigenfunction_errors(model, times, derivative).T
    identified = intervals.component_table(model, level)["identified"].repeat(len(times))
    table = _stacked(model, times, Band(fit, fit - reach, fit + reach), component=identified.index)
    return table.assign(identified=identified.to_numpy())


def _by_component(curves: Curves, values: Array) -> pd.DataFrame:
    names = intervals.component_names(values.shape[1])
    return pd.DataFrame(values, index=curves.ids.rename("id"), columns=names)


def _stacked(model: Model, times: Array, band: Band, **labels: Any) -> pd.DataFrame:
    """Stack the band's rows, each of which is a curve at ``times``."""
    places = np.tile(np.arange(len(times)), len(np.atleast_2d(band.fit)))
    columns = {name: part.ravel() for name, part in band._asdict().items()}
    shown = model.scaling.axes.from_numbers(times).take(places)
    return pd.DataFrame(labels | {"time": shown} | columns, copy=False)
