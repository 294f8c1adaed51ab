from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from problems import datasets
from problems.measure import GRID, covariance_error, share_inside
from problems.truths import growth_curves, truth
from reml_manifold.fitting.fit import Fitter
from reml_manifold.losses import totals
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.selection import candidates, criteria
from reml_manifold.selection.neighbours import escape_local_optima


def solved(curves, *shape, start=None, **options):
    problem = rm.sparse_problem(curves, *shape, **options)
    start = start or problem.parameters(problem.initial_point())
    return Fitter().solve(problem.objective, start, 1e-9)


def test_leave_one_out_is_close_to_refitting_without_each_curve():
    curves, options = rm.simulate(60, seed=2).curves, {"smoothing": 1e-4}
    fit, exact = solved(curves, 3, 6, **options), 0
    for i in range(60):
        others = solved(curves[np.arange(60) != i], 3, 6, start=fit.parameters, **options)
        exact += fit.objective.loss.at(others.parameters).value - others.optimum.loss
    optimism = exact - fit.optimum.loss
    # It errs on the side of caution where, as here, there are few curves for each parameter.
    assert -0.05 < (criteria.leave_one_out(fit).sum() - exact) / optimism < 0.3


def test_degrees_of_freedom_run_from_all_parameters_to_the_quadratics():
    curves = rm.simulate(100).curves
    assert solved(curves, 2, 7).degrees_of_freedom == 7 + 6 + 7 + 1
    stiff = solved(curves, 2, 7, smoothing=1e4)
    assert stiff.degrees_of_freedom == pytest.approx(3 + 2 + 3 + 1, abs=0.05)


def test_the_guard_reaches_the_best_of_many_starts():
    escaped = 0
    for seed in range(6):
        curves, rng = (
            rm.simulate(120, truth("practical", seed), seed=seed).curves,
            np.random.default_rng(0),
        )
        first = solved(curves, 2, 10)
        starts = (first.parameters.with_factor(rng.normal(0, 0.3, (2, 10))) for _ in range(5))
        fits = [solved(curves, 2, 10, start=start) for start in starts]
        best, worst = (pick(fits, key=lambda fit: fit.result.cost) for pick in (min, max))
        escaped += worst.result.cost > best.result.cost + 1e-3
        assert escape_local_optima(worst, Fitter()).result.cost < best.result.cost + 1e-3
    assert escaped


@pytest.mark.parametrize("criterion", ["cv", "bic"])
@pytest.mark.parametrize(
    ("name", "n", "shape"), [("easy", 200, (3, 5)), ("practical", 400, (5, 10))]
)
def test_finds_the_true_model(name, n, shape, criterion):
    process = truth(name, 4)
    model = rm.FunctionalPCA(criterion=criterion).fit(rm.simulate(n, process, seed=4).curves)
    assert (model.n_components_, model.n_basis_) == shape
    assert list(model.selection_.query("chosen").index) == [model.selection_["score"].idxmin()]
    assert covariance_error(model.covariance(GRID, GRID), process.covariance(GRID, GRID)) < 0.25


def test_any_one_setting_can_be_fixed(sparse_sample):
    curves = sparse_sample.curves
    assert set(rm.FunctionalPCA(n_components=2).fit(curves).selection_["n_components"]) == {2}
    assert set(rm.FunctionalPCA(n_basis=9).fit(curves).selection_["n_basis"]) == {9}
    model = rm.FunctionalPCA(smoothing=(1e-5, 1e-3)).fit(curves)
    assert (model.smoothing_, model.n_components_) == ((1e-5, 1e-3), 3)
    assert rm.FunctionalPCA(noise_variance=0.2).fit(curves).noise_variance_ == pytest.approx(0.2)


@pytest.mark.parametrize(("share", "rank"), [(0.3, 1), (0.75, 2), (0.99, 3)])
def test_a_share_of_the_variance_sets_the_rank(sparse_sample, share, rank):
    assert rm.FunctionalPCA(share).fit(sparse_sample.curves).n_components_ == rank


def test_learnt_smoothing_beats_none_in_a_large_basis():
    train, test = rm.simulate(80, seed=1).curves, rm.simulate(1000, seed=2).curves
    smooth, raw = (rm.FunctionalPCA(3, 16, smoothing=s).fit(train).score(test) for s in ("auto", 0))
    assert smooth > raw + 0.03


def test_a_failed_candidate_is_recorded_and_the_search_goes_on(sparse_sample, monkeypatch):
    solve = candidates.solve_and_smooth

    def failing(fitter, objective, *arguments):
        if objective.layout.n_basis == 10:
            raise np.linalg.LinAlgError("singular")
        return solve(fitter, objective, *arguments)

    monkeypatch.setattr(candidates, "solve_and_smooth", failing)
    model = rm.FunctionalPCA().fit(sparse_sample.curves)
    assert "failed: singular" in set(model.selection_["status"])
    assert model.n_components_ == 3


def test_the_basis_grows_for_peaked_curves():
    assert (
        rm.FunctionalPCA().fit(rm.simulate(60, truth("peaked"), n_points=100).curves).n_basis_ >= 25
    )


@pytest.mark.parametrize("n_times", [2, 3, 4])
def test_the_basis_shrinks_to_few_distinct_times(n_times):
    curves = rm.simulate(200, truth("easy"), n_points=n_times, grid=True).curves
    model = rm.FunctionalPCA().fit(curves)
    assert model.converged_
    assert model.n_basis_ <= n_times
    matrix = curves.values.reshape(200, -1)
    np.testing.assert_allclose(model.mean(curves.grid), matrix.mean(axis=0), atol=0.3)


def test_curves_do_not_swing_between_visits_on_a_grid():
    rng, times = np.random.default_rng(0), np.arange(25.0)
    size = np.where(times < 4, 0.01, 1)
    matrix = size * (rng.normal(size=(700, 1)) + 0.7 * rng.normal(size=(700, 25)))
    model = rm.FunctionalPCA().fit(rm.Curves.from_wide(matrix, times))
    between = model.grid(500)
    assert np.diag(model.covariance(between, between)).max() < 1.5 * matrix.var(axis=0).max()


def test_small_growth_samples_get_a_safe_model():
    test, excess = growth_curves(400, 99), []
    for seed in range(4):
        train = growth_curves(30, seed)
        small = max(rm.FunctionalPCA(rank, 6).fit(train).score(test) for rank in (2, 3))
        excess.append(small - rm.FunctionalPCA().fit(train).score(test))
    assert np.mean(excess) < 0.05


def test_pure_noise_gets_one_small_component():
    frame = rm.simulate(200).curves.to_frame()
    model = rm.FunctionalPCA().fit(
        frame.assign(value=np.random.default_rng(0).normal(size=len(frame)))
    )
    assert model.n_components_ == 1
    assert 0 <= model.eigenvalues_[0] < 0.05
    assert model.noise_variance_ == pytest.approx(1, abs=0.1)


def test_one_long_curve_does_not_steer_the_search(sparse_sample):
    long = rm.simulate(1, n_points=20_000, seed=5).curves.to_frame().assign(id=-1)
    model = rm.FunctionalPCA().fit(pd.concat([sparse_sample.curves.to_frame(), long]))
    assert model.n_components_ == 3
    assert model.noise_variance_ == pytest.approx(0.0625, rel=0.03)
    assert len(model.selection_) < 20


def test_a_basis_far_larger_than_the_data_need_gives_the_same_smooth_fit(sparse_sample):
    large, usual = (rm.FunctionalPCA(3, size).fit(sparse_sample.curves) for size in (120, 20))
    assert covariance_error(large.covariance(GRID, GRID), usual.covariance(GRID, GRID)) < 0.01


def test_a_bug_in_a_candidate_is_no_failed_candidate(sparse_sample, monkeypatch):
    hessian = BlockLikelihood.hessian

    def misshapen(self):
        return hessian(self)[1:] @ np.ones(2) if len(self.U) == 3 else hessian(self)

    monkeypatch.setattr(BlockLikelihood, "hessian", misshapen)
    with pytest.raises(ValueError, match="matmul") as caught:
        rm.FunctionalPCA().fit(sparse_sample.curves)
    assert not isinstance(caught.value, rm.InputError)


def test_curves_too_many_to_store_get_the_same_model(sparse_sample, default_fit, monkeypatch):
    monkeypatch.setattr(totals, "_STORAGE_LIMIT", 0)
    streamed = rm.FunctionalPCA().fit(sparse_sample.curves)
    np.testing.assert_allclose(streamed.selection_["score"], default_fit.selection_["score"])


@pytest.mark.parametrize("seed", range(4))
def test_one_wild_subject_does_not_coarsen_the_model(seed):
    curves = rm.simulate(25, n_points=(6, 12), seed=seed).curves
    values = curves.values + 6 * np.isin(np.arange(len(curves.values)), [1, 2])
    assert rm.FunctionalPCA().fit(replace(curves, values=values)).n_components_ >= 3


def test_sleepstudy_gets_the_mixed_models_two_components():
    model = rm.FunctionalPCA().fit(datasets.longitudinal("sleepstudy"))
    assert model.n_components_ == 2
    assert np.sqrt(model.covariance([0], [0]).item()) == pytest.approx(
        23.8, abs=0.5
    )  # by lme4's ML


def test_a_weak_trend_is_kept_within_the_means_band():
    times, covered = np.arange(4.0), []
    for rng in map(np.random.default_rng, range(40)):
        trend = 2 * times / np.sqrt(60 * 5)  # Two standard errors.
        values = trend + rng.normal(size=(60, 1)) + rng.normal(size=(60, 4))
        model = rm.FunctionalPCA().fit(rm.Curves.from_wide(values, times))
        assert np.ptp(model.mean(times)) > 0
        covered.append(share_inside(model.mean_band([0, 3]), trend[[0, 3]]))
    assert np.mean(covered) > 0.9


def test_a_wavy_mean_leaves_the_components_simple():
    process = rm.Truth(np.array([1.0, 0.5]), rm.BSplineBasis(2), 0.25, lambda t: 2 * np.sin(14 * t))
    model = rm.FunctionalPCA().fit((sample := rm.simulate(150, process)).curves)
    assert model.n_basis_ <= 4
    assert np.std(model.mean(GRID) - sample.true_curves(GRID).mean(axis=0)) < 0.1


def test_an_early_peak_at_thinning_times_gets_its_true_rank():
    for rng in map(np.random.default_rng, range(5)):
        ids, first = np.repeat(np.arange(100), 5), np.arange(500) % 5 == 0
        times, scores = rng.exponential(3, 500) * ~first, rng.normal(size=(100, 2))[ids]
        level = 5 * times * np.exp(-times) * (2 + 0.6 * scores[:, 0]) + 0.7 * scores[:, 1]
        model = rm.FunctionalPCA().fit({"id": ids, "time": times, "value": rng.normal(level, 0.25)})
        assert (model.n_components_, model.basis_.name) == (2, "warped")


@pytest.mark.filterwarnings("ignore:No subject is followed")
def test_drug_levels_fall_after_their_peak():
    for name, after, ceiling in ("theophylline", 3, 12), ("remifentanil", 100, 3):
        model = rm.FunctionalPCA(progress=False).fit(datasets.interval_set(name))
        times = np.linspace(after, model.domain_[1], 200)
        assert np.diff(model.mean(times)).max() < 0.01
        assert model.mean(times).min() > -0.5
        assert model.centiles(times).max(axis=None) < ceiling


def test_an_assay_rises_without_an_overshoot():
    model = rm.FunctionalPCA().fit(
        datasets.long_table("datasets", "DNase", "Run", "conc", "density")
    )
    assert np.diff(model.mean(model.grid(500))).min() > 0
