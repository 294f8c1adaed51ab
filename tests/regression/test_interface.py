"""Outcomes, options, scikit-learn, saved files and plots."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import reml_manifold as rm
from reml_manifold.plots.regression import plot_selection, plot_slope

IDS = [f"subject {i}" for i in range(120)]


def test_outcomes_are_matched_by_id(dense, dense_fit):
    frame = rm.Curves.from_wide(dense.matrix, dense.grid, IDS).to_frame()
    frame = frame.sample(frac=1, random_state=0)
    y = pd.Series(dense.y + 1e6, IDS)[::-1]
    for outcomes in (y, y.to_frame(), y.to_dict(), y.repeat(2), y.astype("Float64")):
        fit = rm.FunctionalRegression().fit(frame, outcomes)
        assert fit.intercept_ - 1e6 == pytest.approx(dense_fit.intercept_)
        assert_allclose(
            fit.predict_interval(frame)["fit"][IDS] - 1e6, dense_fit.predict(dense.curves)
        )
        assert fit.score(frame, outcomes) == pytest.approx(dense_fit.r_squared_)


def test_missing_outcomes_are_left_out_and_counted(dense):
    y = pd.Series(dense.y).drop(1)
    y[0] = np.nan
    fit = rm.FunctionalRegression().fit(dense.curves, y)
    rest = rm.FunctionalRegression().fit(dense.curves[2:], dense.y[2:])
    assert_allclose(fit.slope(dense.grid), rest.slope(dense.grid))
    assert "118 used, 2 left out" in fit.summary()
    assert fit.score(dense.curves, y) == pytest.approx(rest.r_squared_)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y[1:], "119 outcomes for 120 curves"),
        (pd.Series, "lacks the id 120"),
        (lambda y: pd.Series(y, IDS), "index y by id"),
        (lambda y: pd.Series(y, np.arange(120) // 2 + 1), "differs from this subject's earlier"),
        (lambda y: np.append(y[1:], np.inf), "row 119: inf is not finite"),
        (lambda y: ["high", *y[1:]], "'high' is not a number"),
        (lambda y: np.column_stack([y, y]), "one dimension"),
        (lambda y: np.where(np.arange(120) < 4, y, np.nan), "too few curves: 4 of 120"),
        (lambda y: None, "y is None"),
    ],
)
def test_bad_outcomes(dense, change, message):
    curves = rm.Curves.from_wide(dense.matrix, dense.grid, np.arange(1, 121))
    with pytest.raises(ValueError, match=message):
        rm.FunctionalRegression().fit(curves, change(dense.y))


def test_partly_matching_ids_warn(dense):
    with pytest.warns(UserWarning, match="lacks the id 0"):
        rm.FunctionalRegression().fit(dense.curves, pd.Series(dense.y, np.arange(1, 121)))


@pytest.mark.parametrize(
    "options",
    [
        {"basis": "wavelet"},
        {"risk": "l1"},
        {"risk": [1, 0]},
        {"rule": "aic"},
        {"route": "dense"},
        {"route": "grid", "basis": "eigen"},
        {"shrinkage": -1},
        {"dimension": 0},
        {"dimension": 42},
        {"fpca": 3},
        {"domain": (0.2, 1)},
    ],
)
def test_bad_options_are_named(dense, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rm.FunctionalRegression(**options).fit(dense.curves, dense.y)


def test_other_refusals(dense, sparse, dense_fit, sparse_fit):
    with pytest.raises(ValueError, match="curves are the same"):
        rm.FunctionalRegression().fit(rm.Curves.from_wide(np.full((120, 9), 0.1)), dense.y)
    with pytest.raises(ValueError, match="route='grid' needs"):
        rm.FunctionalRegression(route="grid").fit(sparse.curves, sparse.y)
    with pytest.raises(ValueError, match="level"):
        dense_fit.predict_interval(dense.curves, 95)
    with pytest.raises(ValueError, match="derivative"):
        dense_fit.slope(0.5, -1)
    with pytest.raises(NotFittedError):
        rm.FunctionalRegression().predict(dense.curves)
    for fit in (dense_fit, sparse_fit):
        with pytest.raises(ValueError, match="outside the domain"):
            fit.predict(rm.Curves.from_lists([[1.5]], [[0.0]]))
        with pytest.raises(ValueError, match="domain="):
            fit.slope(-0.1)


def test_scikit_learn(dense, make_sparse):
    search = GridSearchCV(rm.FunctionalRegression(), {"dimension": [1, 3]}, cv=3)
    assert search.fit(dense.curves, pd.Series(dense.y)).best_params_ == {"dimension": 3}
    data = make_sparse(120, seed=1)
    model = clone(rm.FunctionalRegression(fpca=rm.FunctionalPCA(n_basis=6)))
    model.set_params(fpca__n_components=3)
    assert cross_val_score(model, data.curves, data.y, cv=3, error_score="raise").min() > 0.7


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_saving_and_pickling(request, name, sparse, tmp_path):
    fit = request.getfixturevalue(f"{name}_fit")
    fit.save(tmp_path / "model.json")
    for copy in (rm.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert_allclose(copy.predict_interval(sparse.curves), fit.predict_interval(sparse.curves))
        assert_allclose(copy.slope([0.2, 0.7], 1), fit.slope([0.2, 0.7], 1))
        assert copy.summary() == fit.summary()
        assert copy.get_params() == fit.get_params()
        assert copy.selection_.equals(fit.selection_)


def test_saved_file_holds_no_subject(dense, tmp_path):
    fit = rm.FunctionalRegression().fit(rm.Curves.from_wide(dense.matrix, ids=IDS), dense.y)
    fit.save(tmp_path / "model.json")
    text, numbers = (tmp_path / "model.json").read_text(), []
    json.loads(text, parse_float=lambda number: numbers.append(float(number)))
    assert "subject" not in text
    assert not np.isin(numbers, [*dense.y, *dense.matrix.ravel()]).any()


def test_version_1_files_open():
    """Each was fitted, without noise in the outcome, to Y = 1 + 2 ∫X over [0, 4]."""
    times = np.linspace(0, 4, 9)
    curves = rm.Curves.from_wide(0.5 + np.outer([1, -1], 0.1 * times), times)
    for route in ("grid", "fpca"):
        fit = rm.load(Path(__file__).with_name(f"{route}_version_1.json"))
        assert fit.route_ == route
        assert_allclose(fit.predict(curves), [6.6, 3.4], atol=0.05)


def test_dates_through_a_saved_file_and_the_plots(dense, dense_fit, tmp_path):
    dates = pd.date_range("2024-01-01", periods=41)
    frame = rm.Curves.from_wide(dense.matrix, dates).to_frame()
    frame.columns = names = ["who", "$\\bad{$", "$\\worse{$"]
    model = rm.FunctionalRegression(risk=np.sqrt, domain=("2024-01-01", "2024-02-10"))
    model.fit(rm.Curves.from_long(frame, *names), dense.y).save(tmp_path / "model.json")
    fit = rm.load(tmp_path / "model.json")
    assert_allclose(fit.slope(dates) * 40, dense.slope(dense.grid), atol=0.15)
    refit = clone(fit).fit(rm.Curves.from_long(frame, *names), dense.y)
    assert_allclose(refit.predict(frame), model.predict(frame))

    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert_allclose(plot_selection(fit, left).lines[2].get_ydata(), fit.selection_["criterion"])
    assert_allclose(plot_slope(fit, right).lines[0].get_ydata()[[0, -1]], fit.slope(dates[[0, -1]]))
    figure.savefig(tmp_path / "figure.png")
    assert right.get_xlabel() == names[1]


def test_summary_and_file_describe_the_fit_and_not_later_options(dense, dense_fit, tmp_path):
    fit = clone(dense_fit).fit(dense.curves, dense.y)
    fit.set_params(dimension=2, rule="paper", risk="slope", domain=(0, 2))
    fit.save(tmp_path / "model.json")
    assert fit.summary() == dense_fit.summary()
    assert rm.load(tmp_path / "model.json").get_params() == dense_fit.get_params()


def test_a_pipeline_scores_with_metadata_routing(dense, dense_fit):
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(rm.FunctionalRegression()).fit(dense.curves, dense.y)
        assert pipeline.score(dense.curves, dense.y) == pytest.approx(dense_fit.r_squared_)
