"""Starting values."""

from dataclasses import replace

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.simulation import random_frame
from reml_manifold.losses.objective import Evaluation, Objective, Smoothing
from reml_manifold.losses.parameters import Parameters

_MOST_ROUNDS = 6
_SETTLED = 0.03
"""A round that lowers the loss by less than this for each curve is the last."""


def curve_start(objective: Objective, rank: int) -> Parameters:
    """The leading components of :func:`full_rank_start`."""
    parameters = full_rank_start(objective)
    return parameters.with_factor(parameters.factor[:rank])


def full_rank_start(objective: Objective) -> Parameters:
    """A covariance of full rank, fitted roughly by fixed-point rounds, largest component first.

    Local optima come from the limit on the rank, so this leads to the right basin more often than
    moments do, and closer.
    """
    plain = replace(objective, loss=objective.pilot or objective.loss, smoothing=Smoothing())
    size = plain.loss.n_basis
    mean, variance = _least_squares(plain)
    smooth_first = np.linalg.svd(objective.roughness_root)[2][::-1]
    shares = 1 / (1 + (np.maximum(np.arange(size), 2) / 4) ** 2)
    factor = np.sqrt(0.8 * variance * shares / shares.sum())[:, None] * smooth_first
    log_noise = np.log(0.2 * variance) if objective.log_noise is None else objective.log_noise
    parameters, previous = Parameters.of(factor, mean, log_noise), np.inf
    for _ in range(_MOST_ROUNDS):
        evaluation = Evaluation(plain, parameters)
        parameters = _fixed_point(evaluation)
        if previous - evaluation.value < _SETTLED:
            break
        previous = evaluation.value
    return parameters.orthogonal()


def matrix_start(objective: Objective, rank: int) -> Parameters:
    """A seeded random frame after one step of subspace iteration: rough, so solvers have work."""
    loss = objective.loss
    null = Evaluation(objective, Parameters(np.zeros((1, loss.n_basis)), 0.0, 1))
    signal = null.information.precision[0, 0]
    scatter = null.information.surprise / signal
    frame = np.linalg.qr(scatter @ random_frame(loss.n_basis, rank, seed=0))[0]
    variances, rotation = np.linalg.eigh(frame.T @ scatter @ frame)
    log_noise = objective.log_noise
    if log_noise is None:
        log_noise = np.log(null.loss / loss.n_observations)
    variances = np.maximum(variances - np.exp(log_noise), 0.1 * np.exp(log_noise))
    return Parameters((frame @ rotation * np.sqrt(variances / signal)).T, log_noise, rank)


def _least_squares(objective: Objective) -> tuple[Array | None, float]:
    """The pooled mean and the variance about it, read off the loss at W = 0, β = 0, σ² = 1."""
    loss = objective.loss
    null = Evaluation(objective, Parameters(np.zeros((2, loss.n_basis)), 0.0, 1))
    mean, squares = None, 2 * null.value
    if objective.fit_mean:
        mean = _mean_step(null)
        squares += mean @ (2 * null.gradient[loss.n_basis : -1] + null.information.precision @ mean)
    floor = max(np.exp(objective.log_noise_floor), 1e-14 * null.loss / loss.n_observations)
    return mean, max(squares * loss.n_curves / loss.n_observations, floor)


def _fixed_point(evaluation: Evaluation) -> Parameters:
    """Scale each variance by what was seen over what was expected, as MacKay's update does."""
    objective, parameters = evaluation.objective, evaluation.parameters
    information, factor, loss = evaluation.information, parameters.factor, objective.loss
    # One imagined curve that agrees with the model holds the directions that the data miss.
    prior = np.eye(len(factor)) / loss.n_curves
    values, vectors = np.linalg.eigh(factor @ information.precision @ factor.T + prior)
    whiten = (vectors / np.sqrt(values.clip(prior[0, 0]))) @ vectors.T
    seen = factor @ information.surprise @ factor.T + prior
    ratios, vectors = np.linalg.eigh(whiten @ seen @ whiten)
    mean = None if parameters.mean is None else parameters.mean + _mean_step(evaluation)
    log_noise = parameters.log_noise
    if objective.log_noise is None:
        left = max(loss.n_observations / loss.n_curves - information.explained.sum(), 1e-6)
        log_noise += np.log(max(1 - 2 * evaluation.loss_gradient[-1] / loss.n_curves / left, 1e-6))
        log_noise = max(log_noise, objective.log_noise_floor)
    return Parameters.of((vectors * np.sqrt(ratios.clip(1e-8))).T @ factor, mean, log_noise)


def _mean_step(evaluation: Evaluation) -> Array:
    """The generalised least squares step, kept smooth where the data say nothing."""
    precision, roughness = evaluation.information.precision, evaluation.objective.roughness
    size = len(precision)
    ridge = 1e-9 * np.eye(size) + 1e-3 * roughness / max(np.trace(roughness) / size, 1)
    slope = evaluation.parameters.as_rows(evaluation.gradient)[-1]
    return -np.linalg.solve(precision + np.trace(precision) / size * ridge, slope)
