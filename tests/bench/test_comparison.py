from functools import partial
from itertools import count

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from numpy.testing import assert_allclose
from pymanopt import manifolds
from pymanopt import optimizers as stock
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

import reml_manifold as rm
from reml_manifold.bench import recording
from reml_manifold.bench.roster import BUILT_IN
from reml_manifold.bench.seeding import random_start
from reml_manifold.bench.verdict import is_feasible, lowest_curvature

COUNTS = ["cost_evaluations", "gradient_evaluations", "hessian_evaluations", "hessian_products"]


class Scripted(Optimizer):
    """Returns the point that ``script(problem, start)`` does, and boasts of it."""

    def __init__(self, script=lambda problem, start: start):
        self.script = script

    def run(self, problem, *, initial_point=None):
        point = self.script(problem, initial_point)
        return OptimizerResult(point, -np.inf, 1, "done", 0.0, gradient_norm=0.0)


def row_of(script, problem, **options):
    report = rm.compare(problem, {"own": Scripted(script)}, solvers=[], **options)
    return report.table.loc["own"], report.histories["own"]


def breaks(problem, start):
    problem.cost(start)
    start[0][:] = 0
    raise ZeroDivisionError("no step")


@pytest.fixture(scope="module")
def problem():
    return rm.catalogue.load("sparse-small")


@pytest.fixture(scope="module")
def report(problem):
    own = {
        "broken": Scripted(breaks),
        "boastful": Scripted(),
        "shapeless": Scripted(lambda problem, start: start[0]),
        "stock": stock.TrustRegions(verbosity=0),
        "stock-plain": stock.TrustRegions,
        "short": partial(stock.SteepestDescent, max_iterations=3),
    }
    return rm.compare(problem, own)


@pytest.fixture
def ticking(monkeypatch):
    """A processor clock that advances by a millisecond at each reading."""
    ticks = count()
    monkeypatch.setattr(recording.time, "process_time", lambda: next(ticks) / 1000)


def test_all_agree_from_one_start(report, problem):
    rows = report.table.loc[[*BUILT_IN, "stock", "stock-plain"]]
    assert rows["converged"].all()
    assert_allclose(rows["excess_cost"], 0, atol=1e-8)
    for name, row in rows.iterrows():
        history, result = report.histories[name], report.results[name]
        assert_allclose(
            history["cost"].iloc[[0, -1]], [problem.cost(problem.initial_point()), row["cost"]]
        )
        assert history["seconds"].is_monotonic_increasing
        assert history["seconds"].iloc[-1] <= row["seconds"] == result.time
        assert problem.cost(result.point) == result.cost == result.history[-1].cost
    assert "newton" in repr(report)


def test_our_solvers_count_as_the_bench_does(report, problem):
    for name in ("newton", "newton-tangent", "score-newton", "trust-regions"):
        result = BUILT_IN[name].source().run(problem)
        assert report.table.loc[name, COUNTS].tolist() == [getattr(result, n) for n in COUNTS]
    hessians = report.table["hessian_evaluations"]
    assert hessians["newton"] > hessians["newton-tangent"] == 0


def test_plain_rows_are_pymanopts_own(report):
    bare = rm.catalogue.load("sparse-small", precondition=False)
    for name in ("trust-regions-plain", "conjugate-gradient-plain"):
        kind = getattr(stock, name.title().replace("-", "").removesuffix("Plain"))
        result = kind(verbosity=0).run(bare, initial_point=bare.initial_point())
        row = report.table.loc[name]
        assert (row["iterations"], row["cost"]) == (result.iterations, result.cost)


def test_the_preconditioner_is_as_the_problem_says(report):
    bare = rm.catalogue.load("sparse-small", precondition=False)
    table = rm.compare(bare, {"stock": stock.TrustRegions}, solvers="trust-regions").table
    products = report.table["hessian_products"]
    assert table.loc["stock", "hessian_products"] == products["stock-plain"] > 3 * products["stock"]
    assert table.loc["trust-regions", "hessian_products"] > 3 * products["trust-regions"]


def test_a_users_optimizer_is_judged_by_where_it_ends(report):
    table = report.table
    assert not table.loc[["broken", "boastful", "shapeless", "short"], "converged"].any()
    assert table.loc["broken", "reason"] == "Failed - ZeroDivisionError: no step"
    assert table.loc["broken", "cost_evaluations"] == 1
    assert "broken" not in report.results
    assert table.loc["boastful", "cost"] == report.histories["newton"]["cost"][0]
    assert not table.loc["shapeless", "feasible"]
    assert table.loc["short", "iterations"] == 3


def test_a_bug_of_ours_is_no_row(problem, monkeypatch):
    monkeypatch.setattr(rm.Newton, "_iterate", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rm.compare(problem)


def test_euclidean_oracles_are_counted_and_leaving_the_manifold_is_seen(sphere):
    def descend(problem, x):
        for _ in range(7):
            x -= 0.01 * problem.euclidean_gradient(x)
            problem.euclidean_hessian(x, x)
        return 0 * x  # The gradient is zero here.

    row, history = row_of(descend, sphere)
    assert row[COUNTS].tolist() == [0, 7, 0, 7]
    assert (row["gradient_norm"], row["converged"], row["feasible"]) == (0, False, False)
    assert "off the manifold" in row["reason"]
    assert history["feasible"].tolist() == [True] + 7 * [False]
    assert history["cost"][:7].is_monotonic_decreasing
    assert history["excess_cost"][1:].isna().all()


@pytest.mark.parametrize(
    "call",
    [
        lambda problem, x: problem.euclidean_gradient(x),
        lambda problem, x: problem.riemannian_hessian(x, x),
        lambda problem, x: problem.batch([0, 1]).cost(x),
        lambda problem, x: problem.with_penalty(lambda B, x: x[0]).cost(x),
        lambda problem, x: problem.chart(list(x)),
        lambda problem, x: problem.preconditioner(x, x),
    ],
)
def test_any_oracle_stops_a_solver_that_is_out_of_time(call, problem, ticking):
    def forever(problem, start):
        while True:
            try:  # noqa: SIM105
                call(problem, start)
            except Exception:
                pass

    row, _ = row_of(forever, problem, max_time=0.05)
    assert "out of processor time" in row["reason"]
    assert 0.05 < row["seconds"] < 0.06
    assert not row["converged"]
    assert_allclose(row["cost"], problem.cost(problem.initial_point()))


def test_a_long_history_is_thinned_and_batches_count_their_share(problem):
    def stochastic(problem, x):
        for step in range(900):
            gradient = problem.batch(slice(step % 10, None, 10)).riemannian_gradient(x)
            x = problem.manifold.retraction(x, -1e-3 * gradient)
        return x

    row, history = row_of(stochastic, problem)
    assert_allclose(row["batch_passes"], 90)
    assert row[COUNTS].sum() == 0
    assert history["iteration"][:256].tolist() == list(range(256))
    assert history["iteration"].tolist()[-2:] == [899, 900]
    assert len(history) < 600
    assert history["excess_cost"].iloc[-1] == row["excess_cost"] < history["excess_cost"][0]


def test_repeats_report_the_fastest_run(sphere, ticking):
    lengths = iter([30, 10, 20])

    def idle(problem, start):
        for _ in range(next(lengths)):
            problem.cost(start)
        return start

    assert row_of(idle, sphere, repeats=3)[0]["cost_evaluations"] == 10


def test_a_saddle_is_not_a_minimum(sphere):
    table = rm.compare(sphere, initial_point=np.array([0.6, 0.48, 0.64, 0])).table
    stuck = table.loc[["lbfgs", "trust-regions", "conjugate-gradient-plain"]]
    assert not stuck["converged"].any()
    assert stuck["reason"].str.contains("saddle").all()
    assert_allclose(stuck[["cost", "lowest_curvature"]], 3 * [[-3, -2]], atol=1e-5)


@pytest.mark.parametrize("name", ["sparse-small", "dense-grid", "matrix-basis"])
@pytest.mark.parametrize("penalised", [False, True])
def test_a_vanished_component_is_not_a_minimum(name, penalised):
    problem = rm.catalogue.load(name)
    if penalised:
        problem = problem.with_penalty(lambda B, x: 0.01 * B[0, 0] ** 2)
    B, x = rm.Newton().run(problem).point
    assert row_of(lambda *_: [B, x], problem)[0]["converged"]
    x[problem.n_components - 1] = -20
    assert lowest_curvature(problem, [B, x])[0] < -0.01


def test_a_start_with_a_vanished_component_traps_plain_conjugate_gradient(problem):
    B, x = problem.initial_point()
    x[2] = -20
    table = rm.compare(
        problem, solvers=["newton", "conjugate-gradient-plain"], initial_point=[B, x]
    ).table
    assert table["gradient_norm"].max() < 1e-6
    assert table["converged"].tolist() == (table["excess_cost"] < 1).tolist() == [True, False]
    assert "saddle" in table["reason"].iloc[1]


def test_a_component_that_should_vanish_is_a_minimum():
    noise = rm.simulate_matrix(300, 4, [5.0], noise_variance=0.5).observations
    problem = rm.matrix_problem(noise, 3)
    for each in (problem, problem.with_penalty(lambda B, x: 0.1 * (np.e**x).sum())):
        report = rm.compare(each, solvers=["newton", "trust-regions"])
        assert report.table["converged"].all()
        assert np.sort(report.results["newton"].point[1])[1] < -10


def test_solvers_that_need_a_population(sphere):
    own = {"simplex": stock.NelderMead(150, verbosity=0), "swarm": stock.ParticleSwarm(verbosity=0)}
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    report = rm.compare(sphere, own, solvers=[])
    assert_allclose(report.table["cost"], -4, atol=1e-3)
    assert report.table["gradient_evaluations"].eq(0).all()
    assert report.histories["swarm"]["cost"].is_monotonic_decreasing
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_problem_without_derivatives_or_a_closed_form(sphere):
    table = rm.compare(sphere).table
    assert "inverse_hessian" in table.loc["score-newton", "reason"]
    assert_allclose(table["cost"][~table.index.str.startswith("score")], -4)
    bare = pymanopt.Problem(
        sphere.manifold, pymanopt.function.numpy(sphere.manifold)(lambda x: x[0])
    )
    table = rm.compare(bare, {"swarm": stock.ParticleSwarm(verbosity=0)}, solvers="newton").table
    assert "NotImplementedError" in table.loc["newton", "reason"]
    assert_allclose(table.loc["swarm", "cost"], -1, atol=1e-4)


def test_limits_reach_every_solver():
    problem = rm.catalogue.load("matrix-small")
    assert rm.compare(problem, max_iterations=2).table["iterations"].eq(2).all()
    assert rm.compare(problem, max_time=0).table["iterations"].eq(0).all()
    norms = rm.compare(problem, min_gradient_norm=0.1).table["gradient_norm"]
    assert norms.between(1e-6, 0.1).all()


@pytest.mark.parametrize(
    "options",
    [
        {"optimizers": {"newton": Scripted()}},
        {"optimizers": [Scripted()]},
        {"optimizers": {"own": 3}},
        {"solvers": ["bfgs"]},
        {"solvers": []},
        {"repeats": 0},
        {"max_time": np.nan},
        {"min_gradient_norm": "small"},
        {"initial_point": np.ones(4)},
        {"initial_point": np.eye(3)[0]},
    ],
)
def test_refusals_name_the_option(options, sphere):
    with pytest.raises(rm.InputError) as caught:
        rm.compare(sphere, **options)
    assert caught.value.option in options


@pytest.mark.parametrize(
    ("manifold", "spoil"),
    [
        (manifolds.Grassmann(5, 2), lambda x: 1.001 * x),
        (manifolds.Oblique(3, 4), lambda x: x.T.reshape(3, 4)),
        (manifolds.ComplexCircle(3), np.real),
        (manifolds.SpecialOrthogonalGroup(3), np.negative),
        (manifolds.SymmetricPositiveDefinite(3), np.negative),
        (manifolds.Symmetric(3), np.triu),
        (manifolds.Positive(2, 2), np.negative),
        (manifolds.PoincareBall(3), lambda x: x + 2),
        (manifolds.FixedRankEmbedded(5, 4, 2), lambda x: [2 * x[0], x[1], x[2]]),
        (rm.CanonicalStiefel(5, 2, k=2), lambda x: x + 1e-4),
    ],
)
def test_feasibility(manifold, spoil):
    point = random_start(pymanopt.Problem(manifold, None), 0)
    assert is_feasible(manifold, point)
    assert not is_feasible(manifold, spoil(point))


@pytest.mark.parametrize(
    ("manifold", "cost", "least"),
    [
        (manifolds.PoincareBall(3), lambda x: anp.sum((x - 0.2) ** 2), 0),
        (manifolds.Positive(2, 2), lambda x: anp.sum(x - anp.log(x)), 4),
        (manifolds.Elliptope(3, 2), lambda Y: anp.sum(anp.dot(Y, Y.T) ** 2), 4.5),
    ],
)
def test_minima_pass_on_manifolds_that_bend_pymanopts_rules(manifold, cost, least):
    problem = pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(cost))
    table = rm.compare(problem, solvers=["newton", "lbfgs"]).table
    assert table["converged"].all()
    assert_allclose(table["cost"], least, atol=1e-9)
