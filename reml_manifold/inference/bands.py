"""Statements about subjects in the user's units, from a model on any scale.

On a bent scale, a subject's curve is the measurement to expect at each time, given its level there.
"""

from dataclasses import replace
from itertools import combinations_with_replacement, product
from math import comb, factorial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.inference.model import Model
from reml_manifold.inference.trajectories import Targets, trajectories

_NODES, _FEW_NODES = 9, 3
_DIFFERENCE = 1e-3


class Request(NamedTuple):
    """What to predict: a derivative of the curve or a new measurement, and whether θ is known."""

    derivative: int = 0
    measurement: bool = False
    plug_in: bool = False


class Band(NamedTuple):
    """Expected values, and their limits."""

    fit: Array
    lower: Array
    upper: Array


def subject_bands(
    model: Model, curves: Curves, targets: Targets, request: Request, width: Any
) -> Band:
    """Each subject's curve, with limits at ``width`` standard deviations on the model's scale."""
    if model.scale.power < 1:  # The scale is steep there, so one stray value would sink the curve.
        curves = replace(curves, values=curves.values.clip(model.scale.origin))
    if request.derivative and not model.scale.is_identity:
        return _bent_derivative(model, curves, targets, request, width)
    orders = np.eye(request.derivative + 1)[-1]
    level, unseen, variance = trajectories(model, curves, targets, orders, request.plug_in)
    noise = model.noise(targets.times)
    if request.measurement:
        variance += noise * (1 + (not request.plug_in) * model.uncertainty.optimism)
        variance += _known_variance(model, targets, level)
    elif not (request.plug_in or request.derivative):
        # A tail too small to detect still matters, so allow for one standard error more.
        share = sum(model.uncertainty.leftover) * model.scaling.spread**2
        variance += np.clip(share, 0, noise)
    reach = width * np.sqrt(variance.clip(0, out=variance), out=variance)
    if request.derivative:
        return Band(level, level - reach, level + reach)
    around = 0.0 if request.measurement else noise
    band = Band(
        expected(model, level, unseen + noise),
        expected(model, level - reach, around),
        expected(model, level + reach, around),
    )
    return _floored(band, curves, targets) if model.is_nonnegative else band


def expected(model: Model, levels: Array, variance: Any) -> Any:
    """The mean, in the user's units, of a Gaussian on the model's scale."""
    scale = model.scale
    if scale.is_identity:
        return levels
    if not np.any(variance):
        return scale.inverse(levels)
    deviation, (nodes, weights) = np.sqrt(np.maximum(variance, 0)), _gauss_rule(_NODES)
    return sum(
        w * scale.inverse(levels + x * deviation) for x, w in zip(nodes, weights, strict=True)
    )


def population_values(model: Model, levels: Array, variance: Any) -> Array:
    """:func:`expected`, for subjects like those that were fitted."""
    values = expected(model, levels, variance)
    return values.clip(0) if model.is_nonnegative else values


def _known_variance(model: Model, targets: Targets, levels: Array) -> Any:
    """That of each new measurement's own error, or else the usual one among those fitted."""
    usual = (model.error_variance or 0.0) * model.scaling.spread**2
    if targets.errors is None:
        return usual
    errors = targets.errors * model.scale.slope(model.scale.inverse(levels))
    return np.where(np.isnan(errors), usual, errors**2)


def _floored(band: Band, curves: Curves, targets: Targets) -> Band:
    """No value was negative, so none is predicted, except for a subject that has one."""
    floor = np.zeros(len(curves))
    floor[curves.owners(np.flatnonzero(curves.values < 0))] = -np.inf
    floor = floor[:, None] if targets.owners is None else floor[targets.owners]
    return Band(*(np.maximum(part, floor, out=part) for part in band))


def _bent_derivative(
    model: Model, curves: Curves, targets: Targets, request: Request, width: Any
) -> Band:
    """The level and its derivatives are jointly Gaussian, so cubature gives the moments of the
    curve's derivative. The limits allow for its skewness, by Cornish and Fisher's expansion."""
    order, size = request.derivative, request.derivative + 1
    means, root = _joint_levels(model, curves, targets, request)
    step = _DIFFERENCE * model.scaling.length / model.structure.basis.size * 10 ** (order - 1)
    offsets = step * (np.arange(size) - order / 2)
    signs = [(-1) ** (order - k) * comb(order, k) / step**order for k in range(size)]
    taylor = offsets[:, None] ** np.arange(size) / [factorial(k) for k in range(size)]
    before, here, after = (
        model.extrapolating().noise(targets.times + k * step) for k in (-1, 0, 1)
    )
    noises = [here + (after - before) * offset / (2 * step) for offset in offsets]

    def derivative(levels: Array) -> Any:
        terms = zip(signs, taylor, noises, strict=True)
        return sum(sign * expected(model, levels @ row, noise) for sign, row, noise in terms)

    centre, moments = derivative(means), np.zeros((3, *means.shape[:-1]))
    for point in product(zip(*_gauss_rule(_FEW_NODES), strict=True), repeat=size):
        nodes, weights = np.transpose(point)
        excess = derivative(means + root @ nodes) - centre
        moments += weights.prod() * np.array([excess, excess**2, excess**3])
    shift, second, third = moments
    deviation = np.sqrt((second - shift**2).clip(1e-200))
    skewness = ((third - 3 * shift * second + 2 * shift**3) / deviation**3).clip(
        -3 / width, 3 / width
    )
    middle = centre + shift + deviation * skewness * (width**2 - 1) / 6
    return Band(centre + shift, middle - width * deviation, middle + width * deviation)


def _joint_levels(
    model: Model, curves: Curves, targets: Targets, request: Request
) -> tuple[Array, Array]:
    """The means of the level and its derivatives, and a root of their covariance, on last axes.

    A covariance comes from the variance of a sum, in a time unit that makes its terms alike.
    """
    size = request.derivative + 1
    units = (model.scaling.length / model.structure.basis.size) ** np.arange(size)
    halves = {
        (j, k): trajectories(
            model, curves, targets, units * np.eye(size)[[j, k]].mean(axis=0), request.plug_in
        )
        for j, k in combinations_with_replacement(range(size), 2)
    }
    means = np.stack([halves[k, k].mean for k in range(size)], axis=-1)
    covariance = np.empty((*means.shape, size))
    for (j, k), half in halves.items():
        own = (halves[j, j].variance + halves[k, k].variance) / 2
        covariance[..., j, k] = covariance[..., k, j] = 2 * half.variance - own
    values, vectors = np.linalg.eigh(covariance)
    return means / units, vectors * np.sqrt(values.clip(0))[..., None, :] / units[:, None]


def _gauss_rule(size: int) -> tuple[Array, Array]:
    nodes, weights = hermegauss(size)
    return nodes, weights / weights.sum()
