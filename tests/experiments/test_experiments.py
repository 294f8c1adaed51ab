import pytest

import reml_manifold as rm
from problems import accuracy, benchmark, peers, scale, stress
from problems.truths import truth


def test_stock_pymanopt_minimises_the_same_cost():
    frame = rm.simulate(80, truth("easy")).curves.to_frame()
    stock = peers.stock_pymanopt(frame, 3, 5, 0.0625)
    problem = rm.sparse_problem(frame, 3, 5, domain=(0, 1), fit_mean=False, noise_variance=0.0625)
    assert stock.gradient_norm < 1e-6
    assert problem.cost(stock.point) == pytest.approx(stock.cost, abs=1e-10)


def test_every_solver_converges_in_the_benchmark():
    row = benchmark.against_stock("easy", 60, seed=0)
    assert row["no higher"]
    assert all(value > 0 for name, value in row.items() if name.endswith("ms"))


def test_the_default_is_near_the_best_fixed_model():
    split = (
        rm.simulate(100, truth("infinite")).curves,
        rm.simulate(300, truth("infinite"), seed=1).curves,
    )
    assert accuracy.against_fixed("infinite", [split])["over best"] < 0.05


def test_the_scale_experiment_fits_its_own_file(tmp_path):
    scale.write_sample(300, path := tmp_path / "curves.csv")
    row = scale.fit_file(path, scale.FIXED)
    assert (row["curves"], row["M"], row["r"]) == (300, 16, 3)


@pytest.mark.parametrize("seed", range(20, 50))
def test_random_designs_converge_or_are_refused(seed):
    frame, options, _ = stress.random_case(seed)
    assert stress.outcome(frame, options).startswith(("converged", "refused"))
