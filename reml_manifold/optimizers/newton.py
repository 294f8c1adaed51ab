"""Newton's method with the exact Hessian, on any Pymanopt problem."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from reml_manifold.arrays import Array
from reml_manifold.optimizers.base import Run, Solver
from reml_manifold.optimizers.line_search import NO_DESCENT, Step, accept, advance, rounding

# A closed-form step that promises less than this fall in the cost leaves the rest to the Hessian.
_FAR = 0.01
# Past this promise the cost is nothing like a parabola.
_VERY_FAR = 3
# A saddle is near when negative curvature promises this many times more than Newton's step.
_SADDLE = 100


class Direction(NamedTuple):
    """A descent direction, and the most negative curvature that was met in finding it.

    The second derivative along ``bend`` is ``curvature``, which is 0 if none was negative.
    """

    vector: Any
    bend: Any = None
    curvature: float = 0.0


class Newton(Solver):
    """Damped Newton's method with the exact Hessian.

    An indefinite Hessian is shifted until its lowest eigenvalue has changed sign, and near a
    saddle the step follows the negative curvature out. A problem may offer ``chart(point)``:
    coordinates with a whole Hessian, which is then factorised. The REML problems do. Otherwise,
    and on large problems, the step comes from preconditioned conjugate gradients on Hessian
    products. Under autograd these share one tape for each point, and on a problem without a
    Hessian they are differences of gradients.

    Parameters
    ----------
    min_decrease : float
        Also converge once a full step promises less than this fall in the cost, at a point where
        the Hessian is positive definite. Unlike the gradient norm, that does not depend on scale.
    scoring : bool, optional
        While the optimum is far, step by the expected Hessian, as Fisher scoring does: it
        is cheaper, and never indefinite. It is on by default, except with ``min_decrease``: that
        mostly ends short runs from warm starts, where testing the distance costs more than it
        saves. A problem has such steps if it has a chart, or is preconditioned by its
        ``inverse_hessian``.
    chart : bool
        Step in the problem's chart, where it has one. The manifold's metric then only measures
        the gradient, and its retraction is not used. False steps in the tangent space, as other
        solvers do.
    **options
        As for :class:`Solver`.
    """

    patience = 10
    second_order = True

    def __init__(
        self,
        *,
        min_decrease: float = 0.0,
        scoring: bool | None = None,
        chart: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._min_decrease, self._use_chart = min_decrease, chart
        self._scoring = not min_decrease if scoring is None else scoring

    def _iterate(self, run: Run) -> None:
        far = self._scoring
        while run.reason is None:
            chart = run.chart(run.point) if self._use_chart else None
            far = far and (chart is not None or _has_closed_form(run))
            if far:
                far = self._scoring_step(run, chart or run.tangent)
            else:
                self._step(run, chart or run.tangent)

    def _scoring_step(self, run: Run, chart: Any) -> bool:
        """Step by the expected Hessian if that promises much; return whether it paid."""
        direction, cost = -chart.precondition(chart.gradient), run.value
        slope, least = (
            chart.inner_product(chart.gradient, direction),
            max(_FAR, 2 * self._min_decrease),
        )
        if -slope > least:
            advance(run, chart, direction, slope, may_overshoot=-slope < _VERY_FAR)
        return cost - run.value > 1.5 * least

    def _step(self, run: Run, chart: Any) -> None:
        if chart.is_dense:
            direction = _factorised_direction(chart.hessian, chart.gradient)
        else:
            direction = _iterative_direction(run, chart)
        slope = chart.inner_product(chart.gradient, direction.vector)
        least = self._min_decrease
        if direction.curvature < 0:
            if _escape(run, chart, direction, max(-_SADDLE * slope, least)):
                return
            least /= _SADDLE
        if abs(slope) / 2 < least:
            run.stop(
                "Converged - a further step would gain less than min_decrease.", converged=True
            )
        elif not advance(run, chart, direction.vector, slope):
            run.stop(NO_DESCENT)


def _has_closed_form(run: Run) -> bool:
    """Whether the preconditioner is an inverse Hessian, which gives a step its length too."""
    return hasattr(run, "inverse_hessian") and run.is_preconditioned


def _escape(run: Run, chart: Any, direction: Direction, least: float) -> bool:
    """Follow the negative curvature downhill, if some length lowers the cost by ``least``."""
    _, bend, curvature = direction
    least = max(least, 1e3 * rounding(run.value))
    if -curvature / 2 <= least:
        return False
    if chart.inner_product(chart.gradient, bend) > 0:
        bend = -1.0 * bend
    length = min(1.0, chart.longest_step(bend))
    while -curvature * length**2 / 2 > least:
        point = chart.retract(length * bend)
        if (cost := run.cost(point)) < run.value - least:
            accept(run, chart, bend, Step(length, point, cost))
            return True
        length /= 4
    return False


def _factorised_direction(hessian: Array, gradient: Array) -> Direction:
    diagonal = np.abs(np.diag(hessian))
    scale = 1 / np.sqrt(diagonal.clip(1e-30 * diagonal.max()))
    scaled = scale[:, None] * hessian * scale
    # This ridge keeps rounding error from steering along directions that the cost ignores.
    scaled.flat[:: len(scaled) + 1] += 1e-13
    _, solution, failed = lapack.dposv(scaled, scale * gradient)
    if not failed:
        return Direction(-scale * solution)
    values, vectors, *_ = lapack.dsyevr(scaled, range="I", il=1, iu=1)
    lowest = values[0]
    scaled.flat[:: len(scaled) + 1] += max(-2 * lowest, 1e-12)
    vector = -scale * lapack.dposv(scaled, scale * gradient)[1]
    return Direction(vector, scale * vectors[:, 0], lowest if lowest < -1e-12 else 0.0)


def _iterative_direction(run: Run, chart: Any) -> Direction:
    """Preconditioned conjugate gradients, cut short far from the optimum."""
    residual = -1.0 * chart.gradient
    search = chart.precondition(residual)
    size = chart.inner_product(residual, search)
    target, direction = size * min(0.05, size), 0.0 * search
    for _ in range(2 * int(run.manifold.dim) + 10):
        product = chart.hessian_product(search)
        curvature = chart.inner_product(search, product)
        if curvature <= 0:
            direction = direction + size / max(-curvature, 0.1 * size) * search
            return Direction(direction, search / np.sqrt(size), curvature / size)
        length = size / curvature
        direction, residual = direction + length * search, residual - length * product
        preconditioned = chart.precondition(residual)
        previous, size = size, chart.inner_product(residual, preconditioned)
        if size <= target:
            break
        search = preconditioned + size / previous * search
    return Direction(direction)
