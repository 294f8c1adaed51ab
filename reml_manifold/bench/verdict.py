"""Whether a point is a minimum: on the manifold, stationary, and with no way down."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymanopt
from pymanopt import manifolds
from scipy.linalg import eigh_tridiagonal

from reml_manifold.bench.seeding import random_direction
from reml_manifold.optimizers.derivatives import Operator, flattened
from reml_manifold.optimizers.tangent import TangentChart
from reml_manifold.riemannian.problem import RemlProblem

_ON_MANIFOLD = 1e-6
# The start may hold little of the lowest eigenvector, which takes some products to grow.
_LEAST_PRODUCTS, _MOST_PRODUCTS = 30, 300
# Lanczos's method has found the lowest eigenvalue once its residual is this share of it.
_SETTLED = 1e-3


def _close(first: Any, second: Any) -> bool:
    return bool(np.abs(first - second).max() <= _ON_MANIFOLD * max(np.abs(second).max(), 1))


def _is_positive_definite(matrices: Any) -> bool:
    return _close(matrices, matrices.conj().mT) and np.linalg.eigvalsh(matrices).min() > 0


# What a retraction takes for granted, and so does not mend.
_CONSTRAINTS: dict[type, Callable[[Any], Any]] = {
    manifolds.Symmetric: lambda x: _close(x, x.mT),
    manifolds.SkewSymmetric: lambda x: _close(x, -x.mT),
    manifolds.SymmetricPositiveDefinite: _is_positive_definite,
    manifolds.HermitianPositiveDefinite: _is_positive_definite,
    manifolds.SpecialOrthogonalGroup: lambda x: np.min(np.linalg.det(x)) > 0,
    manifolds.Positive: lambda x: x.min() > 0,
    manifolds.PoincareBall: lambda x: np.max(np.linalg.norm(x, axis=-1)) < 1,
}


class Standing(NamedTuple):
    """What is measured at a point. What cannot be is NaN."""

    feasible: bool = False
    cost: float = np.nan
    gradient_norm: float = np.nan


def has_shape_of(point: Any, model: Any) -> bool:
    """Whether ``point`` is made of finite arrays, laid out as those of ``model`` are."""
    if isinstance(model, list | tuple):
        alike = isinstance(point, list | tuple) and len(point) == len(model)
        return alike and all(map(has_shape_of, point, model))
    is_numeric = isinstance(point, np.ndarray | np.number) and point.dtype.kind in "iufc"
    return is_numeric and point.shape == np.shape(model) and bool(np.isfinite(point).all())


def is_feasible(manifold: Any, point: Any) -> bool:
    """Whether a point of the right shape lies on the manifold: a step of zero leaves it there."""
    if isinstance(manifold, manifolds.Product):
        return all(map(is_feasible, manifold.manifolds, point))
    if not all(holds(point) for kind, holds in _CONSTRAINTS.items() if isinstance(manifold, kind)):
        return False
    if isinstance(manifold, manifolds.FixedRankEmbedded):  # Its retraction reorders the factors.
        return all(_close(u.T @ u, np.eye(u.shape[1])) for u in (point[0], point[2].T))
    return _close(
        flattened(manifold.retraction(point, manifold.zero_vector(point))), flattened(point)
    )


def standing(problem: pymanopt.Problem, point: Any, start: Any) -> Standing:
    """Measure a point that a solver reached from ``start``, rather than trust what it reports."""
    found = Standing()
    if has_shape_of(point, start):
        try:
            found = Standing(is_feasible(problem.manifold, point), float(problem.cost(point)))
            if np.isfinite(found.cost):
                norm = problem.manifold.norm(point, problem.riemannian_gradient(point))
                found = found._replace(gradient_norm=float(norm))
        except (NotImplementedError, np.linalg.LinAlgError):
            pass  # The problem has no gradient, or none at this point.
    return found


def lowest_curvature(problem: pymanopt.Problem, point: Any) -> tuple[float, float]:
    """The Hessian's lowest eigenvalue, from above, and about the size of its largest.

    In ζ = log λ a vanished component looks stationary and flat, even where growing it would
    help. So a REML problem is judged in its chart, relative to the closed form; or, if it has a
    penalty, in the roots of its eigenvalues.
    """
    if isinstance(problem, RemlProblem) and not problem.penalties:
        chart = problem.chart_of(problem.evaluation(point))
        start = np.random.default_rng(0).standard_normal(len(chart.gradient))
        return _lanczos(chart.hessian_product, chart.precondition, np.dot, start, len(start))
    tangent, start = TangentChart(problem, point), random_direction(problem.manifold, point)
    product: Operator = tangent.hessian_product
    if isinstance(problem, RemlProblem):
        product = _in_roots(tangent, problem.n_components)

    def tangent_part(vector: Any) -> Any:
        """Rounding error off the tangent space grows as an eigenvalue of zero would. Once it
        swamps the rest, any lower eigenvalue has grown still more, and the search can end."""
        part = tangent.mended(vector)
        return float(inner(part, part) > 1e-12 * inner(vector, vector)) * part

    inner = tangent.inner_product
    return _lanczos(product, tangent_part, inner, start, problem.manifold.dim)


def is_saddle(lowest: float, largest: float, gradient_norm: float) -> bool:
    """Whether the curvature is more negative than the gradient that is left, or rounding, explain.

    Near a minimum it can be as low as minus the root of the gradient norm, for a Hessian whose
    size and rate of change are about one.
    """
    return lowest < -np.sqrt(gradient_norm * min(largest, 1)) - 1e-7 * largest


def _in_roots(tangent: TangentChart, rank: int) -> Operator:
    """The Hessian, with each ζ below zero scaled as a step in the root of λ is."""
    scale = np.ones(len(tangent.point[1]))
    scale[:rank] = np.exp(-tangent.point[1][:rank].clip(-200, 0) / 2)

    def scaled(vector: Any) -> Any:
        return tangent.mended([vector[0], scale * vector[1]])

    return lambda vector: scaled(tangent.hessian_product(scaled(vector)))


def _lanczos(
    product: Operator, precondition: Operator, inner: Callable[..., float], start: Any, size: int
) -> tuple[float, float]:
    """The lowest Ritz value of the preconditioned operator, and its largest Rayleigh quotient."""
    residual, previous = start, 0.0 * start
    diagonal: list[float] = []
    beside: list[float] = []
    vector = precondition(residual)
    norm = np.sqrt(inner(residual, vector))
    for _ in range(min(3 * int(size), _MOST_PRODUCTS)):
        vector, current = vector / norm, residual / norm
        image = product(vector)
        diagonal.append(inner(vector, image))
        if not np.isfinite(diagonal[-1]):
            return np.nan, np.nan
        residual, previous = image - diagonal[-1] * current - norm * previous, current
        vector = precondition(residual)
        norm = np.sqrt(max(inner(residual, vector), 0))
        values, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))
        largest = np.abs(diagonal).max()
        settled = norm * abs(vectors[-1, 0]) <= _SETTLED * abs(values[0])
        if norm <= 1e-12 * largest or (settled and len(diagonal) >= _LEAST_PRODUCTS):
            break
        beside.append(norm)
    return float(values[0]), float(largest)
