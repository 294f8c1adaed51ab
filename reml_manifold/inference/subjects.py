"""What a model says of each subject's scores and fit, computed block by block."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import owners_of
from reml_manifold.errors import InputError, Option
from reml_manifold.inference.forecasts import with_straying
from reml_manifold.inference.model import Model
from reml_manifold.losses.grouping import each_block
from reml_manifold.losses.kernel import BlockLikelihood

_BATCH = 2**18


class Scores(NamedTuple):
    """Each subject's expected scores (n, r), and their covariances (n, r, r)."""

    means: Array
    covariances: Array


def scores(model: Model, curves: Curves) -> Scores:
    """The scores given the measurements, with the model taken as known."""
    roots = np.sqrt(model.eigenvalues)
    means = np.empty((len(curves), len(roots)))
    covariances = np.empty((*means.shape, len(roots)))
    for members, state in states(model, curves):
        means[members] = state.z.reshape(len(roots), -1).T * roots
        covariances[members] = state.V.T * np.outer(roots, roots)
    return Scores(means, covariances)


def distances(model: Model, curves: Curves) -> tuple[Array, Array]:
    """Each subject's squared Mahalanobis distance, and its log-likelihood in the user's units."""
    distance, losses = np.empty(len(curves)), np.empty(len(curves))
    for members, state in states(model, curves):
        distance[members], losses[members] = state.distance().ravel(), state.curve_losses()
    own = log_likelihood(losses, curves.counts, model.scaling.spread)
    return distance, own + model.scale.log_jacobians(curves)


def log_likelihood(loss: Array | float, n_observations: Indices | float, spread: float) -> Array:
    """Turn a loss on the standardised scale into a log-likelihood, with its 2π constant."""
    return -loss - n_observations * (np.log(2 * np.pi) / 2 + np.log(spread))


def states(model: Model, curves: Curves) -> Iterator[tuple[Indices, BlockLikelihood]]:
    """The positions of some subjects, and their block at the model. Weights play no part."""
    _check_errors(model, curves)
    model.scaling.times(curves.stored_times, curves.id_at)
    curves = with_straying(model, model.scale.apply(replace(curves, weights=None)))
    for members, block in each_block(curves, model.structure):
        yield members, BlockLikelihood(block, model.parameters)


def _check_errors(model: Model, curves: Curves) -> None:
    """Without its errors a measurement would pass for an exact one."""
    if model.error_variance is None or not len(curves.values):
        return
    name, errors = model.scaling.axes.standard_error, curves.columns.get("standard_error")
    if errors is None:
        raise InputError(
            f"the model was fitted with the known errors {name!r}, which these measurements lack; "
            "add that column, or name another with ",
            Option("standard_error", ""),
            column=name,
        )
    if not (model.parameters.noise_level or errors.all()):
        raise InputError(
            f"{name!r} holds a zero, but the model has no other noise; give positive errors",
            column=name,
        )


class Residuals(NamedTuple):
    """Each measurement's fitted level and residual on the model's scale.

    ``standardised`` is how many standard deviations it lies from what its subject's other visits
    predict, which is ``held_out``. It equals the residual over its own standard deviation.
    """

    fit: Array
    residual: Array
    standardised: Array
    held_out: Array


def residuals(model: Model, curves: Curves) -> Residuals:
    """Compare each measurement with its subject's curve."""
    (means, covariances), times = scores(model, curves), curves.times
    curves = with_straying(model, model.scale.apply(curves))
    owner, (fit, unseen) = owners_of(curves.offsets), np.empty((2, len(times)))
    for start in range(0, len(times), step := _BATCH // means.shape[1] ** 2):
        rows = slice(start, start + step)
        functions = model.eigenfunctions(times[rows])
        fit[rows] = model.mean(times[rows]) + np.vecdot(functions, means[owner[rows]])
        unseen[rows] = np.einsum("ni,nij,nj->n", functions, covariances[owner[rows]], functions)
    noise = model.noise(times) + curves.columns.get("standard_error", 0.0) ** 2
    residual, variance = curves.values - fit, np.maximum(noise - unseen, 1e-12 * noise)
    held_out = curves.values - residual * noise / variance
    return Residuals(fit, residual, residual / np.sqrt(variance), held_out)
