"""Theorems 1 to 4 and Lemma 1. As in the paper, the mean is zero and σ² is known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import reml_manifold as rm
from problems.theory.series import Series
from reml_manifold.arrays import Array
from reml_manifold.bases import gauss_rule
from reml_manifold.data.simulation import random_frame
from reml_manifold.riemannian.points import Point
from reml_manifold.riemannian.problem import RemlProblem

EIGENVALUES = np.array([8.0, 4.0, 2.0])
SINES = rm.Truth.sines([1.0, 0.5, 0.25])
"""Smooth, of rank three, and in no spline space."""

Case = Callable[..., tuple[RemlProblem, Point]]
"""Draws a sample from a truth inside the model, and returns its problem and the true point."""


def matrix_case(seed: Any, n: int = 2000, M: int = 20, s: float = 1) -> tuple[RemlProblem, Point]:
    """n vectors in M dimensions, with the signal strength s."""
    sample = rm.simulate_matrix(n, M, EIGENVALUES, signal=s, seed=seed)
    problem = rm.matrix_problem(sample.observations, len(EIGENVALUES), signal=s)
    return problem, [sample.eigenvectors, np.log(EIGENVALUES)]


def curve_case(
    seed: Any, n: int = 1000, M: int = 20, m: int = 400, grid: bool = True
) -> tuple[RemlProblem, Point]:
    """n curves of m points each, whose eigenfunctions are splines in a basis of size M."""
    truth = rm.Truth.splines(EIGENVALUES, M, noise_variance=1.0, seed=0)
    curves = rm.simulate(n, truth, n_points=m, grid=grid, seed=seed).curves
    problem = rm.dense_problem(curves, len(EIGENVALUES), M, fit_mean=False, noise_variance=1.0)
    return problem, [random_frame(M, len(EIGENVALUES), 0), np.log(EIGENVALUES)]


def sparse_rate(repeats: int) -> Iterator[Series]:
    """Theorem 1 with Corollary 1: 4 to 8 points a curve, and M = 4 (n / log n)^(1/9)."""
    nodes, weights = gauss_rule(np.linspace(0, 1, 201), 3)
    roots = np.sqrt(weights)[:, None]
    true = roots * SINES.eigenfunctions(nodes)

    def errors(seed: Any, n: int) -> list[Any]:
        size = round(4 * (n / np.log(n)) ** (1 / 9))
        curves = rm.simulate(n, SINES, n_points=(4, 8), seed=seed).curves
        known: dict[str, Any] = {"fit_mean": False, "noise_variance": SINES.noise_variance}
        B, zeta = _estimate(rm.sparse_problem(curves, 3, size, **known))
        functions = _aligned(roots * rm.BSplineBasis(size)(nodes) @ B, true)
        return [functions - true, np.exp(zeta) - SINES.eigenvalues]

    n = 500 * 2 ** np.arange(8)
    found = _sweep(errors, "n", n, repeats)
    for quantity, column in zip(("eigenfunctions", "eigenvalues"), found, strict=True):
        yield Series(quantity, "n / log n", n / np.log(n), column, -4 / 9)


def approximation() -> Iterator[Series]:
    """Lemma 1: the largest error of the eigenfunctions and the kernel, projected on M splines."""
    sizes, times, errors = 30 * 2 ** np.arange(5), np.linspace(0, 1, 2001), []
    true, kernel = SINES.eigenfunctions(times), SINES.covariance(times, times)
    for size in sizes.tolist():
        basis = rm.BSplineBasis(size)
        nodes, weights = basis.quadrature
        projected = basis(times) @ ((basis(nodes).T * weights) @ SINES.eigenfunctions(nodes))
        approximate = (projected * SINES.eigenvalues) @ projected.T
        errors.append([np.abs(projected - true).max(), np.abs(approximate - kernel).max()])
    for quantity, column in zip(("eigenfunctions", "kernel"), np.transpose(errors), strict=True):
        yield Series(quantity, "M", sizes, column, -4)


def dense_rates(repeats: int) -> Iterator[Series]:
    """Theorem 2, on a fixed uniform design and, for n, on a random one."""
    steps = 2 ** np.arange(5)
    sweeps = {"n": 250 * steps, "M": 12 * steps, "m": 100 * steps}
    yield from _three_errors(curve_case, sweeps, repeats)
    random = partial(curve_case, M=10, m=100, grid=False)
    yield from _three_errors(random, {"n": 250 * steps}, repeats, ", random design")


def matrix_rates(repeats: int) -> Iterator[Series]:
    """Theorem 3."""
    steps = 2 ** np.arange(5)
    sweeps = {"n": 250 * steps**2, "M": 20 * steps, "s": steps**2}
    yield from _three_errors(matrix_case, sweeps, repeats)


def one_step_rates(repeats: int) -> Iterator[Series]:
    """Theorem 4; its conjectured extension to dense curves; and sparse ones, beyond the paper."""

    def errors(case: Case, seed: Any, **size: int) -> list[Array]:
        problem, truth = case(seed, **size)
        (B, zeta), step = _estimate(problem), rm.one_step_estimator(problem, truth)
        return [_aligned(B, truth[0]) - step[0], np.exp(zeta) - np.exp(step[1])]

    n = 500 * 2 ** np.arange(9)
    for label, case, variable, sizes, stated in (
        ("matrix", matrix_case, "n", n, -1),
        ("matrix", matrix_case, "M", 20 * 2 ** np.arange(5), 1),
        ("dense", partial(curve_case, M=10, m=100), "n", n[:7], -1),
        ("sparse", partial(curve_case, M=6, m=5, grid=False), "n", n[:7], np.nan),
    ):
        found = _sweep(partial(errors, case), variable, sizes, repeats)
        for quantity, column in zip(("B", "Λ"), found, strict=True):
            yield Series(f"{quantity}, {label}", variable, sizes, column, stated)


def _three_errors(
    case: Case, sweeps: Mapping[str, np.ndarray], repeats: int, note: str = ""
) -> Iterator[Series]:
    """The errors that Theorems 2 and 3 bound. Only the first falls with m or s."""

    def errors(seed: Any, **size: int) -> list[Array]:
        problem, (true, _) = case(seed, **size)
        B, zeta = _estimate(problem)
        change = _aligned(B, true) - true
        return [change - true @ (true.T @ change), true.T @ change, np.exp(zeta) - EIGENVALUES]

    quantities = ("B outside its span", "B within its span", "Λ")
    for variable, sizes in sweeps.items():
        stated = {"n": [-0.5] * 3, "M": [0.5] * 3}.get(variable, [-0.5, 0, 0])
        found = _sweep(errors, variable, sizes, repeats)
        for quantity, column, slope in zip(quantities, found, stated, strict=True):
            yield Series(quantity, variable + note, sizes, column, slope)


def _sweep(
    errors: Callable[..., Sequence[Array]], variable: str, sizes: np.ndarray, repeats: int
) -> Array:
    """The root mean square of each error's Frobenius norm: a row for each, a column a size."""
    squares = [
        [np.vdot(error, error) for error in errors([size, seed], **{variable: size})]
        for size in sizes.tolist()
        for seed in range(repeats)
    ]
    return np.sqrt(np.reshape(squares, (len(sizes), repeats, -1)).mean(axis=1)).T


def _estimate(problem: RemlProblem) -> Point:
    result = rm.Newton(min_gradient_norm=1e-8).run(problem)
    if not result.converged:
        raise RuntimeError(f"a fit did not converge: {result.stopping_criterion}")
    return result.point


def _aligned(columns: Array, reference: Array) -> Array:
    return columns * np.sign(np.vecdot(columns.T, reference.T))
