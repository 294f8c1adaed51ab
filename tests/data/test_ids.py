import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import reml_manifold as rm
from reml_manifold.io.partitioned import read_partitions

IDS = ["site", "id"]


@pytest.fixture(scope="module")
def frame():
    long = rm.simulate(60, rm.Truth.sines([2.0, 0.4]), n_points=(4, 8)).curves.to_frame()
    return long.assign(site=np.where(long["id"] < 30, "A", "B"), id=long["id"] % 30)


@pytest.fixture(scope="module")
def model(frame):
    return rm.FunctionalPCA(2, 5).fit(rm.Curves.from_long(frame.assign(w=2.0), IDS, weight="w"))


def test_different_cells_never_join_to_one_id():
    table = {"a": ["x/y", "x", "x\\", "x"], "b": ["z", "y/z", "y", 7.0], "time": [0] * 4}
    curves = rm.Curves.from_long(table | {"value": [1] * 4}, ["a", "b"])
    assert list(curves.ids) == [r"x\/y/z", r"x/y\/z", r"x\\/y", "x/7"]


def test_a_list_of_one_column_keeps_the_ids_as_they_are(frame):
    curves = rm.Curves.from_long(frame, ["id"])
    assert (list(curves.ids), curves.axes.id) == (list(range(30)), "id")


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([], "must name a column"),
        (["site", "SITE"], "'site' twice"),
        (["site", "time"], "different columns"),
        (["site", "ward"], "no column 'ward'"),
        (["gap", "id"], "column 'gap', row 1: the cell is empty"),
    ],
)
def test_bad_lists_are_refused(frame, ids, cause):
    with pytest.raises(rm.InputError, match=cause):
        rm.Curves.from_long(frame.assign(gap=frame["site"].mask(frame.index == 1)), ids)


def test_frames_files_and_partitions_give_the_same_ids(frame, tmp_path):
    def rows(table):
        return table.astype({"id": str}).sort_values(["id", "time"], ignore_index=True)

    frame.to_csv(csv := tmp_path / "a.csv", index=False)
    frame.astype({"id": float}).to_parquet(parquet := tmp_path / "a.parquet")
    names = {"id": IDS, "time": "time", "value": "value"}
    local = [rm.read_curves(path, IDS) for path in (csv, parquet)]
    lazy = [read_partitions(path, names) for path in (csv, parquet)]
    lazy.append(rm.Partitions(dd.from_pandas(frame, 4), IDS))
    expected = rows(rm.Curves.from_long(frame.set_index(IDS), IDS).to_frame())
    assert expected["id"].nunique() == 60
    for table in [c.to_frame() for c in local] + [
        p.frames(rm.Curves.to_frame).compute() for p in lazy
    ]:
        assert_frame_equal(rows(table), expected)


def test_wide_files_and_outcomes_take_a_list(tmp_path):
    (wide := tmp_path / "wide.csv").write_text("site,id,0,1\nA,007,1,2\nB,007,3,4\n")
    (outcomes := tmp_path / "y.csv").write_text("site,id,y\nB,007,5\nA,007,6\n")
    assert list(rm.read_curves(wide, IDS).ids) == ["A/007", "B/007"]
    assert rm.read_outcomes(outcomes, IDS).to_dict() == {"B/007": 5, "A/007": 6}


def test_a_saved_model_reads_the_columns_and_its_own_results(model, frame, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, expected = rm.load(tmp_path / "model.json"), model.predict(frame, frame[::-7])
    assert loaded.axes_ == model.axes_
    assert expected["id"].iloc[0] == "B/29"
    assert_frame_equal(loaded.predict(model.residuals(frame), expected), expected)
    assert_frame_equal(loaded.predict(dd.from_pandas(frame, 3), expected), expected)


def test_outcomes_match_by_an_index_of_the_same_levels(frame):
    curves, y = rm.Curves.from_long(frame, IDS), frame.groupby(IDS)["value"].mean()
    fit = rm.FunctionalRegression(fpca=rm.FunctionalPCA(2, 5)).fit(curves, y[::-1])
    assert fit.score(frame, y) == fit.score(curves, y.to_numpy())


@pytest.mark.parametrize("weights", [np.nan, "unknown"])
def test_predictions_do_not_read_weights(model, frame, weights):
    new, expected = frame.assign(w=weights), model.transform(frame)
    assert_frame_equal(model.transform(new), expected)
    assert_frame_equal(
        model.transform(dd.from_pandas(new, 2)).compute().loc[expected.index], expected
    )
    assert_frame_equal(model.predict(new, new), model.predict(frame, frame))
    np.testing.assert_array_equal(model.posterior(new).means, expected)


def test_a_bad_time_among_visits_is_blamed_by_column_and_row(model, frame):
    visits = pd.DataFrame({"id": "A/1", "time": [0.5, "soon"]}, index=[10, 11])
    with pytest.raises(rm.InputError, match="'soon'") as caught:
        model.predict(frame, visits)
    assert (caught.value.column, caught.value.row) == ("time", 11)


@pytest.mark.parametrize("as_category", [False, True])
def test_parquet_text_that_is_not_utf_8_is_refused(tmp_path, as_category):
    ids = pa.array([b"a", b"\xff\xfe"]).view(pa.string())
    table = {"id": ids.dictionary_encode() if as_category else ids, "time": [0, 1], "value": [1, 2]}
    pq.write_table(pa.table(table), path := tmp_path / "a.parquet")
    with pytest.raises(rm.InputError, match="not an intact Parquet"):
        rm.read_curves(path)
    with pytest.raises(rm.InputError, match="not an intact Parquet"):
        read_partitions(path, {name: name for name in table})
