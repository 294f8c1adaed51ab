"""Starts for a model, from a fit of its neighbour; and the guard against local optima."""

from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.fitting.fit import ROUGH, VERY_ROUGH, Fit, Fitter
from reml_manifold.losses.layout import COVARIANCE, Parameters
from reml_manifold.losses.objective import Evaluation
from reml_manifold.riemannian.closed_form import inverse_root
from reml_manifold.selection import constants as c


class Additions(NamedTuple):
    """Columns to add to W, a row each and the best first, with the fall each promises in the loss.

    The promise is exact on a grid, and an overestimate on irregular designs.
    """

    factor: Array
    gains: Array


def additions(evaluation: Evaluation) -> Additions:
    """The directions in which the curves vary more than the model expects.

    They are smooth, unless rough ones gain more than their freedom would give by chance.
    """
    objective, information = evaluation.objective, evaluation.totals.exact.information
    n, size = objective.loss.n_curves, objective.loss.n_basis
    precision, scatter = information.precision / n, information.scatter / n
    roughness = objective.layout.parts[COVARIANCE].roughness
    precision = precision + 1e-10 * np.trace(precision) / size * np.eye(size)

    def best(weight: float) -> Additions:
        whiten = inverse_root(precision + weight / n * roughness)
        ratios, vectors = np.linalg.eigh(whiten.T @ scatter @ whiten)
        excess = (ratios[::-1] - 1).clip(1e-3)
        factor = (whiten @ vectors[:, ::-1] * np.sqrt(excess)).T
        return Additions(factor, n / 2 * (excess - np.log1p(excess)) * (ratios[::-1] > 1))

    rough = best(0.0)
    if not objective.smoothing.get(COVARIANCE):
        return rough
    smooth = best(objective.smoothing[COVARIANCE])
    return rough if rough.gains[0] > smooth.gains[0] + c.ROUGH_ADVANTAGE * size else smooth


def weakest_worth(evaluation: Evaluation) -> float:
    """How much the loss would rise without the weakest component: exact on a grid."""
    resolved = evaluation.information.resolved.min().clip(max=1 - 1e-12)
    return (
        evaluation.objective.loss.n_curves / 2 * (resolved / (1 - resolved) + np.log1p(-resolved))
    )


def with_rank(parameters: Parameters, rank: int, extra: Additions | None = None) -> Parameters:
    """Drop the weakest components, or add the most promising of ``extra``."""
    factor = parameters.factor if extra is None else np.vstack([parameters.factor, extra.factor])
    return parameters.with_factor(factor[:rank])


def escape_local_optima(fit: Fit, fitter: Fitter) -> Fit:
    """Swap a component for a new one, for as long as that lowers the objective.

    A local optimum holds the wrong few of the directions in which the curves vary. So where
    another direction could rival the weakest one held, fit both, then leave out each in turn.
    """
    objective, rank = fit.objective, fit.parameters.rank
    n = objective.loss.n_curves
    for _ in range(c.MOST_SWAPS):
        if rank == objective.loss.n_basis:
            break
        extra = additions(fit.evaluation)
        if extra.gains[0] < c.RIVAL_SHARE * max(weakest_worth(fit.evaluation), VERY_ROUGH):
            break
        start = with_rank(fit.parameters, rank + 1, extra)
        larger = fitter.solve(objective, start, VERY_ROUGH).parameters
        starts = [larger.with_factor(np.delete(larger.factor, k, axis=0)) for k in range(rank + 1)]
        starts = sorted(starts[-c.WEAKEST_LEFT_OUT :], key=lambda start: objective.at(start).value)
        rivals = [fitter.solve(objective, start) for start in starts[: c.SWAPS_TRIED]]
        best = min(rivals, key=lambda rival: rival.result.cost)
        if best.result.cost > fit.result.cost - 2 * ROUGH / n:
            break
        fit = best
    return fit
