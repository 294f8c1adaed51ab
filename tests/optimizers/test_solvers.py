import subprocess
import sys

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from numpy.testing import assert_allclose
from pymanopt.manifolds import Euclidean, Grassmann, Sphere

import reml_manifold as rm
from problems.catalogue import CATALOGUE, random_start, reference_optimum
from reml_manifold.data.simulation import random_frame
from reml_manifold.optimizers.names import SOLVERS

every_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)
general_solvers = pytest.mark.parametrize(
    "solver", [rm.Newton, rm.TrustRegions, rm.ConjugateGradient]
)


@pytest.fixture(scope="module")
def problem():
    return CATALOGUE["sparse-small"].problem()


def general(manifold, cost):
    return pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(cost))


@every_solver
@pytest.mark.parametrize("metric", ["euclidean", "canonical"])
@pytest.mark.parametrize("name", ["sparse-small", "dense-grid", "matrix-small", "matrix-basis"])
def test_reaches_the_optimum(solver, name, metric):
    problem = CATALOGUE[name].problem(metric=metric)
    for start in (None, random_start(problem, 0)):
        result = solver().run(problem, initial_point=start)
        assert result.converged
        assert_allclose(result.cost, reference_optimum(name), atol=1e-8, rtol=0)
        problem.check_point(result.point)


@every_solver
@pytest.mark.parametrize("steps", [0, 1, 3])
def test_takes_the_steps_allowed_and_keeps_their_history(solver, problem, steps):
    seen, start = [], random_start(problem, 0)
    optimizer = solver(max_iterations=steps, callback=lambda *state: seen.append(state))
    result = optimizer.run(problem, initial_point=start)
    assert (result.iterations, result.converged) == (steps, False)
    assert [state for _, state in seen] == result.history
    assert [state.iteration for state in result.history] == list(range(steps + 1))
    for point, state in seen:
        assert_allclose(state.cost, problem.cost(point))
        gradient = problem.riemannian_gradient(point)
        assert_allclose(state.gradient_norm, problem.manifold.norm(point, gradient))
    assert (result.cost < problem.cost(start)) == (steps > 0)
    assert_allclose(start[0], random_start(problem, 0)[0])


@every_solver
def test_a_stationary_start_returns_at_once(solver, problem):
    start = rm.Newton(min_gradient_norm=1e-10).run(problem).point
    result = solver().run(problem, initial_point=start)
    assert (result.converged, result.iterations, result.cost_evaluations) == (True, 0, 1)


@every_solver
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"max_time": 0}, "max time"),
        ({"max_cost_evaluations": 3}, "max cost evals"),
        ({"min_step_size": 1e-2}, "min step_size"),
        ({"callback": lambda _, state: state.iteration == 2}, "callback"),
        ({"min_gradient_norm": 1e-30}, "Terminated"),
    ],
)
def test_limits(solver, problem, options, reason):
    result = solver(**{"min_gradient_norm": 1e-12} | options).run(problem)
    assert not result.converged
    assert reason in result.stopping_criterion
    assert result.iterations < 1000


@every_solver
def test_tolerance_printing_and_log(solver, problem, capsys):
    tight = solver(min_gradient_norm=1e-10).run(problem)
    assert tight.gradient_norm < 1e-10
    assert not capsys.readouterr().out
    loose = solver(min_gradient_norm=1e-2, verbosity=2, log_verbosity=1).run(problem)
    assert loose.iterations < tight.iterations
    assert len(capsys.readouterr().out.splitlines()) == loose.iterations + 2
    assert loose.log["iterations"]["cost"] == [state.cost for state in loose.history]


@general_solvers
def test_counts_are_true(solver):
    manifold, weights, calls = Euclidean(4), np.arange(1.0, 5), []

    @pymanopt.function.numpy(manifold)
    def cost(x):
        calls.append("cost")
        return np.cosh(weights * x).sum()

    @pymanopt.function.numpy(manifold)
    def gradient(x):
        calls.append("gradient")
        return weights * np.sinh(weights * x)

    @pymanopt.function.numpy(manifold)
    def hessian(x, vector):
        calls.append("hessian")
        return weights**2 * np.cosh(weights * x) * vector

    problem = pymanopt.Problem(
        manifold, cost, riemannian_gradient=gradient, riemannian_hessian=hessian
    )
    result = solver().run(problem, initial_point=np.ones(4))
    assert result.converged
    counts = [result.cost_evaluations, result.gradient_evaluations, result.hessian_products]
    assert counts == [calls.count(name) for name in ("cost", "gradient", "hessian")]


@general_solvers
@pytest.mark.parametrize(
    ("manifold", "start"),
    [(Sphere(8), random_frame(8, 1, 0)[:, 0]), (Grassmann(8, 3), random_frame(8, 3, 0))],
)
def test_eigenvalue_problems(solver, manifold, start):
    matrix = np.diag(np.arange(1.0, 9))
    problem = general(manifold, lambda x: anp.sum(x * (matrix @ x)))
    result = solver().run(problem, initial_point=start)
    assert result.converged
    assert_allclose(result.cost, 1 if start.ndim == 1 else 6)


@general_solvers
def test_steps_into_an_undefined_region_are_refused(solver):
    problem = general(Euclidean(2), lambda x: anp.sum(20 * x - anp.log(x)))
    with np.errstate(invalid="ignore", divide="ignore"):
        assert_allclose(solver().run(problem, initial_point=np.array([3, 0.4])).point, 0.05, 1e-6)
        with pytest.raises(ValueError, match="start where it is finite"):
            solver().run(problem, initial_point=-np.ones(2))


@every_solver
def test_a_start_off_the_manifold_is_refused(solver, problem):
    B, x = problem.initial_point()
    with pytest.raises(ValueError, match="orthonormal"):
        solver().run(problem, initial_point=[2 * B, x])


@pytest.mark.parametrize("options", [{}, {"min_decrease": 1e-9, "min_gradient_norm": 0}])
def test_newton_leaves_saddles(options):
    instance = CATALOGUE["matrix-small"]
    problem, values = instance.problem(), instance.data
    variances, vectors = np.linalg.eigh(values.T @ values / len(values))
    # The gradient has no part along the third eigenvector, which both starts leave out.
    for last in (np.log(variances[-4] - 1), -40):
        start = [vectors[:, [-1, -2, -4]], np.array([1.0, 0.5, last])]
        result = rm.Newton(**options).run(problem, initial_point=start)
        assert_allclose(result.cost, reference_optimum("matrix-small"))


def test_newton_converges_quadratically_and_scoring_saves_hessians(problem):
    start = random_start(problem, 0)
    runs = [
        rm.Newton(scoring=scoring, min_gradient_norm=1e-9).run(problem, initial_point=start)
        for scoring in (True, False)
    ]
    assert 2 * runs[0].hessian_evaluations < runs[1].hessian_evaluations == runs[1].iterations
    for result in runs:
        assert sum(state.gradient_norm < 1e-2 for state in result.history) <= 4


def test_min_decrease_bounds_what_is_left(problem):
    result = rm.Newton(min_decrease=1e-4, min_gradient_norm=0).run(problem)
    assert result.converged
    assert 0 < result.cost - reference_optimum("sparse-small") < 2e-4


def test_newton_takes_autograd_derivatives():
    problem = CATALOGUE["matrix-small"].problem(derivatives="autograd")
    result = rm.Newton().run(problem)
    assert result.hessian_products > result.hessian_evaluations == 0
    assert_allclose(result.cost, reference_optimum("matrix-small"))


def test_score_newton_gains_from_memory():
    problem = CATALOGUE["real-bilirubin"].problem(precondition=False)
    plain, corrected = rm.ScoreNewton(memory=0).run(problem), rm.ScoreNewton().run(problem)
    assert corrected.converged
    assert corrected.iterations < plain.iterations
    assert corrected.hessian_products == corrected.hessian_evaluations == 0


def test_score_newton_refusals():
    with pytest.raises(ValueError, match="inverse_hessian"):
        rm.ScoreNewton().run(general(Sphere(3), lambda x: x[0]))
    with pytest.raises(ValueError, match="memory"):
        rm.ScoreNewton(memory=-1)


def test_solvers_load_no_heavy_library():
    script = (
        "import sys, reml_manifold as rm; rm.compare, rm.matrix_problem, rm.kl_divergence;"
        "print({'sklearn', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
