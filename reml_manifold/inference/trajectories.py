"""Each subject's expected curve, and the variance of its error."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import to_offsets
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


class Request(NamedTuple):
    """What to predict: a derivative of the curve or a new measurement, and whether θ is known."""

    derivative: int = 0
    measurement: bool = False
    plug_in: bool = False


def trajectories(
    model: Model, curves: Curves, targets: Targets, request: Request
) -> tuple[Array, Array]:
    """The best linear unbiased predictions, and the standard deviations of their errors.

    Each has a row for each subject, or else an entry for each target.
    """
    times, owners, _ = targets
    shape = (len(curves), len(times)) if owners is None else (len(times),)
    fit, variance = np.empty((2, *shape))
    batches = _shared if owners is None else _own
    for cells, design, (z, V, F, a) in batches(model, curves, targets, request.derivative):
        loadings = design[..., model.structure.layout.factor_columns] @ model.parameters.factor.T
        spread = loadings @ V
        fit[cells] = z @ loadings.T if owners is None else np.vecdot(loadings, z[:, None])
        error = np.einsum("...tr,...tr->...t", spread, loadings)
        if not request.plug_in:
            # Once for the error itself, and once as the plug-in variance is biased low by about
            # as much (Prasad and Rao's correction).
            error += 2 * _estimation_variance(model, design - loadings @ F, spread, z, a)
        variance[cells] = error
    variance *= model.scaling.spread**2
    variance += _beside_components(model, targets, request)
    fit *= model.scaling.spread
    fit += model.mean(times, request.derivative)
    return fit, np.sqrt(variance.clip(0, out=variance), out=variance)


def _beside_components(model: Model, targets: Targets, request: Request) -> Array | float:
    """The variance of the noise, or else of what the components leave out of the true curve."""
    noise, unit = model.noise(targets.times), model.scaling.spread**2
    if request.measurement:
        known: Any = (model.error_variance or 0.0) * unit
        if targets.errors is not None:
            known = np.where(np.isnan(targets.errors), known, targets.errors**2)
        return known + (noise if request.plug_in else noise * (1 + model.uncertainty.optimism))
    if request.plug_in or request.derivative:
        return 0.0
    # A tail too small to detect still matters, so allow for one standard error more.
    return np.clip(sum(model.uncertainty.leftover) * unit, 0, noise)


def _estimation_variance(model: Model, unseen: Array, spread: Array, z: Array, a: Array) -> Array:
    """The delta method, with the mean and each component taken as uncorrelated.

    A change d in column k of W moves the prediction by zₖ ψᵀd + (φᵀWV)ₖ aᵀd, and one in β by
    ψᵀd. Here ψ = φ − FWᵀφ is the part of the design that the subject's own scores do not absorb.
    """
    layout, covariances = model.structure.layout, model.uncertainty.factor
    own, mean = layout.factor_columns, layout.mean_columns
    a = a[:, own]
    moved = (a @ covariances).swapaxes(0, 1)
    direct = np.zeros((len(z), layout.n_columns, layout.n_columns))
    direct[:, own, own] = np.tensordot(z**2, covariances, 1)
    direct[:, mean, mean] += model.uncertainty.mean
    both = unseen @ direct
    both[..., own] += 2 * (spread * z[:, None]) @ moved
    through_scores = np.square(spread) @ (moved @ a[:, :, None])
    return np.einsum("ntm,ntm->nt", both, unseen) + through_scores[:, :, 0]


Batch = tuple[Indices, Array, list[Array]]
"""Some cells of the result, the design at their times, and their subjects' z, V, F and a."""


def _shared(model: Model, curves: Curves, targets: Targets, derivative: int) -> Iterator[Batch]:
    design = model.design(targets.times, derivative)
    for members, state in states(model, curves):
        parts = _by_subject(state)
        for batch in _slices(model, len(members), len(design)):
            yield members[batch], design, [part[batch] for part in parts]


def _own(model: Model, curves: Curves, targets: Targets, derivative: int) -> Iterator[Batch]:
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
            design = model.design(targets.times[cells], derivative)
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
