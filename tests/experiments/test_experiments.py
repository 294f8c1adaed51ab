import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from problems import accuracy, benchmark, datasets, intervals, peers, scale, stress, studies
from problems.truths import truth
from reml_manifold.losses.kernel import BlockLikelihood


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


def test_the_stress_experiment_lets_a_bug_through(monkeypatch):
    monkeypatch.setattr(BlockLikelihood, "gradient", lambda self: np.ones(2) + np.ones(3))
    with pytest.raises(ValueError, match="broadcast"):
        stress.outcome(rm.simulate(30).curves.to_frame(), {})


def test_known_errors_come_close_to_the_true_parameters():
    found = pd.DataFrame(studies.known_errors("easy", 200, 0.0, seed) for seed in range(6)).mean()
    assert found["ours"] < 1.1**2 * found["best"] < found["ignored"]
    assert 0.93 < found["curve"] < 0.97
    assert found["noise"] == 1


def test_bands_cover_velocities_and_weights_undo_a_biased_sample():
    velocities = pd.DataFrame(studies.derivatives("easy", 200, seed) for seed in range(6))
    assert 0.93 < velocities["subjects"].mean() < 0.97
    survey = pd.DataFrame(studies.survey("easy", 300, seed) for seed in range(6)).mean()
    assert survey["mean"] > 0.85 > 0.5 > survey["mean, unweighted"]


def test_intervals_on_raw_bilirubin_hold_at_every_level():
    found = intervals.interval_figures(
        intervals.held_out_intervals(datasets.interval_set("bilirubin"))
    )
    assert all(0.93 < found[part] < 0.97 for part in ("coverage", "low_third", "high_third"))
    assert found["below_zero"] == 0
