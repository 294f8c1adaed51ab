import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import reml_manifold as rm
from problems import solvers
from problems.catalogue import CATALOGUE, reference_optimum


@pytest.mark.parametrize("name", CATALOGUE)
def test_newton_solves_the_catalogue(name):
    result = rm.Newton().run(CATALOGUE[name].problem())
    assert result.converged
    assert_allclose(result.cost, reference_optimum(name), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["matrix-small", "real-spectra"])
def test_curvature_tells_a_saddle_from_a_minimum(name):
    instance = CATALOGUE[name]
    problem = instance.problem()
    B, x = rm.Newton().run(problem).point
    assert solvers.lowest_curvature(problem, [B, x]) > 0
    x[instance.n_components - 1] = -40
    assert solvers.lowest_curvature(problem, [B, x]) < -0.1


def test_a_run_with_a_users_optimizers(tmp_path, capsys):
    arguments = "--problems matrix-small --starts 1 --budget 60 --metrics canonical"
    own = "--optimizer pymanopt.optimizers:TrustRegions --optimizer builtins:int"
    solvers.main([*arguments.split(), *own.split(), "--out", str(tmp_path)])
    table = pd.read_csv(tmp_path / "solvers.csv", index_col="solver")
    assert len(table) == 2 * 10
    assert table.drop(["int", "int-plain"])[["converged", "best", "minimum"]].all(axis=None)
    assert not table.loc["int", "converged"].any()
    products = table["hessian_products"].groupby("solver").sum()
    assert products["TrustRegions"] < products["TrustRegions-plain"]
    assert "int, in 2 runs: Failed - TypeError" in capsys.readouterr().out
    assert (tmp_path / "profiles.png").stat().st_size > 10_000


def test_a_run_out_of_time_has_not_converged():
    problem = CATALOGUE["matrix-small"].problem()
    row, _ = solvers.measure(rm.Newton, problem, problem.initial_point(), True, budget=-1)
    assert not row["converged"]
    assert "processor time" in row["reason"]


def test_gain_counts_a_failure_as_the_budget():
    table = pd.DataFrame(
        {
            "problem": ["a", "a", "b", "b"],
            "solver": 2 * ["newton", "trust-regions-plain"],
            "converged": [True, True, True, False],
            "seconds": [0.1, 0.3, 0.5, 0.01],
        }
    ).assign(metric="euclidean", start="default")
    assert_allclose(solvers.speedups(table, budget=2)["gain"], [3, 4])
    shares = [line.get_ydata()[[0, -1]] for line in solvers.profiles(table).axes[0].lines]
    assert np.array_equal(shares, [[1, 1], [0, 0.5]])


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
