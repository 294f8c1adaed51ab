"""Intervals and bands for the model's own parts."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError, Option
from reml_manifold.inference.model import Model

# Two eigenvalues differ at the 5% level if their gap is this many standard errors: √χ²₂.
_DISTINCT = 2.45


def quantile(level: float, freedom: Array | float) -> Array:
    """How many standard errors a two-sided interval spans on each side."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(Option("level"), f" must lie between 0 and 1, such as 0.95; got {level!r}")
    return stdtrit(freedom, (1 + level) / 2)


def component_names(rank: int) -> pd.Index:
    """PC1, PC2, …"""
    return pd.Index([f"PC{k + 1}" for k in range(rank)])


def component_table(model: Model, level: float) -> pd.DataFrame:
    """Eigenvalues and variance shares with intervals, built on the log and logit scales."""
    values, uncertainty = model.eigenvalues, model.uncertainty
    covariance, widths = uncertainty.variances[:-1, :-1], quantile(level, uncertainty.freedom[:-1])
    lower, upper = _log_interval(values, widths * np.sqrt(np.diag(covariance)))
    shares = values / values.sum()
    others = (1 - np.eye(len(values))) * values
    slopes = np.eye(len(values)) - others / others.sum(axis=1, keepdims=True).clip(1e-300)
    reach = widths * np.sqrt(np.vecdot(slopes @ covariance, slopes).clip(0))
    table = {
        "eigenvalue": values,
        "lower": lower,
        "upper": upper,
        "share": shares,
        "share_lower": expit(logit(shares) - reach),
        "share_upper": expit(logit(shares) + _upward(reach)),
        "identified": identified(values, covariance),
    }
    return pd.DataFrame(table, index=component_names(len(values)).rename("component"))


def identified(values: Array, log_covariance: Array) -> Array:
    """Whether each eigenvalue stands clear of its neighbours, and the last clear of zero.

    If not, the data fix only the span of the eigenfunctions concerned.
    """
    contrasts = np.eye(len(values)) - np.eye(len(values), k=1)

    def errors(slopes: Array) -> Array:
        return np.sqrt(np.vecdot(slopes @ log_covariance, slopes).clip(0))

    # Ratios judge best, except where the smaller eigenvalue vanishes; differences then do.
    clear = contrasts @ values > _DISTINCT * errors(contrasts * values)
    clear[:-1] |= (contrasts @ np.log(values) > _DISTINCT * errors(contrasts))[:-1]
    return clear & np.append(True, clear[:-1])


def noise_interval(model: Model, level: float) -> tuple[float, float]:
    """An interval for σ². It reaches down by what may be variation that the model left out."""
    uncertainty, noise = model.uncertainty, model.noise_variance
    variance, width = uncertainty.variances[-1, -1], quantile(level, uncertainty.freedom[-1])
    if not variance:
        return noise, noise
    estimate, error = np.multiply(uncertainty.leftover, model.scaling.spread**2)
    reach = width * np.sqrt(variance)
    lower, upper = _log_interval(noise, reach)
    if model.error_variance is not None:  # Beside known errors, σ² may well be zero.
        lower, upper = noise * (1 - reach), noise * (1 + reach)
    lower -= max(estimate + width * error, 0)
    return max(float(lower), 0.0), float(upper * (1 + uncertainty.optimism))


def mean_error(model: Model, times: Array, derivative: int) -> Array:
    """The standard error of the mean, or of a derivative, at each time."""
    design = model.design(times, derivative)[:, model.structure.layout.mean_columns]
    return model.scaling.spread * _errors(design, model.uncertainty.mean)


def eigenfunction_errors(model: Model, times: Array, derivative: int) -> Array:
    """The same for each eigenfunction: shape (len(times), r)."""
    design = model.design(times, derivative)[:, model.structure.layout.factor_columns]
    return _errors(design, model.uncertainty.eigenfunctions).T / np.sqrt(model.scaling.length)


def _errors(design: Array, covariance: Array) -> Array:
    return np.sqrt(np.vecdot(design @ covariance, design).clip(0))


def _log_interval(value: Array | float, reach: Array) -> tuple[Array, Array]:
    return value * np.exp(-reach), value * np.exp(_upward(reach))


def _upward(reach: Array) -> Array:
    """Past 1, go on along the square root's scale, on which a vanishing variance has a limit."""
    return np.minimum(reach, 1) + 2 * np.log1p(np.maximum(reach - 1, 0) / 2)
