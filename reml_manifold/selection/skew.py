"""The scale on which the curves are most nearly Gaussian, by profile likelihood."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.powers import IDENTITY, PowerScale
from reml_manifold.fitting.fit import Fit
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.totals import StoredLoss
from reml_manifold.selection import constants as c
from reml_manifold.selection.search import Search

_BEND = 1e-4

Profile = tuple[float, Parameters]
"""The least loss on some scale, in the user's units, and θ there."""


def suggest_scale(search: Search, whole: Extent) -> PowerScale | None:
    """The power that most raises the likelihood of the model found, if any does so clearly.

    ``search`` is on the values as given, and ``whole`` describes all the curves.
    """
    curves, n = search.stage.sample.curves, search.fit.objective.loss.n_observations
    slope = _slope_in_bend(search, curves) / n
    if abs(slope) < max(c.SKEW_SCORE, c.STANDARD_ERRORS / np.sqrt(n)):
        return None
    origins = [o for o in _origins(curves.values, whole) if _errors_carry_over(curves, o)]
    # Every scale makes the same of two values.
    if not origins or len(np.unique(curves.values)) <= 2:
        return None
    given = _loss(search.fit, search.stage.scaling.spread), search.fit.parameters
    # A density rewards any scale that spreads a heap at the least value, so the heap has no vote.
    heap, profile = np.flatnonzero(curves.values == whole.least), partial(_profile, search, curves)
    if len(heap) > c.TAIL_SHARE * len(curves.values):
        profile = partial(_profile, search, curves.without(heap))
        given = profile(IDENTITY, search.fit.parameters)
    trials = [
        _climb(
            profile, given, c.POWERS[int(slope > 0)], partial(_scale_on, o, curves.values, whole)
        )
        for o in origins
    ]
    gain, scale = max(trials, key=lambda trial: trial[0])
    return scale if gain > least_gain(n) and scale.power != 1 else None


def least_gain(n_observations: float) -> float:
    """What another scale must add to the log-likelihood."""
    return max(c.CLEAR_GAIN, c.SCALE_GAIN * n_observations)


def scale_for(power: float, origin: float, whole: Extent) -> PowerScale:
    """The scale whose bent part holds all the values above ``origin``."""
    least = whole.least_positive if origin == 0 else whole.least - origin
    return PowerScale.covering(power, origin, least, whole.most - origin, whole.spread(True))


def _scale_on(origin: float, values: Array, whole: Extent, power: float) -> PowerScale:
    """The scale, straight in a tail where its inverse would plunge to the origin, or explode.

    A shifted logarithm has the second danger too, as its origin is only a guess.
    """
    scale = scale_for(power, origin, whole)
    if power > 1:
        return replace(scale, low=_lowest_mean(values, share=0.5) - origin)
    if power < 0 or (power == 0 and origin):
        return replace(scale, high=-_lowest_mean(-values) - origin)
    return scale


def _slope_in_bend(search: Search, curves: Curves) -> float:
    """The log-likelihood's derivative in ε, as each standardised value y becomes y + εy²/2."""
    structure, fit = search.best.structure, search.fit
    standard = structure.scaling.values(curves.values)
    bent = replace(
        curves, values=curves.values + _BEND * structure.scaling.spread * standard**2 / 2
    )
    if (errors := curves.columns.get("standard_error")) is not None:
        errors = errors * (1 + _BEND * standard)
        bent = replace(bent, columns=bent.columns | {"standard_error": errors})
    rise = StoredLoss.of(bent, structure).at(fit.parameters).value - fit.evaluation.totals.value
    weights = 1.0 if curves.weights is None else curves.weights.repeat(curves.counts)
    return float(np.sum(weights * standard) - rise / _BEND)


def _origins(values: Array, whole: Extent) -> list[float]:
    """Zero where the values are positive; and as far below the least as the lowest lie above it.

    The likelihood cannot choose that distance: with ties at the least, it has no bound.
    """
    near = 2 * whole.least - _lowest_mean(values[values > whole.least])
    return [near] if whole.least <= 0 else [0.0] if near <= 0 else [0.0, near]


def _errors_carry_over(curves: Curves, origin: float) -> bool:
    """The delta method holds only for known errors that are small beside the way to the origin."""
    if (errors := curves.columns.get("standard_error")) is None:
        return True
    # An origin below zero may owe its distance to those very errors.
    is_large = c.STANDARD_ERRORS * errors > curves.values - max(origin, 0)
    return bool(is_large.mean() <= c.TAIL_SHARE)


def _lowest_mean(values: Array, share: float = c.TAIL_SHARE) -> float:
    count = int(share * len(values))
    return float(np.partition(values, count)[: count + 1].mean())


def _climb(
    profile: Callable[[PowerScale, Parameters], Profile],
    given: Profile,
    powers: tuple[float, ...],
    scale_of: Callable[[float], PowerScale],
) -> tuple[float, PowerScale]:
    """Go along the ladder while the loss falls. Return the gain, and the scale at the turn."""
    losses, start = {1.0: given[0]}, given[1]
    for power in powers:
        losses[power], start = profile(scale_of(power), start)
        if losses[power] > min(losses.values()):
            break
    best, last = min(losses, key=losses.__getitem__), list(losses)[-3:]
    gain = losses[1.0] - losses[best]
    if last[1:2] == [best] and len(last) == 3 and np.isfinite(losses[last[2]]):
        bend, slope, _ = np.polyfit(last, [losses[power] for power in last], 2)
        best = c.POWER_STEP * round(-slope / (2 * bend) / c.POWER_STEP)
    return gain, scale_of(best)


def _profile(search: Search, given: Curves, scale: PowerScale, start: Parameters) -> Profile:
    """Fit the search's model to some curves on another scale."""
    structure = search.best.structure
    curves = scale.apply(given)
    scaling = replace(structure.scaling, centre=curves.values.mean(), spread=curves.values.std())
    structure = replace(structure, scaling=scaling)
    objective = replace(search.fit.objective, loss=StoredLoss.of(curves, structure))
    try:
        fit = search.fitter.solve(
            objective, start._replace(layout=structure.layout), c.CLEAR_GAIN / 2
        )
    except (np.linalg.LinAlgError, FloatingPointError):
        return np.inf, start
    return _loss(fit, scaling.spread) - scale.log_jacobian(given), fit.parameters


def _loss(fit: Fit, spread: float) -> float:
    return fit.optimum.loss + fit.objective.loss.n_observations * np.log(spread)
