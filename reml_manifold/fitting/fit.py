"""One model solved: at given penalty weights, or with weights learnt from the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.objective import Evaluation, Objective, Smoothing
from reml_manifold.losses.parameters import Parameters
from reml_manifold.optimizers.base import Result
from reml_manifold.optimizers.names import SOLVERS
from reml_manifold.riemannian.chart import FactorChart
from reml_manifold.riemannian.curvature import Curvature
from reml_manifold.riemannian.problem import RemlProblem

ROUGH = 0.02
"""A tolerance on the summed loss that is enough to compare models."""
VERY_ROUGH = 0.5
"""One that is enough for a start."""

# Final tolerances on the cost, which is the summed loss over the number of curves.
_FINAL_TOLERANCE, _PASSES_TOLERANCE = 1e-12, 2e-7
_MOST_UPDATES = 12
_MOST_STEPS = 100
_HIGH_FLOOR = -6.0
_MOST_PILOT_STEPS = 10


class Optimum(NamedTuple):
    """θ, and the summed loss there."""

    parameters: Parameters
    loss: float


@dataclass(frozen=True)
class Fit:
    """Where a solver stopped, to within ``tolerance`` of the summed objective's optimum."""

    result: Result
    chart: FactorChart
    tolerance: float

    @property
    def evaluation(self) -> Evaluation:
        """The objective at θ."""
        return self.chart.evaluation

    @property
    def parameters(self) -> Parameters:
        """θ."""
        return self.evaluation.parameters

    @property
    def objective(self) -> Objective:
        """What was minimised."""
        return self.evaluation.objective

    @cached_property
    def curvature(self) -> Curvature:
        """The inverse Hessian."""
        return Curvature(self.chart)

    @property
    def may_extrapolate(self) -> bool:
        """Whether passes over the data are dear, and a quadratic model can stand in for one."""
        return self.objective.loss.makes_passes and self.chart.is_dense and self.result.converged

    @cached_property
    def next_step(self) -> Array:
        """Newton's step from here."""
        gradient = self.objective.loss.n_curves * self.evaluation.gradient
        return -self.curvature.solve(gradient[:, None])[:, 0]

    @cached_property
    def optimum(self) -> Optimum:
        """θ and its loss; or, where that saves a pass, the same one unchecked step further on."""
        evaluation = self.evaluation
        if not self.may_extrapolate:
            return Optimum(self.parameters, evaluation.loss)
        step = self.next_step
        change = step @ (evaluation.loss_gradient + evaluation.loss_hessian @ step / 2)
        return Optimum(self.parameters.moved(step).orthogonal(), float(evaluation.loss + change))

    @cached_property
    def penalised_freedom(self) -> Array:
        """For each row of θ, the degrees of freedom that it keeps in the penalised directions."""
        weights = self.objective.smoothing.by_row(self.parameters)
        shrunk = weights * self.curvature.roughness_variance() if weights.any() else weights
        return (len(self.objective.roughness_root) - shrunk).clip(0)


@dataclass(frozen=True)
class Fitter:
    """Solves objectives with the solver of that name, calling ``tick`` at each iteration."""

    solver: str = "newton"
    tick: Callable[[], Any] = tuple

    def solve(self, objective: Objective, start: Parameters, tolerance: float = ROUGH) -> Fit:
        """Minimise until the summed loss is within about ``tolerance`` of its optimum."""
        problem = RemlProblem(objective, start.rank, lambda: start)
        return self._run(problem, problem.initial_point(), tolerance)

    def resume(self, fit: Fit, tolerance: float, smoothing: Smoothing | None = None) -> Fit:
        """Go on from where a fit stopped, perhaps under other weights, reusing its sums."""
        objective, evaluation = fit.objective, fit.evaluation
        if smoothing is not None:
            objective = replace(objective, smoothing=smoothing)
            evaluation = evaluation.reweighted(objective)
        problem = RemlProblem(objective, fit.parameters.rank, lambda: fit.parameters)
        problem.remember(fit.result.point, evaluation)
        return self._run(problem, fit.result.point, tolerance)

    def finish(self, fit: Fit) -> Fit:
        """Converge as far as is worth it, or as far as rounding error allows."""
        n, history = fit.objective.loss.n_curves, fit.result.history
        tolerance = n * (_PASSES_TOLERANCE if fit.objective.loss.makes_passes else _FINAL_TOLERANCE)
        if fit.may_extrapolate and len(history) > 1 and not fit.chart.is_doubtful:
            # The next step leaves about the same share of the gap as the last one did.
            gap = -fit.evaluation.gradient @ fit.next_step / 2
            if gap**2 < _PASSES_TOLERANCE * (history[-2].cost - history[-1].cost):
                return fit
        if not fit.chart.is_doubtful:
            fit = self.resume(fit, tolerance)
        if fit.chart.is_doubtful:
            fit = self.solve(replace(fit.objective, pilot=None), fit.parameters, tolerance)
        if not fit.result.converged:
            fit = self.resume(fit, ROUGH / 10)
        if not fit.result.converged and fit.objective.log_noise is None:
            fit = self.resume(self._lower_noise_slowly(fit), ROUGH / 10)
        return fit

    def solve_and_smooth(self, objective: Objective, start: Parameters, tolerance: float) -> Fit:
        """Alternate solving with Fellner–Schall updates of the weights, from the objective's own.

        The penalty is a Gaussian prior, and each update, η ← freedom / roughness, climbs the
        Laplace approximation to the marginal likelihood, until its slope in log η is near zero.
        """
        fit = self.solve(objective, start, max(VERY_ROUGH, tolerance))
        for _ in range(_MOST_UPDATES):
            weights = np.array(fit.objective.smoothing)
            freedom = _by_weight(fit.penalised_freedom, start.rank)
            penalty = weights * _by_weight(fit.evaluation.roughness, start.rank)
            if not fit.result.converged or np.all(np.abs(freedom - penalty) < 0.5 + 0.03 * freedom):
                break
            change = (freedom + 1e-3) / (penalty + 1e-3)
            smoothing = Smoothing(*(weights * change.clip(0.01, 100)).tolist())
            fit = self.resume(fit, max(VERY_ROUGH / 10, tolerance), smoothing)
        return self.resume(fit, tolerance) if fit.tolerance > tolerance else fit

    def _lower_noise_slowly(self, fit: Fit) -> Fit:
        """Follow the optimum down as the floor under the noise falls, as barrier methods do.

        With almost no noise, the good models form a narrow, curved valley, along which Newton's
        steps are tiny. It is wide while the noise is held up.
        """
        objective = fit.objective
        for floor in np.linspace(_HIGH_FLOOR, objective.log_noise_floor, 9):
            start = fit.parameters._replace(log_noise=max(fit.parameters.log_noise, floor))
            fit = self.solve(replace(objective, log_noise_floor=floor), start, ROUGH / 10)
        return fit

    def _run(self, problem: RemlProblem, point: list[Array], tolerance: float) -> Fit:
        objective = problem.objective
        decrease = tolerance / objective.loss.n_curves
        options: dict[str, Any] = {"min_gradient_norm": max(np.sqrt(decrease) / 10, 1e-6)}
        if self.solver == "newton":
            steps = _MOST_STEPS if objective.pilot is None else _MOST_PILOT_STEPS
            options = {"min_decrease": decrease, "min_gradient_norm": 0, "max_iterations": steps}
        optimizer = SOLVERS[self.solver](callback=lambda *_: self.tick() and False, **options)
        result = optimizer.run(problem, initial_point=point)
        chart = problem.chart_of(problem.evaluation(result.point))
        problem.close()
        if objective.pilot is not None and not result.converged:
            # The subsample's curvature has misled the solver, so use that of all the curves.
            return self.solve(replace(objective, pilot=None), chart.parameters, tolerance)
        return Fit(result, chart, tolerance)


def with_first_weights(objective: Objective, start: Parameters, known: Smoothing) -> Objective:
    """Set weights that leave ``start`` as rough as it is, or lower ones that are ``known``."""
    root = objective.roughness_root
    roughness = _by_weight(np.square(start.rows @ root.T).sum(axis=1), start.rank)
    weights = _by_weight(np.full(len(start.rows), len(root)), start.rank) / (roughness + 1e-3)
    if known.covariance:
        weights = np.minimum(weights, known)
    return replace(objective, smoothing=Smoothing(*weights.tolist()))


def _by_weight(by_row: Array, rank: int) -> Array:
    return np.array([by_row[:rank].sum(), by_row[rank:].sum()])
