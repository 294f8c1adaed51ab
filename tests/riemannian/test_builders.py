import subprocess
import sys

import numpy as np
import pymanopt
import pytest

import reml_manifold as rm
from reml_manifold.data.simulation import random_frame

SAMPLES = {
    "sparse": rm.simulate(25, n_points=(1, 8)).curves,
    "long": rm.simulate(12, n_points=(30, 40)).curves,
    "grid": rm.simulate(40, n_points=20, grid=True).curves,
}
Y = rm.simulate_matrix(80, 12, [6, 3, 1.5], signal=2).observations
PHI = random_frame(12, 8, seed=1).T


def rough_point(problem):
    rng = np.random.default_rng(0)
    B, x = problem.initial_point()
    return [random_frame(*B.shape, rng), rng.normal(0, 0.5, len(x))]


def assert_matches_autograd(build, *data, **options):
    ours, reference = (build(*data, derivatives=d, **options) for d in ("analytic", "autograd"))
    point, rng = rough_point(ours), np.random.default_rng(1)
    vector = ours.manifold.projection(point, [rng.normal(size=part.shape) for part in point])
    assert ours.cost(point) == pytest.approx(reference.cost(point), abs=1e-10)
    for name, arguments in [
        ("euclidean_gradient", [point]),
        ("euclidean_hessian", [point, vector]),
        ("riemannian_hessian", [point, vector]),
    ]:
        for a, b in zip(*(getattr(p, name)(*arguments) for p in (ours, reference)), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-9)


@pytest.mark.parametrize("noise_variance", [None, 0.3])
@pytest.mark.parametrize("fit_mean", [True, False])
@pytest.mark.parametrize("design", SAMPLES)
def test_curve_derivatives_equal_autograds(design, fit_mean, noise_variance):
    build = rm.sparse_problem if design == "sparse" else rm.dense_problem
    assert_matches_autograd(
        build, SAMPLES[design], 3, 6, fit_mean=fit_mean, noise_variance=noise_variance
    )


@pytest.mark.parametrize(
    ("rank", "size", "options"),
    [
        (1, 4, {}),
        (4, 4, {}),
        (6, 25, {"smoothing": 1e-9}),
        (2, 7, {"smoothing": (1e-5, 1e-4)}),
        (2, 5, {"basis": "fourier", "smoothing": 1e-6, "metric": "canonical"}),
    ],
)
def test_derivatives_with_other_shapes_and_penalties(rank, size, options):
    assert_matches_autograd(rm.sparse_problem, SAMPLES["sparse"], rank, size, **options)


@pytest.mark.parametrize("noise_variance", [None, 0.7])
@pytest.mark.parametrize("basis", [None, PHI])
def test_matrix_derivatives_equal_autograds(basis, noise_variance):
    assert_matches_autograd(
        rm.matrix_problem, Y, 3, basis=basis, signal=2.0, noise_variance=noise_variance
    )


@pytest.mark.parametrize("build", [rm.sparse_problem, rm.dense_problem])
@pytest.mark.parametrize("design", SAMPLES)
def test_cost_is_the_gaussian_likelihood(design, build, gaussian_log_likelihoods):
    curves, basis = SAMPLES[design], rm.BSplineBasis(6)
    problem = build(curves, 3, 6)
    B, x = point = rough_point(problem)
    densities = gaussian_log_likelihoods(
        curves,
        lambda t: basis(t) @ x[4:],
        lambda s, t: basis(s) @ B * np.exp(x[:3]) @ (basis(t) @ B).T,
        np.exp(x[3]),
    )
    expected = -np.mean(densities + curves.counts * np.log(2 * np.pi) / 2)
    assert problem.cost(point) == pytest.approx(expected, abs=1e-10)


def test_dense_cost_differs_from_the_papers_by_a_constant():
    curves, basis = SAMPLES["long"], rm.BSplineBasis(6)
    problem = rm.dense_problem(curves, 2, 6, fit_mean=False, noise_variance=0.2)

    def loss_7(B, zeta):
        total = 0
        for i in range(len(curves)):
            design, m = basis(curves[[i]].times), curves.counts[i]
            R, y = design.T @ design / m, design.T @ curves[[i]].values
            gamma = m * R @ B * np.exp(zeta) @ B.T @ R + 0.2 * R
            total += y @ np.linalg.solve(gamma, y) / m + np.linalg.slogdet(gamma)[1]
        return total / (2 * len(curves))

    first, second = problem.initial_point(), rough_point(problem)
    assert problem.cost(first) - loss_7(*first) == pytest.approx(
        problem.cost(second) - loss_7(*second)
    )


def test_matrix_cost_is_loss_9():
    problem = rm.matrix_problem(Y, 3, basis=PHI, signal=2.0, noise_variance=0.7)
    B, zeta = point = rough_point(problem)
    sigma = 2 * PHI.T @ B * np.exp(zeta) @ B.T @ PHI + 0.7 * np.eye(12)
    expected = np.trace(np.linalg.solve(sigma, Y.T @ Y / len(Y))) + np.linalg.slogdet(sigma)[1]
    assert problem.cost(point) == pytest.approx(expected / 2, abs=1e-10)


def test_matrix_optimum_is_pca():
    problem = rm.matrix_problem(Y, 3, signal=2.0, noise_variance=None)
    result = rm.Newton(min_gradient_norm=1e-10).run(problem)
    (B, x), (values, vectors) = result.point, np.linalg.eigh(Y.T @ Y / len(Y))
    noise = values[:-3].mean()
    assert result.iterations > 1
    np.testing.assert_allclose(np.exp(x), [*(values[:-4:-1] - noise) / 2, noise], rtol=1e-8)
    np.testing.assert_allclose(np.abs(B.T @ vectors[:, :-4:-1]), np.eye(3), atol=1e-8)


def test_inverse_hessian_is_the_papers_in_the_matrix_case():
    problem = rm.matrix_problem(Y, 3, signal=2.0, noise_variance=0.5)
    B, zeta = point = [random_frame(12, 3, seed=2), np.log([6, 3, 1.0])]
    gradient, ratio = problem.riemannian_gradient(point), 2 * np.exp(zeta) / 0.5
    A = B.T @ gradient[0]
    gaps = np.subtract.outer(ratio, ratio) + np.eye(3)
    inside = 2 * A * np.outer(1 + ratio, 1 + ratio) / gaps**2 * (1 - np.eye(3))
    step = problem.inverse_hessian(point, gradient)
    np.testing.assert_allclose(step[0], B @ inside + (gradient[0] - B @ A) * (1 + ratio) / ratio**2)
    np.testing.assert_allclose(step[1], 2 * gradient[1] * (1 + 1 / ratio) ** 2)


@pytest.mark.parametrize("zeta", [[0, 0, 0], [0, -40, -60]], ids=["tied", "vanishing"])
def test_inverse_hessian_gives_descent_where_the_closed_form_is_singular(zeta):
    problem = rm.sparse_problem(SAMPLES["sparse"], 3, 6, fit_mean=False, noise_variance=0.1)
    point = [random_frame(6, 3, seed=0), np.array(zeta, dtype=float)]
    gradient = problem.riemannian_gradient(point)
    slope = problem.manifold.inner_product(
        point, gradient, problem.inverse_hessian(point, gradient)
    )
    assert 0 < slope < 1e4


@pytest.mark.parametrize(
    "kind", [pymanopt.optimizers.TrustRegions, pymanopt.optimizers.ConjugateGradient]
)
def test_pymanopts_own_solvers_take_the_problem(kind):
    problem = rm.sparse_problem(rm.simulate().curves, 3, 7, smoothing=1e-4)
    result = kind(verbosity=0).run(problem, initial_point=problem.initial_point())
    assert result.cost == pytest.approx(rm.Newton().run(problem).cost, abs=1e-7)


def test_noiseless_curves_stop_at_the_floor():
    curves = rm.simulate(60, rm.Truth.splines([2, 1], 5, noise_variance=0), n_points=(4, 8)).curves
    result = rm.Newton(min_decrease=1e-9).run(rm.sparse_problem(curves, 2, 5))
    assert result.converged
    assert 1e-10 < np.exp(result.point[1][2]) / curves.values.var() < 1e-9


def test_cost_is_infinite_where_it_overflows():
    problem = rm.sparse_problem(SAMPLES["sparse"], 2, 5)
    B, x = problem.initial_point()
    assert problem.cost([B, x + 2000]) == np.inf


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((7, 6), {}, "exceeds the 6 basis functions"),
        ((0, 6), {}, "n_components must be"),
        ((2, 10**6), {}, "limit of 500"),
        ((50, 500), {}, "limit of 5000"),
        ((2, 6), {"noise_variance": 0}, "noise_variance must be"),
        ((2, 6), {"smoothing": -1}, "smoothing must be"),
        ((2, 6), {"basis": "wavelet"}, "basis must be"),
        ((2, 6), {"derivatives": "jax"}, "derivatives must be"),
        ((2, 6), {"domain": (0, 0.5)}, "domain="),
        ((2, 6), {"domain": (1, 0)}, "the earlier first"),
    ],
)
def test_refuses_bad_settings(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        rm.sparse_problem(SAMPLES["sparse"], *arguments, **options)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.where(np.arange(12) == 4, np.nan, Y), {}, "row 0, column 4"),
        (Y[0], {}, "a row for each observation"),
        (0 * Y, {}, "no variation"),
        (Y, {"basis": 2 * PHI}, "orthonormal rows"),
        (Y, {"signal": -1}, "signal must be"),
    ],
)
def test_refuses_a_bad_matrix(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        rm.matrix_problem(matrix, 2, **options)


def test_the_solver_layer_loads_no_heavy_library():
    code = (
        "import sys, reml_manifold as rm\n"
        "rm.compare(rm.sparse_problem(rm.simulate(30).curves, 1, 4))\n"
        "print({'sklearn', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
