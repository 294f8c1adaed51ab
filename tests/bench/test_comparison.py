import numpy as np
import pymanopt
import pytest
from numpy.testing import assert_allclose
from pymanopt.optimizers import SteepestDescent, TrustRegions
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

import reml_manifold as rm
from problems.catalogue import CATALOGUE, reference_optimum

ROWS = ["newton", "score-newton", "trust-regions", "conjugate-gradient"]
ROWS += ["trust-regions-plain", "conjugate-gradient-plain"]


class Broken(Optimizer):
    def run(self, problem, *, initial_point=None):
        initial_point[0][:] = 0
        raise ZeroDivisionError("no step")


class Boastful(Optimizer):
    def run(self, problem, *, initial_point=None):
        return OptimizerResult(initial_point, -np.inf, 1, "done", 0.0, gradient_norm=0.0)


@pytest.fixture(scope="module")
def report():
    own = {
        "broken": Broken(),
        "boastful": Boastful(),
        "stock": TrustRegions(verbosity=0),
        "short": SteepestDescent(verbosity=0, max_iterations=3),
    }
    return rm.compare(CATALOGUE["sparse-small"].problem(precondition=False), own)


def test_all_agree_from_one_start(report):
    assert list(report.table.index[:6]) == ROWS
    rows = report.table.loc[[*ROWS, "stock"]]
    assert rows["converged"].all()
    assert_allclose(rows["cost"], reference_optimum("sparse-small"), atol=1e-8)
    assert len({report.histories[name]["cost"][0] for name in rows.index}) == 1
    assert "newton" in repr(report)


def test_the_preconditioner_saves_work(report):
    for name, work in [("trust-regions", "hessian_products"), ("conjugate-gradient", "iterations")]:
        assert 4 * report.table.loc[name, work] < report.table.loc[f"{name}-plain", work]


def test_a_users_optimizer_is_judged_by_where_it_ends(report):
    table = report.table
    assert not table.loc[["broken", "boastful", "short"], "converged"].any()
    assert table.loc["broken", "reason"] == "Failed - ZeroDivisionError: no step"
    assert table.loc["boastful", "cost"] == report.histories["newton"]["cost"][0]
    assert table.loc["stock", "hessian_products"] > 0


def test_limits_reach_every_solver():
    problem = CATALOGUE["matrix-small"].problem()
    assert rm.compare(problem, max_iterations=2).table["iterations"].eq(2).all()
    assert rm.compare(problem, max_time=0).table["iterations"].eq(0).all()
    assert (
        rm.compare(problem, min_gradient_norm=0.1).table["gradient_norm"].between(1e-6, 0.1).all()
    )
    with pytest.raises(ValueError, match="built-in names"):
        rm.compare(problem, {"newton": Broken()})


def test_a_problem_without_a_closed_form():
    sphere = pymanopt.manifolds.Sphere(4)
    problem = pymanopt.Problem(
        sphere, pymanopt.function.autograd(sphere)(lambda x: -(x.sum() ** 2) / 2)
    )
    table = rm.compare(problem, initial_point=np.eye(4)[0]).table
    assert "inverse_hessian" in table.loc["score-newton", "reason"]
    assert_allclose(table["cost"].drop("score-newton"), -2)
