"""What should hold to rounding error: Corollary 3, and the geometry in both metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import reml_manifold as rm
from problems.theory.rates import EIGENVALUES
from problems.theory.series import Series
from reml_manifold.arrays import Array
from reml_manifold.bench.catalogue import CATALOGUE
from reml_manifold.bench.seeding import random_start
from reml_manifold.data.simulation import MatrixSample, random_frame

_METRICS = ("euclidean", "canonical")


def expansion(sample: MatrixSample) -> Array:
    """[R₁Sb₁ : … : RᵣSbᵣ] at the truth, with each resolvent formed as Corollary 3 writes it."""
    Y, B, values = sample.observations, sample.eigenvectors, sample.eigenvalues
    S, outside, columns = Y.T @ Y / len(Y), np.eye(len(B)) - B @ B.T, []
    for j, value in enumerate(values):
        others = np.delete(B, j, axis=1)
        resolvent = (others / (np.delete(values, j) - value)) @ others.T - outside / value
        columns.append(resolvent @ S @ B[:, j])
    return np.column_stack(columns)


def resolvent_expansion(repeats: int) -> Iterator[Series]:
    """The largest entry by which the solvers' closed-form step differs from Corollary 3."""

    def error(size: int, seed: int, metric: str) -> float:
        sample = rm.simulate_matrix(1000, size, EIGENVALUES, seed=seed)
        problem = rm.matrix_problem(sample.observations, len(EIGENVALUES), metric=metric)
        truth = [sample.eigenvectors, np.log(EIGENVALUES)]
        step = problem.inverse_hessian(truth, problem.riemannian_gradient(truth))
        return np.abs(step[0] - expansion(sample)).max()

    sizes = np.array([5, 10, 20, 50, 100, 200])
    for metric in _METRICS:
        errors = [max(error(size, seed, metric) for seed in range(repeats)) for size in sizes]
        yield Series(f"{metric} metric", "M", sizes, np.array(errors), limit=1e-12)


def taylor_remainders(problem: Any, point: Any, direction: Any, steps: Array) -> Array:
    """What the models of first and of second order miss along a geodesic, a row each."""
    manifold = problem.manifold
    direction = direction / manifold.norm(point, direction)
    slope = manifold.inner_product(point, problem.riemannian_gradient(point), direction)
    bend = manifold.inner_product(point, problem.riemannian_hessian(point, direction), direction)
    costs = np.array([problem.cost(manifold.exp(point, step * direction)) for step in steps])
    first = costs - problem.cost(point) - steps * slope
    return np.abs([first, first - steps**2 * bend / 2])


def geometry(repeats: int) -> Iterator[Series]:
    """``log`` against ``exp``, and Taylor tests at random points of all three losses."""
    rng, lengths = np.random.default_rng(0), np.array([0.01, 0.1, 0.5, 1, 2, 2.5])

    def error(n: int, p: int, length: float) -> float:
        manifold, point = rm.CanonicalStiefel(n, p), random_frame(n, p, rng)
        vector = manifold.projection(point, rng.standard_normal((n, p)))
        vector *= length / manifold.norm(point, vector)
        return np.abs(manifold.log(point, manifold.exp(point, vector)) - vector).max()

    for n, p in ((5, 4), (10, 3), (200, 20)):
        errors = [max(error(n, p, length) for _ in range(repeats)) for length in lengths]
        yield Series(f"log ∘ exp, St({n}, {p})", "distance", lengths, np.array(errors), limit=1e-9)

    steps = np.geomspace(3e-2, 1e-3, 6)
    for metric in _METRICS:
        remainders = []
        for name in ("sparse-small", "dense-grid", "matrix-small"):
            problem = CATALOGUE[name].problem(metric=metric)
            for seed in range(repeats):
                point = random_start(problem, seed)
                direction = problem.manifold.projection(
                    point, random_start(problem, repeats + seed)
                )
                found = taylor_remainders(problem, point, direction, steps)
                remainders.append(found / abs(problem.cost(point)))
        first, second = np.mean(remainders, axis=0)
        yield Series(f"gradient, {metric}", "1 / step", 1 / steps, first, -2)
        yield Series(f"Hessian, {metric}", "1 / step", 1 / steps, second, -3)
