"""Yes-or-no outcomes, against scikit-learn's logistic regression and against known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score

import reml_manifold as rm
from reml_manifold.plots.regression import plot_fitted


@pytest.fixture(scope="module")
def events(dense):
    return np.random.default_rng(1).logistic(size=120) < 2 * (dense.signal - 5.3)


@pytest.fixture(scope="module")
def fit(dense, events):
    return rm.FunctionalRegression().fit(dense.curves, events)


@pytest.mark.parametrize("weights", [None, np.linspace(1000, 3000, 120)])
def test_without_shrinkage_it_is_maximum_likelihood(dense, events, weights):
    design, curves = dense.coefficients[:, :3], replace(dense.curves, weights=weights)
    ours = rm.FunctionalRegression(dimension=3, shrinkage=0).fit(curves, events)
    theirs = LogisticRegression(C=np.inf, tol=1e-10).fit(design, events, weights)
    assert_allclose(ours.predict(curves), theirs.predict_proba(design)[:, 1], atol=1e-6)
    assert_allclose(ours.slope([0.3]), dense.cosines([0.3])[:, :3] @ theirs.coef_[0], rtol=1e-5)
    assert ours.intercept_ == pytest.approx(theirs.intercept_[0], rel=1e-5)
    assert ours.score(curves, events) == pytest.approx(ours.r_squared_)


def test_in_a_large_sample_intervals_are_walds(make_dense):
    data = make_dense(4000)
    events = np.random.default_rng(0).logistic(size=4000) < data.signal - 5
    curves = rm.Curves.from_wide(data.coefficients[:, :3] @ data.cosines(data.grid)[:, :3].T)
    ours = rm.FunctionalRegression(risk=[1, 1, 1], dimension=3, shrinkage=0).fit(curves, events)
    band, design = (
        logit(ours.predict_interval(curves)),
        np.c_[np.ones(4000), data.coefficients[:, :3]],
    )
    variances = (expit(band["fit"]) * expit(-band["fit"])).to_numpy()
    errors = np.sqrt(np.vecdot(design @ np.linalg.inv((design.T * variances) @ design), design))
    assert_allclose(band["upper"] - band["fit"], 1.96 * errors, rtol=0.1)


@pytest.mark.parametrize(
    ("spell", "classes", "family"),
    [
        (lambda y: y.astype(int), (0, 1), "auto"),
        (lambda y: pd.Series(y, dtype=object), (0, 1), "auto"),
        (lambda y: np.where(y, "1", "0"), (0, 1), "auto"),
        (lambda y: np.where(y, "Yes", "no"), ("no", "Yes"), "auto"),
        (lambda y: pd.Categorical.from_codes(1 * y, ["well", "ill"]), ("well", "ill"), "auto"),
        (lambda y: y + 1, (1, 2), "binomial"),
    ],
)
def test_every_spelling_gives_one_fit_and_is_saved(
    dense, events, fit, spell, classes, family, tmp_path
):
    rm.FunctionalRegression(family=family).fit(dense.curves, spell(events)).save(tmp_path / "m")
    loaded = rm.load(tmp_path / "m")
    assert (loaded.classes_, loaded.family_, loaded.family) == (classes, "binomial", family)
    assert_allclose(loaded.predict_interval(dense.curves), fit.predict_interval(dense.curves))
    assert_allclose(loaded.slope_band(dense.grid), fit.slope_band(dense.grid))
    assert loaded.score(dense.curves, spell(events)) == pytest.approx(fit.r_squared_)


def test_other_numbers_and_the_gaussian_family_are_linear(dense, events):
    shifted = rm.FunctionalRegression().fit(dense.curves, events + 1)
    forced = rm.FunctionalRegression(family="gaussian").fit(dense.curves, events)
    assert (shifted.family_, shifted.classes_) == ("gaussian", None)
    assert_allclose(forced.predict(dense.curves) + 1, shifted.predict(dense.curves))


def test_missing_outcomes_are_left_out(dense, events):
    expected = rm.FunctionalRegression().fit(dense.curves[1:], events[1:]).predict(dense.curves)
    for y in ([None, *events[1:]], ["n/a", *np.where(events, "y", "n")[1:]]):
        assert_allclose(
            rm.FunctionalRegression().fit(dense.curves, y).predict(dense.curves), expected
        )


def test_refusals(dense, events, fit):
    for options, y, message in [
        ({"family": "poisson"}, events, "family must be"),
        ({"family": "binomial"}, dense.y, "two kinds, got 120"),
        ({"rule": "paper"}, events, "family='gaussian'"),
        ({}, np.ones(120, bool), "all 120 curves in use have the outcome 1"),
        ({"shrinkage": 0, "dimension": 3}, dense.signal > 5, "separate the two outcomes"),
    ]:
        with pytest.raises(rm.InputError, match=message):
            rm.FunctionalRegression(**options).fit(dense.curves, y)
    with pytest.raises(rm.InputError, match="row 0: 2 is neither 0 nor 1"):
        fit.score(dense.curves, [2, *(1 * events[1:])])


@pytest.mark.parametrize("seed", range(4))
def test_separated_classes_get_a_finite_slope_that_separates_them(make_dense, seed):
    seen, new = make_dense(200, seed=seed), make_dense(500, seed=9)
    clear = np.abs(seen.signal - 5) > 0.2 * seed
    fit = rm.FunctionalRegression().fit(seen.curves[clear], seen.signal[clear] > 5)
    assert np.mean((fit.predict(new.curves) > 0.5) == (new.signal > 5)) > 0.93
    assert np.abs(fit.slope_band(seen.grid)).max(axis=None) < 1000


def test_sparse_curves_give_the_whole_curves_slope_and_calibrated_probabilities():
    rng, truth = np.random.default_rng(0), rm.Truth.sines([1.0, 0.5], noise_variance=0.5)
    sample, weights = rm.simulate(8000, truth, n_points=(1, 4), seed=rng), np.array([2.0, -1.5])
    chances = expit(sample.scores @ weights)
    model = rm.FunctionalRegression(fpca=rm.FunctionalPCA(2, 6), domain=(0, 1))
    fit = model.fit(sample.curves, rng.random(8000) < chances)
    assert_allclose(fit.slope([0.75]), truth.eigenfunctions([0.75]) @ weights, rtol=0.1)
    band = fit.predict_interval(sample.curves)
    assert 0.92 < np.mean((band["lower"] < chances) & (chances < band["upper"])) < 0.98
    errors = (band["fit"] - chances).groupby(pd.qcut(band["fit"], 5), observed=True).mean()
    assert errors.abs().max() < 0.03


def test_scikit_learn_scores_the_probabilities(dense, events):
    scoring = make_scorer(roc_auc_score)
    found = cross_val_score(rm.FunctionalRegression(), dense.curves, events, cv=3, scoring=scoring)
    assert found.mean() > roc_auc_score(events, dense.signal) - 0.05


def test_the_plot_pairs_each_outcome_with_its_prediction(dense, events, fit, dense_fit):
    for model, y in ((dense_fit, dense.y), (fit, events)):
        ax = plot_fitted(model, dense.curves, pd.Series(y)[:0:-1], Figure().subplots())
        pairs = sorted(zip(model.predict(dense.curves)[1:], y[1:], strict=True))
        assert_allclose(ax.lines[0].get_xydata(), pairs)
    assert_allclose(ax.lines[-1].get_xydata()[0], np.mean(pairs[-23:], axis=0))
