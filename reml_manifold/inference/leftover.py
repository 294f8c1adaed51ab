"""How much of the estimated noise is really variation in the curves that the model left out.

Curves of infinite rank have a tail of small, rough components that no sample can estimate one by
one. The fit counts them as noise. That is harmless for measurements, but a band for the true
curve must hold them, and an interval for the noise must not. Their total shows in the residuals
of nearby visits, which it correlates and true noise does not.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import owners_of
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.stacks import diagonal, product, transpose
from reml_manifold.losses.structure import Structure
from reml_manifold.losses.totals import StoredLoss

# The tail has so many functions, or so many for each component: a slow decay reaches further.
_TAIL_FUNCTIONS, _TAIL_REACH = 12, 2
# The tail's eigenvalues are taken to fall as this power of their index.
_DECAY = 1.0
# The fitted components bend to absorb part of the tail. In simulations the residuals show half.
_HIDDEN = 2.0
_TIMES, _FIRST_ROWS = np.linspace(0, 1, 11), 100


class Leftover(NamedTuple):
    """The tail's variance on the standardised scale, which may come out negative, and its error."""

    estimate: float
    error: float


def estimate_leftover(curves: Curves, structure: Structure, parameters: Parameters) -> Leftover:
    """One scoring step in the tail's variance and the noise, from a tail of zero."""
    rank = parameters.rank
    if parameters.layout.n_noise and _cannot_tell(curves, rank):
        return Leftover(0.0, float(structure.observation.variance(_TIMES, parameters.noise).max()))
    count = max(_TAIL_FUNCTIONS, _TAIL_REACH * rank)
    if count > _TAIL_FUNCTIONS and _common_times(curves, 2 * (rank + count)) is not None:
        # With under two times for each function, the roughest would pass for smoother ones.
        count = _TAIL_FUNCTIONS
    fine = structure.basis.refined(rank + count)
    finer = structure.with_basis(fine)
    parameters = finer.carried(parameters, structure)
    outside = np.linalg.svd(parameters.factor)[2][rank:]
    nodes, weights = fine.quadrature
    slopes = fine(nodes, derivative=1) @ outside.T
    smoothest = np.linalg.eigh((slopes.T * weights) @ slopes)[1].T[:count] @ outside
    shares = (rank + 1.0 + np.arange(len(smoothest))) ** -_DECAY
    tail = np.sqrt(shares / shares.sum())[:, None] * smoothest
    tail = np.pad(tail, [(0, 0), (0, finer.layout.n_columns - fine.size)])
    totals = StoredLoss.of(curves, finer).at(parameters)
    score, own, shared, noise = totals.of(partial(_tail_terms, tail))
    own_given_noise = own - shared @ np.linalg.pinv(noise) @ shared
    information = max(own_given_noise, 1e-9 * own, 1e-300)
    return Leftover(_HIDDEN * score / information, _HIDDEN / np.sqrt(information))


def _common_times(curves: Curves, most: int) -> Array | None:
    """The distinct times, unless there are more than so many."""
    times = curves.stored_times
    if len(np.unique(times[: _FIRST_ROWS + most])) > most:
        return None
    return distinct if len(distinct := np.unique(times)) <= most else None


def _cannot_tell(curves: Curves, rank: int) -> bool:
    """Whether a few common visits leave room for any of the noise to be curve.

    The noise is known by its having one variance in all the directions that the components leave
    free, or by replicates. With two such directions or fewer, that is hardly any evidence.
    """
    if (distinct := _common_times(curves, rank + 2)) is None:
        return False
    owners = owners_of(curves.offsets)
    cells = owners * len(distinct) + np.searchsorted(distinct, curves.times)
    return bool(len(cells) - len(np.unique(cells)) < len(curves) / 2)


def _tail_terms(tail: Array, state: BlockLikelihood) -> tuple[Any, ...]:
    """The score of the tail's variance, then the three blocks of the information with τ."""
    block = state.block
    T = block.evaluate(tail)
    solved = (T - product(product(T, transpose(state.J)), state.U)) / state.variance
    inner = product(T, transpose(solved))
    seen = np.square(product(T, transpose(state.alpha))).sum()
    squares = state.variance * np.einsum("imn,imn->mn", solved, solved)
    return (
        (seen - diagonal(inner).sum(axis=0) @ block.weight) / 2,
        np.einsum("ijn,ijn->n", inner, inner) @ block.weight / 2,
        (state.noise.slopes * squares).sum(axis=1) @ block.weight / 2,
        state.noise_information,
    )
