"""Scores that compare models. Each is on the scale of the summed negative log-likelihood."""

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis
from reml_manifold.fitting.fit import Fit
from reml_manifold.losses.kernel import BlockLikelihood

# One step cannot say what happens as a curve's leverage nears 1, so it is capped here.
_MOST_LEVERAGE = 0.7


def leave_one_out(fit: Fit) -> float:
    """The sum of each curve's loss under the fit to all the others, without refitting.

    Leaving out a curve moves the estimate by δ = H⁻¹g, which adds s = gᵀδ to its loss at first
    order, and q beyond it: that is measured by evaluating the loss at θ + δ. But the curve's own
    curvature leaves H too. Its share, the leverage h = 2q/s, stretches the step by 1/(1 − h). To
    second order this is the score of Peng and Paul. The stretch is what exposes components that
    rest on a few curves.
    """
    total = fit.evaluation.loss
    for block in fit.objective.loss.blocks:
        state = BlockLikelihood(block, fit.parameters)
        gradients = state.curve_gradients()
        steps = fit.curvature.solve(gradients)
        first = np.einsum("pn,pn->n", gradients, steps).clip(1e-300)
        with np.errstate(all="ignore"):
            second = (state.curve_losses_after(steps) - state.curve_losses() - first).clip(0)
            stretch = 1 / (1 - (2 * second / first).clip(max=_MOST_LEVERAGE))
            total += first @ stretch + second @ stretch**2
    return total if np.isfinite(total) else np.inf


def akaike(fit: Fit) -> float:
    """What :func:`leave_one_out` tends to with many curves, at no cost for each curve."""
    return fit.optimum.loss + degrees_of_freedom(fit)


def schwarz(fit: Fit) -> float:
    """Half the Bayesian information criterion, counting curves as the observations."""
    return fit.optimum.loss + degrees_of_freedom(fit) * np.log(fit.objective.loss.n_curves) / 2


def interpolates(fit: Fit) -> bool:
    """Whether the parameters could absorb all that the scores leave, and so hide the noise."""
    loss, resolved = fit.objective.loss, fit.evaluation.information.explained.sum()
    left = loss.n_observations - loss.n_curves * resolved
    return fit.objective.log_noise is None and left < degrees_of_freedom(fit) / 2


def swings(fit: Fit, basis: Basis, times: Array) -> bool:
    """Whether the model swings between the distinct ``times``, where no score can see it.

    A basis with about one function for each visit can pass through any values there, but only by
    oscillating. Midway between two visits, the curves may leave the chord by about as much as
    they change along it, and by more where the gap is wide.
    """
    gaps = np.diff(times)
    wide = np.flatnonzero(gaps * basis.size > 0.2)
    stops = times[wide] + np.outer([0, 0.5, 1], gaps[wide])
    left, middle, right = basis(stops) @ fit.parameters.rows.T
    detour, change = np.square([middle - (left + right) / 2, right - left]).sum(axis=2)
    return bool(np.any(detour > 0.02 + change / 4 + 4 * gaps[wide] ** 2))


def degrees_of_freedom(fit: Fit) -> float:
    """The number of free parameters, less what the penalty takes."""
    penalised = len(fit.objective.roughness_root) * len(fit.parameters.rows)
    return len(fit.chart.gradient) - penalised + fit.penalised_freedom.sum()
