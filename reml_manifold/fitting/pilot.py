"""Solving on many curves, where a pass over them is dear and a pilot sample gives the curvature."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from reml_manifold.arrays import Array
from reml_manifold.fitting.fit import FINAL, VERY_ROUGH, Fit, Fitter, Optimum
from reml_manifold.losses.kernel import Information
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.objective import Objective
from reml_manifold.losses.totals import Loss, Quantity, StreamedLoss, Totals
from reml_manifold.riemannian.chart import FactorChart
from reml_manifold.riemannian.problem import RemlProblem

# Tolerances on the cost where each total is a pass: one from which the last step can be taken
# unchecked, and the final one.
_EXTRAPOLATED, _FINAL_IN_PASSES = 3e-5, 2e-7
_MOST_STEPS = 10


class PilotedLoss(Loss):
    """The ``whole`` loss, with the second derivatives of a weighted ``pilot`` sample."""

    def __init__(self, whole: Loss, pilot: Loss) -> None:
        super().__init__(whole.layout, whole.n_curves, whole.n_observations)
        self.whole, self.pilot, self.is_short = whole, pilot, whole.is_short

    def at(self, parameters: Parameters) -> Totals:
        """The sums at θ."""
        return _PilotedTotals(self, parameters)


class _PilotedTotals(Totals):
    def __init__(self, loss: PilotedLoss, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._loss, self._whole = loss, loss.whole.at(parameters)

    def of(self, quantity: Quantity, *, by_curve: bool = False) -> Any:
        return self._whole.of(quantity, by_curve=by_curve)

    @cached_property
    def value(self) -> float:
        return self._whole.value

    @cached_property
    def gradient(self) -> Array:
        return self._whole.gradient

    @cached_property
    def hessian(self) -> Array:
        return self._pilot.hessian

    def hessian_product(self, direction: Array) -> Array:
        return self._pilot.hessian_product(direction)

    @cached_property
    def information(self) -> Information:
        return self._pilot.information

    @property
    def exact(self) -> Totals:
        return self._whole

    @cached_property
    def _pilot(self) -> Totals:
        return self._loss.pilot.at(self.parameters)


class _PilotChart(FactorChart):
    """Negative curvature in a sample is noise in its weak components, and is made positive."""

    @cached_property
    def is_doubtful(self) -> bool:
        return self.is_dense and bool(lapack.dpotrf(self._sampled)[1])

    @cached_property
    def hessian(self) -> Array:
        if not self.is_doubtful:
            return self._sampled
        scale = np.sqrt(np.abs(np.diag(self._sampled)).clip(1e-300))
        values, vectors = np.linalg.eigh(self._sampled / np.outer(scale, scale))
        root = scale[:, None] * vectors * np.sqrt(np.abs(values).clip(-values[0] / 2))
        return root @ root.T

    @cached_property
    def _sampled(self) -> Array:
        return self.pull_form(self.evaluation.hessian)


class _ExtrapolatedFit(Fit):
    """A fit whose estimate lies one unchecked step further on, which saves a pass."""

    @cached_property
    def next_step(self) -> Array:
        gradient = self.objective.loss.n_curves * self.evaluation.gradient
        return -self.curvature.solve(gradient[:, None])[:, 0]

    @cached_property
    def optimum(self) -> Optimum:
        step, totals = self.next_step, self.evaluation.totals
        change = step @ (totals.gradient + totals.hessian @ step / 2)
        return Optimum(self.parameters.moved(step).orthogonal(), float(totals.value + change))


@dataclass(frozen=True)
class ManyCurvesFitter(Fitter):
    """Spares passes over the curves, and drops the pilot where it misleads."""

    def search_tolerance(self, objective: Objective) -> float:
        """How closely to solve a model that may yet be dropped."""
        return _EXTRAPOLATED * objective.loss.n_curves if _makes_passes(objective) else VERY_ROUGH

    def _converge(self, fit: Fit) -> Fit:
        objective, history = fit.objective, fit.result.history
        tolerance = objective.loss.n_curves * (
            _FINAL_IN_PASSES if _makes_passes(objective) else FINAL
        )
        if isinstance(fit, _ExtrapolatedFit) and len(history) > 1 and not _is_doubtful(fit):
            # The next step leaves about the same share of the gap as the last one did.
            gap = -fit.evaluation.gradient @ fit.next_step / 2
            if gap**2 < _FINAL_IN_PASSES * (history[-2].cost - history[-1].cost):
                return fit
        if not _is_doubtful(fit):
            fit = self.resume(fit, tolerance)
        return (
            self.solve(_exact(objective), fit.parameters, tolerance) if _is_doubtful(fit) else fit
        )

    def _most_steps(self, objective: Objective) -> int:
        return _MOST_STEPS if _has_pilot(objective) else super()._most_steps(objective)

    def _run(self, problem: RemlProblem, point: list[Array], tolerance: float) -> Fit:
        objective = problem.objective
        if _has_pilot(objective):
            problem.chart_class = _PilotChart
        fit = super()._run(problem, point, tolerance)
        if _has_pilot(objective) and not fit.result.converged:
            return self.solve(_exact(objective), fit.parameters, tolerance)
        if _makes_passes(objective) and fit.chart.is_dense and fit.result.converged:
            return _ExtrapolatedFit(fit.result, fit.chart, fit.tolerance)
        return fit


def _has_pilot(objective: Objective) -> bool:
    return isinstance(objective.loss, PilotedLoss)


def _exact(objective: Objective) -> Objective:
    loss = objective.loss
    return replace(objective, loss=loss.whole) if isinstance(loss, PilotedLoss) else objective


def _makes_passes(objective: Objective) -> bool:
    return isinstance(_exact(objective).loss, StreamedLoss)


def _is_doubtful(fit: Fit) -> bool:
    return isinstance(fit.chart, _PilotChart) and fit.chart.is_doubtful
