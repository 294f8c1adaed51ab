import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from reml_manifold import Curves, InputError, as_curves, read_curves
from reml_manifold.data.axes import Axes
from reml_manifold.data.roles import ROLES

TABLE = {
    "id": ["b", "a", "b", "a"],
    "time": [1, 2, 3, 4],
    "value": [10, 20, 30, None],
    "se": [0.1, 0.0, 0.3, None],
    "w": [None, 0, 5, 0],
}
NAMES = {"standard_error": "se", "weight": "w"}


def test_axes_remember_every_role():
    assert set(ROLES) <= {field.name for field in fields(Axes)}


@settings(max_examples=40)
@given(
    st.permutations(range(12)), st.sets(st.integers(0, 3)), st.sets(st.integers(0, 11), max_size=1)
)
def test_errors_and_weights_follow_their_rows(order, missed_times, missed_rows):
    rows = np.array(order)
    frame = pd.DataFrame({"id": rows // 4, "time": rows % 4, "se": rows / 10, "w": rows // 4 + 1})
    frame["value"] = np.where(
        frame["time"].isin(missed_times) | np.isin(rows, [*missed_rows]), np.nan, rows
    )
    curves = Curves.from_long(frame, **NAMES)
    assert_array_equal(curves.values, 4 * curves.ids.repeat(curves.counts) + curves.times)
    for part in (curves, curves[[2, 0]], curves[1:]):
        assert_array_equal(part.columns["standard_error"], part.values / 10)
        assert_array_equal(part.weights, part.ids + 1)


def test_a_frame_gives_its_further_columns_only_when_they_are_named():
    frame = Curves.from_long(TABLE, **NAMES).to_frame()
    assert frame[["standard_error", "weight"]].to_numpy().tolist() == [[0.1, 5], [0.3, 5], [0, 0]]
    assert list(as_curves(frame).to_frame()) == ["id", "time", "value"]
    with pytest.raises(TypeError, match="'weights'"):
        Curves.from_long(TABLE, weights="w")


def test_a_table_takes_a_models_columns_where_it_has_them():
    axes = Axes("patient", "day", **NAMES)
    frame = pd.DataFrame(TABLE).rename(columns={"id": "Patient", "time": "day"})
    curves = as_curves(frame.set_index(["Patient", "day"]), like=axes)
    assert (curves.axes, curves.weights.tolist()) == (axes, [5, 0])
    plain = as_curves(frame.drop(columns=["se", "w"]), like=axes)
    assert (plain.columns, plain.weights) == ({}, None)
    again = as_curves(curves.to_frame(), like=axes)
    assert (again.columns["standard_error"].tolist(), again.weights) == ([0.1, 0.3, 0], None)


def test_body_weights_are_not_mistaken_for_survey_weights():
    curves = Curves.from_long(TABLE | {"weight": TABLE["value"]}, value="weight", weight="w")
    assert_array_equal(as_curves(curves.to_frame(), like=curves.axes).values, curves.values)


@pytest.mark.parametrize(
    ("column", "cells", "row", "complaint"),
    [
        ("se", [1, 1, None, 1], 2, "the cell is missing"),
        ("se", [1, -1, 1, 1], 1, "-1 is negative"),
        ("se", [1, np.inf, 1, 1], 1, "inf is not finite"),
        ("w", [1, 2, 3, 2], 2, "3 differs from this subject's earlier survey weight"),
        ("w", [1, None, 1, None], 1, "the cell is missing"),
        ("w", [None, 1, -2, 1], 2, "-2.0 is negative"),
        ("w", [1, "heavy", 1, 1], 1, "'heavy' is not a number"),
    ],
)
def test_a_bad_cell_is_named_in_words_and_in_fields(column, cells, row, complaint):
    with pytest.raises(InputError, match=f"column '{column}', row {row}: {complaint}") as caught:
        Curves.from_long(TABLE | {column: cells}, **NAMES)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.column, error.row, str(error)) == (column, row, str(caught.value))


def test_a_column_plays_one_role():
    with pytest.raises(InputError, match="value= and weight= must name different columns"):
        Curves.from_long(TABLE, weight="Value")


def test_files_give_errors_and_weights(tmp_path):
    long, wide = tmp_path / "long.csv", tmp_path / "wide.csv"
    pd.DataFrame(TABLE).to_csv(long, sep=";", decimal=",", index=False)
    expected = Curves.from_long(TABLE, **NAMES).to_frame()
    pd.testing.assert_frame_equal(read_curves(long, **NAMES).to_frame(), expected)
    wide.write_text("id,w,1,2\na,2.5,7,8\nb,4,9,\n")
    curves = read_curves(wide, weight="W")
    assert (curves.weights.tolist(), curves.values.tolist()) == ([2.5, 4], [7, 8, 9])
    with pytest.raises(InputError, match="leave out standard_error="):
        read_curves(wide, layout="wide", standard_error="w")
