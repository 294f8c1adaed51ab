"""Outcomes, masks and weights meet their own subjects, or the call is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline

import reml_manifold as rm

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FROM_0, FROM_1 = np.arange(120), np.arange(1, 121)
TEXT = np.array([f"s{i}" for i in FROM_0])
every_kind_of_id = pytest.mark.parametrize("ids", [FROM_0, FROM_1, TEXT], ids=["0", "1", "text"])


def r_squared(curves, y):
    return rm.FunctionalRegression().fit(curves, y).r_squared_


def named(dense, ids):
    return rm.Curves.from_wide(dense.matrix, dense.grid, ids)


@every_kind_of_id
def test_a_long_tables_own_column_is_refused_and_the_mend_works(dense, dense_fit, ids):
    curves = named(dense, ids)
    visits = curves.to_frame().assign(y=dense.y.repeat(41))
    for table in (visits, visits.sample(frac=1, random_state=0), visits.drop_duplicates("id")):
        for chosen in (curves, curves[10:90]):
            with pytest.raises(rm.InputError, match="set_index"):
                r_squared(chosen, table["y"])
        assert r_squared(curves, table.set_index("id")["y"]) == dense_fit.r_squared_


def test_a_default_index_beside_a_subset(dense):
    y, expected = pd.Series(dense.y), r_squared(dense.curves[10:90], dense.y[10:90])
    for outcomes in (y, y[::-1], y[10:90], pd.Series(dense.y[10:90])):
        with pytest.raises(rm.InputError, match="to_numpy"):
            r_squared(named(dense, FROM_1)[10:90], outcomes)
    assert r_squared(named(dense, FROM_0)[10:90], y) == expected
    alone = rm.Curves.from_wide(dense.matrix[10:90], dense.grid, FROM_0[10:90])
    for outcomes in (y.rename_axis("id"), y.to_dict(), y[1:]):
        assert r_squared(alone, outcomes) == pytest.approx(expected)
    with pytest.warns(UserWarning, match="matched by id, but .* row numbers"):
        assert r_squared(dense.curves[::-1], y) > 0.9


def test_whole_numbers_in_a_named_index_meet_ids_read_as_text(dense, dense_fit):
    y = pd.Series(dense.y, pd.Index(FROM_1, name="id"))[::-1]
    assert r_squared(named(dense, FROM_1.astype(str)), y) == dense_fit.r_squared_


@every_kind_of_id
def test_scikit_learn_cannot_split_outcomes_in_another_order(dense, ids):
    curves, model = named(dense, ids), rm.FunctionalRegression()
    y = pd.Series(dense.y, ids).sample(frac=1, random_state=0)
    for estimator in (model, make_pipeline(model)):
        with pytest.raises(ValueError, match=r"y.reindex\(curves.ids\)"):
            cross_val_score(estimator, curves, y, cv=3, scoring="r2")
    with pytest.raises(ValueError, match="reindex"):
        GridSearchCV(model, {"dimension": [1, 3]}, cv=3).fit(curves, y)
    seen, _, known, _ = train_test_split(curves, y, random_state=1)
    with pytest.raises(rm.InputError, match="reindex"):
        model.fit(seen, known)
    mended = cross_val_score(model, curves, y.reindex(curves.ids), cv=3)
    assert_allclose(mended, cross_val_score(model, curves, dense.y, cv=3))
    assert make_pipeline(model).fit(curves, y).score(curves, y) > 0.9


@every_kind_of_id
def test_masks(dense, ids):
    curves, treated = named(dense, ids), dense.y > 5
    by_id = pd.Series(treated, ids).sample(frac=1, random_state=0)
    for mask in (by_id, by_id.astype("boolean"), by_id.repeat(2), pd.Series(treated)):
        assert list(curves[mask].ids) == list(ids[treated])
    assert list(curves[30:][by_id].ids) == list(ids[30:][treated[30:]])
    for mask, message in [
        (by_id[1:].rename_axis("id"), "lacks the id"),
        (pd.Series(treated.repeat(41)), "row numbers"),
        (by_id.astype("boolean").where(by_id), "is empty"),
        (pd.concat([by_id, ~by_id]), "differs"),
    ]:
        with pytest.raises(rm.InputError, match=message):
            curves[mask]


def test_a_mask_that_could_go_either_way_is_refused(dense):
    with pytest.raises(rm.InputError, match="rename_axis"):
        dense.curves[::-1][pd.Series(dense.y > 5)]


def test_sample_weights_are_matched_by_id(dense, dense_fit):
    curves, weights = named(dense, TEXT), np.linspace(0, 1, 120) ** 4
    expected = dense_fit.score(curves, dense.y, weights)
    for series in (pd.Series(weights, TEXT)[::-1], pd.Series(weights)):
        assert dense_fit.score(curves, dense.y, series) == expected


def test_a_pickled_subset_holds_no_other_id(dense):
    stored = pickle.dumps(named(dense, TEXT)[[3, 4]])
    assert list(pickle.loads(stored).ids) == ["s3", "s4"]
    assert b"s119" not in stored


@every_kind_of_id
def test_a_pipeline_of_scores_cannot_take_outcomes_in_another_order(dense, ids):
    curves, y = named(dense, ids), pd.Series(dense.y, ids)
    pipeline = make_pipeline(rm.FunctionalPCA(3, 6, smoothing=0), LinearRegression())
    with pytest.raises(rm.InputError, match="reindex"):
        pipeline.fit(curves, y[::-1])
    with pytest.raises(ValueError, match="reindex"):
        cross_val_score(pipeline, curves, y.sample(frac=1, random_state=0), cv=2)
    for in_order in (y, pd.Series(dense.y), pd.Series(dense.y, 41 * FROM_0)):
        assert cross_val_score(pipeline, curves, in_order, cv=2, error_score="raise").min() > 0.9
