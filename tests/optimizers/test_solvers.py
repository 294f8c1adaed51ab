import subprocess
import sys
from types import SimpleNamespace

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from numpy.testing import assert_allclose
from pymanopt.manifolds import Euclidean, Grassmann, Product, SpecialOrthogonalGroup, Sphere
from pymanopt.optimizers.line_search import AdaptiveLineSearcher, BackTrackingLineSearcher

import reml_manifold as rm
from reml_manifold.bench.catalogue import CATALOGUE
from reml_manifold.bench.seeding import random_direction, random_start, seeded
from reml_manifold.data.simulation import random_frame
from reml_manifold.optimizers.derivatives import expand, flattened
from reml_manifold.optimizers.lbfgs import Memory, Secant
from reml_manifold.optimizers.names import SOLVERS
from reml_manifold.riemannian import chart
from reml_manifold.riemannian.closed_form import ClosedForm

every_solver = pytest.mark.parametrize("solver", SOLVERS.values(), ids=SOLVERS)
general_solvers = pytest.mark.parametrize(
    "solver", [rm.Newton, rm.LBFGS, rm.TrustRegions, rm.ConjugateGradient]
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
        assert_allclose(result.cost, rm.catalogue.load(name).optimum, atol=1e-8, rtol=0)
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
        assert_allclose(result.cost, rm.catalogue.load("matrix-small").optimum)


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
    assert 0 < result.cost - rm.catalogue.load("sparse-small").optimum < 2e-4


def test_newton_takes_autograd_derivatives():
    problem = CATALOGUE["matrix-small"].problem(derivatives="autograd")
    result = rm.Newton().run(problem)
    assert result.hessian_products > result.hessian_evaluations == 0
    assert_allclose(result.cost, rm.catalogue.load("matrix-small").optimum)


def test_score_newton_gains_from_memory():
    problem = CATALOGUE["real-bilirubin"].problem(precondition=False)
    plain, corrected = rm.ScoreNewton(memory=0).run(problem), rm.ScoreNewton().run(problem)
    assert corrected.converged
    assert corrected.iterations < plain.iterations
    assert corrected.hessian_products == corrected.hessian_evaluations == 0


def test_score_newton_builds_few_closed_forms_in_the_chart(monkeypatch):
    problem, built = CATALOGUE["sparse-spare"].problem(), []
    monkeypatch.setattr(chart, "ClosedForm", lambda *given: built.append(1) or ClosedForm(*given))
    in_chart = rm.ScoreNewton().run(problem)
    assert 3 * len(built) < in_chart.iterations
    on_manifold = rm.ScoreNewton(chart=False).run(problem)
    assert in_chart.cost_evaluations < on_manifold.cost_evaluations
    assert_allclose(in_chart.cost, on_manifold.cost)


def test_the_memory_is_the_bfgs_update():
    rng, memory, inverse = np.random.default_rng(0), Memory(), np.diag([1.0, 2, 3, 4])
    for moved in rng.standard_normal((3, 4)):
        change = moved + 0.3 * rng.standard_normal(4)
        memory.append(Secant(moved, change, moved @ change))
        across = np.eye(4) - np.outer(moved, change) / (moved @ change)
        inverse = across @ inverse @ across.T + np.outer(moved, moved) / (moved @ change)
    here = SimpleNamespace(gradient=rng.standard_normal(4), inner_product=np.dot)
    direction, _ = memory.direction(here, lambda vector: vector * [1, 2, 3, 4])
    assert_allclose(direction, -inverse @ here.gradient)


def test_lbfgs_follows_a_curved_valley():
    problem = general(Euclidean(2), lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2)
    result = rm.LBFGS(max_iterations=60).run(problem, initial_point=np.array([-1.2, 1]))
    assert_allclose(result.point, 1, atol=1e-5)


@general_solvers
@pytest.mark.parametrize("with_hessian", [True, False])
def test_riemannian_derivatives_on_a_product(solver, with_hessian):
    manifold, weights = Product([Sphere(3), Euclidean(2)]), np.array([3.0, 1, 2])
    function = pymanopt.function.numpy(manifold)

    @function
    def hessian(x, y, dx, dy):
        return 2 * (weights - weights @ x**2) * dx - 2 * x * (weights * x @ dx), 2 * dy

    problem = pymanopt.Problem(
        manifold,
        function(lambda x, y: weights @ x**2 + (y - 1) @ (y - 1)),
        riemannian_gradient=function(lambda x, y: (2 * (weights - weights @ x**2) * x, 2 * y - 2)),
        riemannian_hessian=hessian if with_hessian else None,
        preconditioner=lambda point, vector: [vector[0] / 2, vector[1] / 2],
    )
    result = solver().run(problem, initial_point=random_start(problem, 0))
    assert result.converged
    assert_allclose(np.abs(flattened(result.point)), [0, 1, 0, 1, 1], atol=1e-5)
    assert with_hessian or not result.hessian_products


def test_products_share_one_tape_and_agree_with_pymanopts():
    calls = []
    problem = general(
        Product([Sphere(3), Grassmann(3, 2)]),
        lambda x, Y: calls.append(1) or anp.sum(anp.dot(x, Y) ** 2) * anp.exp(x[0]),
    )
    point = random_start(problem, 0)
    vectors = [random_direction(problem.manifold, point, seed) for seed in range(3)]
    expected = [problem.riemannian_hessian(point, vector) for vector in vectors]
    calls.clear()
    gradient, hessian = expand(problem, point)
    assert_allclose(flattened(list(map(hessian, vectors))), flattened(expected), atol=1e-14)
    assert len(calls) == 1
    assert_allclose(flattened(gradient), flattened(problem.riemannian_gradient(point)))


def test_newton_converges_fast_on_a_product_with_a_group():
    target = np.random.default_rng(0).standard_normal((3, 3))
    manifold = Product([SpecialOrthogonalGroup(3), Euclidean(1)])
    problem = general(manifold, lambda Q, s: anp.sum((s * Q - target) ** 2))
    result = rm.Newton(min_gradient_norm=1e-10).run(problem, initial_point=random_start(problem, 0))
    assert result.converged
    assert sum(state.gradient_norm < 1e-2 for state in result.history) <= 4


@pytest.mark.parametrize(
    ("name", "options", "to_run"),
    [
        ("TrustRegions", {"kappa": 0.9, "theta": 0.01}, {"mininner": 1}),
        ("TrustRegions", {"rho_prime": 0.2}, {"mininner": 2, "maxinner": 3, "Delta0": 0.01}),
        ("TrustRegions", {"use_rand": True}, {"mininner": 1, "Delta_bar": 0.1}),
        ("ConjugateGradient", {"beta_rule": "FletcherReeves"}, {}),
        ("ConjugateGradient", {"orth_value": 0.01}, {}),
    ],
)
def test_pymanopts_options_give_pymanopts_steps(name, options, to_run, problem):
    is_cg = name == "ConjugateGradient"
    if is_cg:
        options = options | {"line_searcher": BackTrackingLineSearcher(contraction_factor=0.3)}
    ends = []
    for home, steps in ((rm, 5), (pymanopt.optimizers, 5 + is_cg)):
        with seeded(0):
            solver = getattr(home, name)(max_iterations=steps, verbosity=0, **options)
            ends.append(solver.run(problem, initial_point=random_start(problem, 0), **to_run).point)
    assert_allclose(*map(flattened, ends), atol=1e-10)


def test_miniter_lets_random_trust_regions_leave_a_saddle():
    problem = general(Sphere(2), lambda x: x[0] ** 2)
    start = np.array([1, 1e-9])
    assert rm.TrustRegions().run(problem, initial_point=start).cost == 1
    with seeded(0):
        assert rm.TrustRegions(use_rand=True).run(problem, initial_point=start).cost < 1e-10
    with pytest.raises(rm.InputError, match="beta_rule must be one of"):
        rm.ConjugateGradient("Fletcher")


def test_a_line_searcher_can_be_reused_or_fail(problem):
    solver = rm.ConjugateGradient(line_searcher=AdaptiveLineSearcher(), max_iterations=1)
    first, fresh = (solver.run(problem).cost_evaluations for _ in range(2))
    assert solver.run(problem, reuse_line_searcher=True).cost_evaluations < first == fresh
    near = rm.Newton(min_gradient_norm=1e-4, max_iterations=3).run(problem).point
    solver = rm.ConjugateGradient(line_searcher=AdaptiveLineSearcher(), min_gradient_norm=0)
    assert "no lower cost" in solver.run(problem, initial_point=near).stopping_criterion


def test_score_newton_refusals():
    with pytest.raises(ValueError, match="inverse_hessian"):
        rm.ScoreNewton().run(general(Sphere(3), lambda x: x[0]))
    with pytest.raises(ValueError, match="memory"):
        rm.ScoreNewton(memory=-1)


def test_solvers_load_no_heavy_library():
    script = (
        "import sys, reml_manifold as rm; rm.compare, rm.benchmark, rm.kl_divergence;"
        "print({'sklearn', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
