"""One model solved, at given penalty weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.objective import Evaluation, Objective, Smoothing
from reml_manifold.optimizers.base import Result
from reml_manifold.optimizers.names import SOLVERS
from reml_manifold.riemannian.chart import FactorChart
from reml_manifold.riemannian.curvature import Curvature
from reml_manifold.riemannian.problem import RemlProblem

ROUGH = 0.02
"""A tolerance on the summed loss that is enough to compare models."""
VERY_ROUGH = 0.5
"""One that is enough for a start."""
FINAL = 1e-12
"""The last tolerance, on the cost: the summed loss over the number of curves."""

_MOST_STEPS = 100
_HIGH_FLOOR = -6.0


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

    @cached_property
    def optimum(self) -> Optimum:
        """The estimate, and its loss."""
        return Optimum(self.parameters, self.evaluation.totals.value)

    @cached_property
    def shrinkage(self) -> dict[str, Array]:
        """For each function of each penalised part, the degrees of freedom that it loses."""
        shrinkage = {}
        for name, part in self.objective.layout.penalised.items():
            shrunk = np.zeros(len(part.rows(self.parameters.flat)))
            if weight := self.objective.smoothing.get(name):
                shrunk = weight * self.curvature.roughness_variance(name)
            shrinkage[name] = shrunk.clip(max=len(part.roughness_root))
        return shrinkage

    @property
    def degrees_of_freedom(self) -> float:
        """The number of free parameters, less what the penalties take."""
        return len(self.chart.gradient) - sum(float(s.sum()) for s in self.shrinkage.values())


@dataclass(frozen=True)
class Fitter:
    """Solves objectives with the solver of that name, calling ``tick`` at each iteration."""

    solver: str = "newton"
    tick: Callable[[], Any] = tuple

    def solve(self, objective: Objective, start: Parameters, tolerance: float = ROUGH) -> Fit:
        """Minimise until the summed loss is within about ``tolerance`` of its optimum."""
        problem = RemlProblem(objective, start.rank, lambda: start)
        point = problem.initial_point()
        if not np.isfinite(problem.cost(point)):
            raise FloatingPointError("the cost overflows at the start")
        return self._run(problem, point, tolerance)

    def resume(self, fit: Fit, tolerance: float, smoothing: Smoothing | None = None) -> Fit:
        """Go on from where a fit stopped, perhaps under other weights, reusing its sums."""
        evaluation = fit.evaluation
        if smoothing is not None:
            evaluation = Evaluation(replace(fit.objective, smoothing=smoothing), evaluation.totals)
        problem = RemlProblem(evaluation.objective, fit.parameters.rank, lambda: fit.parameters)
        problem.remember(fit.result.point, evaluation)
        return self._run(problem, fit.result.point, tolerance)

    def search_tolerance(self, objective: Objective) -> float:
        """How closely to solve a model that may yet be dropped."""
        return ROUGH

    def finish(self, fit: Fit) -> Fit:
        """Converge as far as is worth it, or as far as rounding error allows."""
        fit = self._converge(fit)
        if not fit.result.converged:
            fit = self.resume(fit, ROUGH / 10)
        if not fit.result.converged and fit.objective.layout.n_noise:
            fit = self.resume(self._lower_noise_slowly(fit), ROUGH / 10)
        return fit

    def _converge(self, fit: Fit) -> Fit:
        return self.resume(fit, fit.objective.loss.n_curves * FINAL)

    def _lower_noise_slowly(self, fit: Fit) -> Fit:
        """Follow the optimum down as the floor under the noise falls, as barrier methods do.

        With almost no noise, the good models form a narrow, curved valley, along which Newton's
        steps are tiny. It is wide while the noise is held up.
        """
        objective = fit.objective
        for floor in np.linspace(_HIGH_FLOOR, objective.log_noise_floor, 9):
            start = fit.parameters.with_noise_above(floor)
            fit = self.solve(replace(objective, log_noise_floor=floor), start, ROUGH / 10)
        return fit

    def _most_steps(self, objective: Objective) -> int:
        return _MOST_STEPS

    def _run(self, problem: RemlProblem, point: list[Array], tolerance: float) -> Fit:
        decrease = tolerance / problem.objective.loss.n_curves
        options: dict[str, Any] = {"min_gradient_norm": max(np.sqrt(decrease) / 10, 1e-6)}
        if self.solver == "newton":
            steps = self._most_steps(problem.objective)
            options = {"min_decrease": decrease, "min_gradient_norm": 0, "max_iterations": steps}
        optimizer = SOLVERS[self.solver](callback=lambda *_: self.tick() and False, **options)
        result = optimizer.run(problem, initial_point=point)
        return Fit(result, problem.chart_of(problem.evaluation(result.point)), tolerance)
