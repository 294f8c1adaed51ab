"""Scores that compare models. Each is on the scale of the summed negative log-likelihood."""

from functools import partial

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.fitting.fit import Fit
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.structure import Structure
from reml_manifold.riemannian.curvature import Curvature
from reml_manifold.selection import constants as c

_OVERFLOW = 1e100


def leave_one_out(fit: Fit) -> Array:
    """Each curve's loss under the fit to all the others, without refitting; shortest curves first.

    Leaving out a curve moves the estimate by δ = H⁻¹g, which adds s = gᵀδ to its loss at first
    order, and q beyond it: that is measured by evaluating the loss at θ + δ. But the curve's own
    curvature leaves H too. Its share, the leverage h = 2q/s, stretches the step by 1/(1 − h). To
    second order this is the score of Peng and Paul. The stretch is what exposes components that
    rest on a few curves.
    """
    losses = fit.evaluation.totals.of(partial(_left_out, fit.curvature), by_curve=True)
    return np.nan_to_num(np.concatenate(losses), nan=_OVERFLOW, posinf=_OVERFLOW)


def _left_out(curvature: Curvature, state: BlockLikelihood) -> list[Array]:
    gradients, losses = state.curve_gradients(), state.curve_losses()
    steps = curvature.solve(gradients)
    first = np.einsum("pn,pn->n", gradients, steps).clip(1e-300)
    with np.errstate(all="ignore"):
        second = (state.curve_losses_after(steps) - losses - first).clip(0)
        stretch = 1 / (1 - (2 * second / first).clip(max=c.MOST_LEVERAGE))
        return [losses + first * stretch + second * stretch**2]


def excess(losses: Array, rival: Array) -> float:
    """How much one model's left-out losses exceed another's, in a way that no one subject steers.

    The few subjects most for it, and most against it, each count only as much as the next.
    """
    differences, count = np.sort(losses - rival), len(losses)
    odd = min(-(-count // c.CURVES_PER_ODD), c.MOST_ODD) * (count >= c.LEAST_TO_TRIM)
    return float(differences.clip(differences[odd], differences[-1 - odd]).sum())


def akaike(fit: Fit) -> float:
    """What :func:`leave_one_out` tends to with many curves, at no cost for each curve."""
    return fit.optimum.loss + fit.degrees_of_freedom


def schwarz(fit: Fit) -> float:
    """Half the Bayesian information criterion, counting curves as the observations."""
    return fit.optimum.loss + fit.degrees_of_freedom * np.log(fit.objective.loss.n_curves) / 2


def interpolates(fit: Fit) -> bool:
    """Whether the parameters could absorb all that the scores leave, and so hide the noise."""
    loss, resolved = fit.objective.loss, fit.evaluation.information.resolved.sum()
    left = loss.n_observations - loss.n_curves * resolved
    return bool(fit.objective.layout.n_noise) and left < fit.degrees_of_freedom / 2


def swings(fit: Fit, structure: Structure, times: Array) -> bool:
    """Whether the model swings between the distinct ``times``, where no score can see it.

    A basis with about one function for each visit can pass through any values there, but only by
    oscillating. Midway between two visits, the curves may leave the chord by about as much as
    they change along it, and by more where the gap is wide.
    """
    clock, layout = structure.basis.clock, structure.layout
    gaps = np.diff(readings := clock(times))
    wide = np.flatnonzero(gaps * max(layout.n_basis, layout.n_mean) > c.WIDE_GAP)
    stops = clock.inverse(readings[wide] + np.outer([0, 0.5, 1], gaps[wide]))
    left, middle, right = structure.design(stops, {}) @ layout.to_rows(fit.parameters.flat).T
    detour, change = np.square([middle - (left + right) / 2, right - left]).sum(axis=2)
    return bool(np.any(detour > c.SWING**2 + change / 4 + 4 * gaps[wide] ** 2))
