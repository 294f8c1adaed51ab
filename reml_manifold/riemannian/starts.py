"""Starting values."""

from dataclasses import replace

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis, make_basis
from reml_manifold.data.collection import InMemory
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.sampling import draw_sample
from reml_manifold.data.scaling import Scaling
from reml_manifold.data.simulation import random_frame
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.objective import Evaluation, Objective, Smoothing
from reml_manifold.losses.parameters import Parameters
from reml_manifold.losses.totals import stored_loss

# The start uses about this many curves, or fewer if their M × M matrices would hold more numbers.
_CURVES, _NUMBERS = 400, 10**7
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 10
# A round that changes log σ² by less than this is the last.
_SETTLED = 0.25


def curve_start(
    objective: Objective, curves: Curves, basis: Basis, scaling: Scaling, rank: int
) -> Parameters:
    """A covariance of ``rank`` or more, fitted roughly to some curves, largest component first.

    Local optima come from the limit on the rank. So the leading components of a fit of full rank
    lie in the right basin more often than those of a moment estimate do, and nearer the optimum.
    """
    loss = objective.loss
    enough = max(24, rank, round(2 * loss.n_observations / loss.n_curves))
    coarse = make_basis(basis.name, enough) if basis.size > 2 * enough else basis
    size = min(_CURVES, _NUMBERS // coarse.size**2)
    if curves.grid is None and loss.n_curves > 2 * size:
        curves = draw_sample(InMemory(curves), Extent.of(curves), scaling, size).curves
        loss = stored_loss(curves, coarse, scaling)
    elif loss.makes_passes or coarse is not basis:
        loss = stored_loss(curves, coarse, scaling)
    plain = replace(
        objective, loss=loss, roughness_root=coarse.roughness_root, smoothing=Smoothing()
    )
    start = _full_rank_fit(plain)
    return (start if coarse is basis else start.in_basis(basis.overlap(coarse))).orthogonal()


def _full_rank_fit(objective: Objective) -> Parameters:
    mean, variance = _least_squares(objective)
    smooth_first = np.linalg.svd(objective.roughness_root)[2][::-1]
    shares = 1 / (1 + (np.maximum(np.arange(len(smooth_first)), 2) / 4) ** 2)
    factor = np.sqrt(0.9 * variance * shares / shares.sum())[:, None] * smooth_first
    log_noise = np.log(0.1 * variance) if objective.log_noise is None else objective.log_noise
    parameters = Parameters.of(factor, mean, log_noise)
    for done in range(1, _MOST_ROUNDS + 1):
        previous, parameters = parameters, _fixed_point(objective, parameters)
        if done >= _LEAST_ROUNDS and abs(parameters.log_noise - previous.log_noise) < _SETTLED:
            break
    return parameters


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
    loss, size = objective.loss, objective.loss.n_basis
    null = Evaluation(objective, Parameters(np.zeros((2, size)), 0.0, 1))
    mean, squares = None, 2 * null.loss
    if objective.fit_mean:
        gram, cross = sum(block.summed_gram for block in loss.pooled), -null.loss_gradient[size:-1]
        # A little roughness penalty keeps the mean smooth where the data say nothing.
        ridge = 1e-3 * objective.roughness / max(np.trace(objective.roughness) / size, 1)
        mean = np.linalg.solve(gram + np.trace(gram) / size * (ridge + 1e-9 * np.eye(size)), cross)
        squares -= float(mean @ (2 * cross - gram @ mean))
    floor = max(np.exp(objective.log_noise_floor), 1e-14 * null.loss / loss.n_observations)
    return mean, max(squares / loss.n_observations, floor)


def _fixed_point(objective: Objective, parameters: Parameters) -> Parameters:
    """Scale each variance by what was seen over what was expected, as MacKay's update does."""
    loss, factor, identity = objective.loss, parameters.factor, np.eye(parameters.rank)
    unresolved, seen, drift, misfit = loss.at(parameters)(_score_moments)
    resolved = loss.n_curves * identity - unresolved
    # One imagined curve that agrees with the model holds the directions that the data miss.
    values, vectors = np.linalg.eigh(resolved + identity)
    whiten = (vectors / np.sqrt(values.clip(1))) @ vectors.T
    ratios, vectors = np.linalg.eigh(whiten @ (seen + identity) @ whiten)
    mean, log_noise = parameters.mean, parameters.log_noise
    if mean is not None:
        mean = mean + drift @ whiten @ whiten @ factor
    if objective.log_noise is None:
        left = max(loss.n_observations - np.trace(resolved), 1e-6)
        log_noise = max(log_noise + np.log(max(misfit / left, 1e-6)), objective.log_noise_floor)
    return Parameters.of((vectors * np.sqrt(ratios.clip(1e-8))).T @ factor, mean, log_noise)


def _score_moments(state: BlockLikelihood) -> tuple[Array, Array, Array, float]:
    """Σ V, Σ zzᵀ, Σ z and Σ σ²αᵀα."""
    block, z = state.block, state.z.reshape(len(state.z), -1)
    return state.V @ block.weight, z @ z.T, z @ block.loading.ravel(), state.total_misfit
