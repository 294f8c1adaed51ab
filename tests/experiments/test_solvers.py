import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import reml_manifold as rm
from problems import general, solvers, variants
from reml_manifold.bench.report import Benchmark
from reml_manifold.bench.seeding import random_start


def test_a_run_with_a_users_optimizer(tmp_path, capsys):
    arguments = "--problems matrix-small --starts 1 --repeats 1 --budget 60 --metrics canonical"
    own = "--solvers trust-regions --optimizer pymanopt.optimizers:TrustRegions"
    solvers.main([*arguments.split(), *own.split(), "--out", str(tmp_path)])
    table = pd.read_csv(tmp_path / "solvers.csv")
    assert table["converged"].tolist() == 4 * [True]
    assert set(table["metric"]) == {"canonical"}
    assert "TrustRegions" in capsys.readouterr().out
    assert (tmp_path / "profiles.png").stat().st_size > 10_000


def test_gains_are_over_the_runs_that_both_finished():
    table = pd.DataFrame(
        {
            "problem": list("aabbcc"),
            "solver": 3 * ["newton", "trust-regions"],
            "converged": 5 * [True] + [False],
            "seconds": [1, 2, 1, 8, 1, 100],
            "start": 0,
        }
    )
    assert_allclose(solvers.gains(Benchmark(table, {}))["default"], [4, 1])


def test_stored_optima_can_be_recomputed(tmp_path):
    solvers.main(["--recompute", "--problems", "matrix-small", "--out", str(tmp_path)])
    stored = json.loads((tmp_path / "optima.json").read_text())
    assert "matrix-small" not in stored
    assert_allclose(solvers.recompute(["sparse-small"], 2)["sparse-small"], stored["sparse-small"])


@pytest.mark.parametrize("arguments", ["--problems nothing", "--problems (", "--optimizer math:no"])
def test_bad_arguments(arguments, capsys):
    with pytest.raises(SystemExit):
        solvers.main(arguments.split())
    assert repr(arguments.split()[1]) in capsys.readouterr().err


@pytest.mark.parametrize("name", ["complex subspace", "low rank", "rotations", "correlation"])
def test_newton_and_lbfgs_agree_on_general_problems(name):
    problem = general.problems(1)[name]
    start = random_start(problem, 0)
    newton, lbfgs = (kind().run(problem, initial_point=start) for kind in (rm.Newton, rm.LBFGS))
    assert newton.converged
    assert lbfgs.converged
    assert_allclose(newton.cost, lbfgs.cost)
    assert newton.iterations < lbfgs.iterations


def test_the_variants_experiment(monkeypatch, capsys):
    monkeypatch.setattr(variants, "timed", lambda work, repeats: (1.0, work()))
    variants.main(["--curves", "100"])
    assert "1.00 to 1.00" in capsys.readouterr().out  # The closed form is exact for a matrix.
