"""Slips, through the estimators."""

import json
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import cross_val_score

import reml_manifold as rm
from problems.datasets import interval_set
from reml_manifold.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("ignore::reml_manifold.errors.InputWarning")


def small(**options):
    return rm.FunctionalPCA(2, 5, **options)


def changed(frame, row, **cells):
    frame = frame.copy()
    frame.loc[row, list(cells)] = list(cells.values())
    return frame


def assert_same_fit(model, clean):
    assert model.domain_ == clean.domain_
    assert_allclose(model.eigenvalues_, clean.eigenvalues_, rtol=1e-5)
    assert_allclose(model.noise_variance_, clean.noise_variance_, rtol=1e-5)
    assert_allclose(model.mean(model.grid()), clean.mean(clean.grid()), rtol=1e-5, atol=1e-6)


@pytest.fixture(scope="module")
def chicks():
    return interval_set("chick")


@pytest.fixture(scope="module")
def slipped(chicks):
    return changed(changed(chicks, 100, value=999.0), 200, time=99999.0)


@pytest.fixture(scope="module")
def model(slipped):
    return small().fit(slipped)


@pytest.mark.parametrize(
    ("name", "cell", "reason"),
    [
        ("chick", {"value": 999.0}, "impossible value"),
        ("albumin", {"value": -99.0}, "impossible value"),
        ("albumin", {"value": 369.0}, "impossible value"),
        ("albumin", {"time": 99999.0}, "far time"),
    ],
)
def test_one_slip_gives_the_clean_fit_and_is_named(name, cell, reason):
    clean = interval_set(name)
    frame = changed(clean, 100, **cell)
    with pytest.warns(InputWarning, match=f"Set aside: .*{reason}.*robust=False"):
        model = rm.FunctionalPCA().fit(frame)
    assert [*frame.loc[100], reason] in model.set_aside_.to_numpy().tolist()
    assert f"{next(iter(cell.values())):g}" in model.summary()
    assert_same_fit(model, rm.FunctionalPCA().fit(clean.drop(100)))


def test_a_date_in_1900_does_not_stretch_the_domain():
    frame = interval_set("bilirubin")
    frame["time"] = pd.Timestamp("1974-01-01") + pd.to_timedelta(frame["time"], "D")
    model = small().fit(changed(frame, 7, time=pd.Timestamp("1900-01-01")))
    assert model.set_aside_["time"].tolist() == [pd.Timestamp("1900-01-01")]
    assert_same_fit(model, small().fit(frame.drop(7)))


def test_every_row_twice_gives_the_clean_fit():
    frame = rm.simulate().curves.to_frame()
    with pytest.warns(InputWarning, match=f"{len(frame):,} copied rows"):
        model = rm.FunctionalPCA().fit(pd.concat([frame, frame]))
    assert_same_fit(model, rm.FunctionalPCA().fit(frame))


def test_one_999_among_many_curves():
    frame = rm.simulate(n_curves=12_000).curves.to_frame()
    model = small().fit(changed(frame, 5000, value=999.0))
    assert model.set_aside_["value"].tolist() == [999]
    assert_same_fit(model, small().fit(frame.drop(5000)))


def test_clean_data_give_an_empty_table_and_no_word(chicks):
    with warnings.catch_warnings(action="error"):
        model = small().fit(chicks)
        model.predict(chicks)
    assert model.set_aside_.to_dict("list") == {"id": [], "time": [], "value": [], "reason": []}
    assert "Set aside" not in model.summary()


@pytest.mark.parametrize(
    ("options", "count"),
    [({"robust": False}, 0), ({"smoothing": 0}, 0), ({"smoothing": 0, "robust": True}, 1)],
)
def test_the_options_that_keep_every_row(chicks, options, count):
    frame = changed(chicks, 100, value=999.0)
    model = small(**options).fit(frame)
    assert len(model.set_aside_) == count
    assert model.transform(frame).equals(model.transform(frame.drop(100))) == bool(count)


def test_an_unknown_setting_is_refused(chicks):
    with pytest.raises(rm.InputError, match="'auto', True or False") as caught:
        small(robust="yes").fit(chicks)
    assert caught.value.option == "robust"


@pytest.mark.parametrize("method", ["predict", "transform", "score_errors", "posterior", "score"])
def test_results_for_subjects_leave_slips_out_with_a_warning(model, slipped, method):
    with pytest.warns(InputWarning, match="1 far time .*99999.*1 impossible value .*999"):
        result = getattr(model, method)(slipped)
    expected = getattr(model, method)(slipped.drop([100, 200]))
    if isinstance(result, pd.DataFrame):
        assert_frame_equal(result, expected)
    else:
        np.testing.assert_equal(result, expected)


def test_new_extremes_and_new_subjects_at_another_level_are_used(model, chicks):
    heavy = chicks[chicks["id"] == 1].assign(id=-1, value=lambda rows: rows["value"] + 2000)
    with warnings.catch_warnings(action="error"):
        scores = model.transform(pd.concat([changed(chicks, 11, value=600.0), heavy]))
    assert scores["PC1"].idxmax() == -1


def test_every_row_is_shown_with_nan_at_a_far_time(model, slipped):
    residuals, outliers = model.residuals(slipped), model.outliers(slipped)
    assert_frame_equal(residuals[["id", "time", "value"]], slipped, check_dtype=False)
    assert residuals.index[residuals["residual"].isna()].tolist() == [200]
    assert residuals["residual"].idxmax() == 100
    assert outliers["n_points"].sum() == len(slipped)
    assert outliers["distance"].idxmax() == slipped["id"][100]
    assert outliers.index[outliers["p_value"].isna()].tolist() == [slipped["id"][200]]
    visits = model.predict(slipped, times=slipped)
    assert_frame_equal(visits[["id", "time"]], slipped[["id", "time"]], check_dtype=False)
    assert visits.index[visits["fit"].isna()].tolist() == [200]


def test_a_model_that_met_no_far_time_refuses_one(chicks, slipped):
    with pytest.raises(rm.InputError, match="99999"):
        small().fit(chicks).transform(slipped)


def test_a_saved_model_keeps_the_counts_and_the_limits_but_no_row(model, slipped, tmp_path):
    model.save(tmp_path / "model.json")
    state = json.loads((tmp_path / "model.json").read_text())["state"]
    assert state["report"]["n_set_aside"] == {"far time": 1, "impossible value": 1, "copied row": 0}
    assert not state["report"]["cautions"]
    assert not slipped["value"].isin(state["limits"]["values"]).any()
    loaded = rm.load(tmp_path / "model.json")
    assert loaded.set_aside_.empty
    assert "Set aside: 1 far time, 1 impossible value." in loaded.summary()
    assert_frame_equal(loaded.transform(slipped), model.transform(slipped))


def test_cross_validation_is_that_of_the_clean_data():
    clean = rm.simulate().curves.to_frame()
    frame = changed(changed(clean, 100, value=999.0), 700, time=99999.0)
    scores, expected = (
        cross_val_score(small(), rm.Curves.from_long(table), cv=3, error_score="raise")
        for table in (frame, clean.drop([100, 700]))
    )
    assert_allclose(scores, expected, rtol=1e-6)


def test_dask_sets_the_same_rows_aside(slipped):
    frame = pd.concat([slipped, slipped[slipped["id"] < 9]], ignore_index=True)
    parts = dd.from_pandas(frame, npartitions=4)
    local, spread = small().fit(frame), small().fit(parts)
    assert_frame_equal(spread.set_aside_, local.set_aside_)
    assert local.set_aside_["reason"].nunique() == 3
    assert_same_fit(spread, local)
    assert_frame_equal(local.transform(parts).compute().sort_index(), local.transform(frame))


def test_regression_on_scores_inherits_it_all(chicks, slipped):
    outcomes = chicks.groupby("id")["value"].mean()
    clean = slipped.drop([100, 200])
    fit, expected = (
        rm.FunctionalRegression(fpca=small()).fit(table, outcomes) for table in (slipped, clean)
    )
    assert len(fit.fpca_.set_aside_) == 2
    assert_allclose(fit.predict(slipped), expected.predict(clean), rtol=1e-6)


@pytest.mark.parametrize("n_curves", [100, 12_000])
def test_a_grid_with_a_slip_gives_the_fit_without_it(n_curves):
    frame = rm.simulate(n_curves, n_points=10, grid=True).curves.to_frame()
    model, clean = (
        small(smoothing=1.0).fit(f) for f in (changed(frame, 5, value=999.0), frame.drop(5))
    )
    assert model.set_aside_["value"].tolist() == [999]
    assert_allclose(model.log_likelihood_, clean.log_likelihood_, atol=0.5)
    assert_allclose(model.eigenvalues_, clean.eigenvalues_, rtol=1e-3)
