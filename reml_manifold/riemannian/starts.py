"""Starting values."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from reml_manifold.arrays import Array
from reml_manifold.data.collection import InMemory
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.sampling import draw_sample
from reml_manifold.data.simulation import random_frame
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.layout import COVARIANCE, MEAN, Parameters
from reml_manifold.losses.objective import Objective
from reml_manifold.losses.structure import Structure
from reml_manifold.losses.totals import StoredLoss

# The start uses about this many curves, or fewer if their M × M matrices would hold more numbers.
_CURVES, _NUMBERS = 400, 10**7
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 10
# A round that changes log σ² by less than this is the last.
_SETTLED = 0.25


def curve_start(
    objective: Objective, curves: Curves, structure: Structure, rank: int
) -> Parameters:
    """A covariance of ``rank`` or more, fitted roughly to some curves, largest component first.

    Local optima come from the limit on the rank. So the leading components of a fit of full rank
    lie in the right basin more often than those of a moment estimate do, and nearer the optimum.
    """
    loss, basis = objective.loss, structure.basis
    enough = max(24, rank, round(2 * loss.n_observations / loss.n_curves))
    coarse = structure.resized(enough) if basis.size > 2 * enough else structure
    size = min(_CURVES, _NUMBERS // coarse.basis.size**2)
    if not structure.shares_design(curves) and loss.n_curves > 2 * size:
        sample = draw_sample(InMemory(curves), Extent.of(curves), structure.scaling, size)
        loss = StoredLoss.of(sample.curves, coarse)
    elif not isinstance(loss, StoredLoss) or coarse is not structure:
        loss = StoredLoss.of(curves, coarse)
    start = _full_rank_fit(replace(objective, loss=loss, smoothing={}))
    return (start if coarse is structure else structure.carried(start, coarse)).orthogonal()


def _full_rank_fit(objective: Objective) -> Parameters:
    layout, (mean, variance) = objective.layout, _least_squares(objective)
    smooth_first = np.linalg.svd(layout.parts[COVARIANCE].roughness_root)[2][::-1]
    shares = 1 / (1 + (np.maximum(np.arange(len(smooth_first)), 2) / 4) ** 2)
    factor = np.sqrt(0.9 * variance * shares / shares.sum())[:, None] * smooth_first
    parameters = Parameters.of(layout, factor, mean, np.zeros(layout.n_noise))
    parameters.flat[layout.noise_level] = np.log(0.1 * variance)
    for done in range(1, _MOST_ROUNDS + 1):
        previous, parameters = parameters, _fixed_point(objective, parameters)
        if done >= _LEAST_ROUNDS and np.all(np.abs(parameters.noise - previous.noise) < _SETTLED):
            break
    return parameters


def matrix_start(objective: Objective, rank: int) -> Parameters:
    """A seeded random frame after one step of subspace iteration: rough, so solvers have work."""
    loss, layout, (block,) = objective.loss, objective.layout, objective.loss.pooled
    signal = block.design[:, 0, 0] @ block.design[:, 0, 0]
    rows = block.accumulate(block.values) / np.sqrt(signal * loss.n_curves)
    frame = np.linalg.qr(rows.T @ (rows @ random_frame(loss.n_basis, rank, seed=0)))[0]
    along = rows @ frame
    variances, rotation = np.linalg.eigh(along.T @ along)
    log_noise = np.full(layout.n_noise, np.log(_least_squares(objective)[1] / 2))
    noise = layout.observation.level(log_noise)
    factor = frame @ rotation * np.sqrt(np.maximum(variances - noise, 0.1 * noise) / signal)
    return Parameters.of(layout, factor.T, np.zeros(0), log_noise)


def _least_squares(objective: Objective) -> tuple[Array, float]:
    """The mean by ordinary least squares, and the variance about it."""
    loss, layout = objective.loss, objective.layout
    total = sum(np.vdot(block.values, block.values) + block.outside.sum() for block in loss.pooled)
    mean, squares, columns = np.zeros(0), total, layout.mean_columns
    if size := layout.n_mean:
        gram = sum(block.summed_gram[columns, columns] for block in loss.pooled)
        sums = [
            b.accumulate(np.einsum("pn,pmn->mn", b.mean_scale, b.values)[None]) for b in loss.pooled
        ]
        cross = np.sum(sums, axis=0)[0, columns]
        # A little roughness penalty keeps the mean smooth where the data say nothing.
        rough = block_diag(*(part.roughness for part in layout.mean_parts.values()))
        ridge = 1e-3 * rough / max(np.trace(rough) / size, 1) + 1e-9 * np.eye(size)
        mean = np.linalg.solve(gram + np.trace(gram) / size * ridge, cross)
        squares -= mean @ (2 * cross - gram @ mean)
    floor = max(np.exp(objective.log_noise_floor), 1e-14 * total / loss.n_observations)
    return mean, float(max(squares / loss.n_observations, floor))


def _fixed_point(objective: Objective, parameters: Parameters) -> Parameters:
    """Scale each variance by what was seen over what was expected, as MacKay's update does."""
    loss, layout, factor = objective.loss, objective.layout, parameters.factor
    identity = np.eye(parameters.rank)
    unresolved, seen, drift, (left, misfit) = loss.at(parameters).of(_score_moments)
    # One imagined curve that agrees with the model holds the directions that the data miss.
    values, vectors = np.linalg.eigh((loss.n_curves + 1) * identity - unresolved)
    whiten = (vectors / np.sqrt(values.clip(1))) @ vectors.T
    ratios, vectors = np.linalg.eigh(whiten @ (seen + identity) @ whiten)
    step, level = np.zeros(len(parameters.flat)), layout.noise_level
    if layout.shares_basis:  # What the scores have in common belongs to the mean.
        step[layout.parts[MEAN].span] = drift @ whiten @ whiten @ factor
    step[level] = np.log((misfit[level] / left[level].clip(1e-6)).clip(1e-6))
    moved = parameters.moved(step).with_noise_above(objective.log_noise_floor)
    return moved.with_factor((vectors * np.sqrt(ratios.clip(1e-8))).T @ factor)


def _score_moments(state: BlockLikelihood) -> tuple[Array, Array, Array, tuple[Array, Array]]:
    """Σ V, Σ zzᵀ, Σ z, and the squared residuals that were expected and were seen."""
    block, z = state.block, state.z.reshape(len(state.z), -1)
    return state.V @ block.weight, z @ z.T, z @ block.mean_scale.ravel(), state.noise_balance()
