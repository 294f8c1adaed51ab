"""Each subject's expected curve, and the variance of its error."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import to_offsets
from reml_manifold.inference.forecasts import straying_variance
from reml_manifold.inference.model import Model
from reml_manifold.inference.subjects import states
from reml_manifold.losses.kernel import BlockLikelihood

# Bands are worked out for as many subjects at once as fit in this many numbers.
_BATCH = 2**19


class Targets(NamedTuple):
    """Where to predict: every subject at all the ``times``, or each of ``owners`` at its own.

    ``errors`` are the known standard errors of the measurements to be made there, if there are any.
    """

    times: Array
    owners: Indices | None = None
    errors: Array | None = None


class Trajectories(NamedTuple):
    """Best linear unbiased predictions on the model's scale, and the variances of their errors.

    ``unseen`` is that of the scores alone, and ``variance`` adds what is not known of the model.
    Each has a row for each subject, or else an entry for each target.
    """

    mean: Array
    unseen: Array
    variance: Array


def trajectories(
    model: Model, curves: Curves, targets: Targets, orders: Array, plug_in: bool
) -> Trajectories:
    """Predict the sum of each subject's derivatives 0, 1, …, with the weights ``orders``."""
    times, owners, _ = targets
    model.scaling.times(times, None if owners is None else lambda row: curves.ids[owners[row]])
    terms = [(order, weight) for order, weight in enumerate(orders.tolist()) if weight]

    def combined(function: Any, times: Array) -> Any:
        return sum(weight * function(times, order) for order, weight in terms)

    shape = (len(curves), len(times)) if owners is None else (len(times),)
    fit, unseen, variance = np.zeros((3, *shape))
    batches = _shared if owners is None else _own
    for cells, design, (z, V, F, a) in batches(
        model, curves, targets, partial(combined, model.design)
    ):
        design = design.mT  # Times go last, since they are the longest axis.
        loadings = model.parameters.factor @ design[..., model.structure.layout.factor_columns, :]
        spread = V @ loadings
        fit[cells], unseen[cells] = _rows_sum(z[:, :, None], loadings), _rows_sum(spread, loadings)
        if not plug_in:
            # Once for the error itself, and once as the plug-in variance is biased low by about
            # as much (Prasad and Rao's correction).
            variance[cells] = 2 * _estimation_variance(model, design, loadings, spread, z, F, a)
    variance += unseen
    variance *= model.scaling.spread**2
    unseen *= model.scaling.spread**2
    variance += sum(w * np.sqrt(straying_variance(model, times, k)) for k, w in terms) ** 2
    fit *= model.scaling.spread
    fit += combined(model.mean, times)
    return Trajectories(fit, unseen, variance)


def _estimation_variance(
    model: Model, design: Array, loadings: Array, spread: Array, z: Array, F: Array, a: Array
) -> Array:
    """The delta method, with the mean and each component taken as uncorrelated.

    A change d in column k of W moves the prediction by zₖ ψᵀd + (φᵀWV)ₖ aᵀd, and one in β by
    ψᵀd. Here ψ = φ − FWᵀφ is the part of the design that the subject's own scores do not absorb.
    The squares are multiplied out, so that no array holds ψ for every subject and time.
    """
    layout, factor, mean = model.structure.layout, model.uncertainty.factor, model.uncertainty.mean
    own, mean_columns = layout.factor_columns, layout.mean_columns
    phi, x, a = design[..., own, :], design[..., mean_columns, :], a[:, own]
    each = np.stack([_rows_sum(covariance @ phi, phi) for covariance in factor], axis=-2)
    direct = _rows_sum(z[:, :, None] ** 2, each) + _rows_sum(mean @ x, x)
    absorbed = np.zeros(F.shape)
    absorbed[..., own] = F[..., own] @ np.tensordot(z**2, factor, 1)
    absorbed[..., mean_columns] += F[..., mean_columns] @ mean
    direct += _rows_sum(absorbed @ F.mT @ loadings - 2 * absorbed @ design, loadings)
    moved = (a @ factor).swapaxes(0, 1)
    crossed = 2 * z[:, :, None] * moved
    through_scores = crossed @ phi - crossed @ F[..., own].mT @ loadings
    through_scores += (moved @ a[:, :, None]) * spread
    return direct + _rows_sum(through_scores, spread)


def _rows_sum(left: Array, right: Array) -> Array:
    """Multiply entry by entry, and sum over the last axis but one."""
    return np.einsum("...kt,...kt->...t", left, right)


Batch = tuple[Indices, Array, list[Array]]
"""Some cells of the result, the design at their times, and their subjects' z, V, F and a."""


def _shared(model: Model, curves: Curves, targets: Targets, design_at: Any) -> Iterator[Batch]:
    design = design_at(targets.times)
    for members, state in states(model, curves):
        parts = _by_subject(state)
        for batch in _slices(model, len(members), len(design)):
            yield members[batch], design, [part[batch] for part in parts]


def _own(model: Model, curves: Curves, targets: Targets, design_at: Any) -> Iterator[Batch]:
    """Each subject's targets are cut into pieces of the usual length. The last repeats its end."""
    owners = np.asarray(targets.owners)
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(curves))
    offsets, wanted = to_offsets(counts), np.flatnonzero(counts)
    width = int(np.median(counts[wanted])) if len(wanted) else 1
    for members, state in states(model, curves if len(wanted) == len(curves) else curves[wanted]):
        parts, subjects = _by_subject(state), wanted[members]
        pieces = -(-counts[subjects] // width)
        local = np.repeat(np.arange(len(subjects)), pieces)
        within = np.arange(len(local)) - to_offsets(pieces)[local]
        starts, ends = offsets[subjects][local] + width * within, offsets[subjects + 1][local]
        for batch in _slices(model, len(local), width):
            cells = order[np.minimum(starts[batch, None] + np.arange(width), ends[batch, None] - 1)]
            design = design_at(targets.times[cells])
            yield cells, design, [part[local[batch]] for part in parts]


def _slices(model: Model, count: int, n_times: int) -> list[slice]:
    width = model.structure.layout.n_columns
    size = max(1, _BATCH // (width * max(width, n_times)))
    return [slice(start, start + size) for start in range(0, count, size)]


def _by_subject(state: BlockLikelihood) -> tuple[Array, Array, Array, Array]:
    """z, V, F and a with the subject's axis first, even where subjects share a design."""
    z = state.z.reshape(len(state.z), -1).T
    V, F = (np.ascontiguousarray(part.transpose(2, 0, 1)) for part in (state.V, state.F))
    a = np.ascontiguousarray(state.a.swapaxes(1, 2)).reshape(len(z), -1)
    V, F = (np.broadcast_to(part, (len(z), *part.shape[1:])) for part in (V, F))
    return z, V, F, a
