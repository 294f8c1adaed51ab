"""What a model says of each subject, computed block by block."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.inference.model import Model
from reml_manifold.losses.blocks import each_block
from reml_manifold.losses.kernel import BlockLikelihood

# Bands are worked out for as many subjects at once as fit in this many numbers.
_BATCH = 2**19


class Scores(NamedTuple):
    """Each subject's expected scores (n, r), and their covariances (n, r, r)."""

    means: Array
    covariances: Array


def scores(model: Model, curves: Curves) -> Scores:
    """The scores given the measurements, with the model taken as known."""
    roots = np.sqrt(model.eigenvalues)
    means = np.empty((len(curves), len(roots)))
    covariances = np.empty((*means.shape, len(roots)))
    for members, state in _states(model, curves):
        means[members] = state.z.reshape(len(roots), -1).T * roots
        covariances[members] = state.V.T * np.outer(roots, roots)
    return Scores(means, covariances)


def distances(model: Model, curves: Curves) -> tuple[Array, Array]:
    """Each subject's squared Mahalanobis distance, and its log-likelihood in the user's units."""
    distance, losses = np.empty(len(curves)), np.empty(len(curves))
    for members, state in _states(model, curves):
        distance[members] = state.distance(state.block.outside).ravel()
        losses[members] = state.curve_losses()
    return distance, log_likelihood(losses, curves.counts, model.scaling.spread)


def log_likelihood(loss: Array | float, n_observations: Indices | int, spread: float) -> Array:
    """Turn a loss on the standardised scale into a log-likelihood, with its 2π constant."""
    return -loss - n_observations * (np.log(2 * np.pi) / 2 + np.log(spread))


def trajectories(
    model: Model, curves: Curves, times: Array, *, plug_in: bool, measurement: bool
) -> tuple[Array, Array]:
    """Each subject's expected curve at ``times``, and the standard deviation of its error."""
    design, parameters = model.design(times), model.parameters
    loadings = design @ parameters.factor.T
    fit, variance = np.empty((2, len(curves), len(times)))
    size = max(1, _BATCH // (design.shape[1] * max(design.shape)))
    for members, state in _states(model, curves):
        parts = _by_subject(state)
        for start in range(0, len(members), size):
            batch = slice(start, start + size)
            z, V, F, a = (part[batch] for part in parts)
            spread = loadings @ V
            fit[members[batch]] = z @ loadings.T
            error = np.einsum("ntr,tr->nt", spread, loadings)
            if not plug_in:
                # Once for the error itself, and once as the plug-in variance is biased low by about
                # as much (Prasad and Rao's correction).
                error += 2 * _estimation_variance(model, design - loadings @ F, spread, z, a)
            variance[members[batch]] = error
    noise = np.exp(parameters.log_noise)
    if measurement:
        variance += noise if plug_in else noise * (1 + model.uncertainty.optimism)
    elif not plug_in:
        # A tail too small to detect still matters, so allow for one standard error more.
        variance += np.clip(model.uncertainty.leftover.sum(), 0, noise)
    fit *= model.scaling.spread
    fit += model.mean(times)
    deviation = np.sqrt(variance.clip(0, out=variance), out=variance)
    deviation *= model.scaling.spread
    return fit, deviation


def _estimation_variance(model: Model, unseen: Array, spread: Array, z: Array, a: Array) -> Array:
    """The delta method, with the rows of θ taken as uncorrelated.

    A change d in column k of W moves the prediction by zₖ ψᵀd + (φᵀWV)ₖ aᵀd, and one in β by
    ψᵀd. Here ψ = φ − FWᵀφ is the part of the basis that the subject's own scores do not absorb.
    """
    covariances, rank = model.uncertainty.rows, z.shape[1]
    moved = (a @ covariances[:rank]).swapaxes(0, 1)
    direct = np.tensordot(z**2, covariances[:rank], 1) + covariances[rank:].sum(axis=0)
    both = unseen @ direct + 2 * (spread * z[:, None]) @ moved
    through_scores = np.square(spread) @ (moved @ a[:, :, None])
    return np.einsum("ntm,ntm->nt", both, unseen) + through_scores[:, :, 0]


def _by_subject(state: BlockLikelihood) -> tuple[Array, Array, Array, Array]:
    """z, V, F and a with the subject's axis first, even where subjects share a design."""
    z = state.z.reshape(len(state.z), -1).T
    V, F = (np.ascontiguousarray(part.transpose(2, 0, 1)) for part in (state.V, state.F))
    a = np.ascontiguousarray(state.a.swapaxes(1, 2)).reshape(len(z), -1)
    V, F = (np.broadcast_to(part, (len(z), *part.shape[1:])) for part in (V, F))
    return z, V, F, a


def _states(model: Model, curves: Curves) -> Iterator[tuple[Indices, BlockLikelihood]]:
    for members, block in each_block(curves, model.basis, model.scaling):
        yield members, BlockLikelihood(block, model.parameters)
