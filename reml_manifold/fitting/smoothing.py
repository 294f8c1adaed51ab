"""The penalties' weights, learnt from the data.

A penalty is a Gaussian prior. The update of Fellner and Schall, η ← freedom / roughness, climbs the
Laplace approximation to the marginal likelihood until its slope in log η is near zero.
"""

from collections.abc import Callable
from dataclasses import replace

from reml_manifold.fitting.fit import VERY_ROUGH, Fit, Fitter
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.objective import Objective, Smoothing, roughness

_MOST_UPDATES = 12
# Keeps the update finite for a function that has neither freedom nor roughness left.
_TRACE = 1e-3


def solve_and_smooth(
    fitter: Fitter,
    objective: Objective,
    start: Parameters,
    known: Smoothing,
    give_up: Callable[[Fit], bool],
) -> Fit:
    """Alternate solving with updates of the weights, until they settle or it is time to give up.

    The first weights leave ``start`` as rough as it is, unless lower ones are ``known``.
    """
    smoothing, tolerance = {}, fitter.search_tolerance(objective)
    for name, part in objective.layout.penalised.items():
        freedom = len(part.rows(start.flat)) * len(part.roughness_root)
        # A part that starts at zero is new, and starts free to move by about one.
        weight = (
            freedom / (roughness(part, start.flat) + _TRACE)
            if start.flat[part.span][1:].any()
            else 1.0
        )
        smoothing[name] = min(weight, known.get(name) or weight)
    fit = fitter.solve(replace(objective, smoothing=smoothing), start, max(VERY_ROUGH, tolerance))
    for _ in range(_MOST_UPDATES):
        if give_up(fit):
            return fit
        if not fit.result.converged or (updated := _updated(fit)) is None:
            break
        fit = fitter.resume(fit, max(VERY_ROUGH / 10, tolerance), updated)
    return fitter.resume(fit, tolerance) if fit.tolerance > tolerance else fit


def _updated(fit: Fit) -> Smoothing | None:
    """The next weights, or None once all have settled."""
    smoothing, settled = {}, True
    for name, part in fit.objective.layout.penalised.items():
        weight = fit.objective.smoothing[name]
        freedom = float((len(part.roughness_root) - fit.shrinkage[name]).sum())
        penalty = weight * roughness(part, fit.parameters.flat)
        settled &= abs(freedom - penalty) < 0.5 + 0.03 * freedom
        smoothing[name] = weight * min(max((freedom + _TRACE) / (penalty + _TRACE), 0.01), 100)
    return None if settled else smoothing
