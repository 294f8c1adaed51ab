import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split

from reml_manifold import Curves, as_curves, simulate
from reml_manifold.data.axes import Axes

NAN = np.nan
COLUMNS = {"id": ["b", "a", "b", "c"], "time": [1, 2, 3, 4], "value": [10, 20, 30, None]}
EXPECTED = {"b": [(1, 10), (3, 30)], "a": [(2, 20)], "c": []}


def contents(curves):
    pairs = list(zip(curves.times, curves.values, strict=True))
    spans = zip(curves.ids, curves.offsets[:-1], curves.offsets[1:], strict=True)
    return {id: pairs[start:stop] for id, start, stop in spans}


@pytest.mark.parametrize(
    "frame",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"time": "uint8", "value": "float32"}),
        pd.DataFrame(COLUMNS).astype("category"),
        pd.DataFrame(COLUMNS).set_index(["id", "time"]),
        pd.DataFrame(COLUMNS).set_axis([" ID", "Time ", "VALUE"], axis=1),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"id": pl.Categorical}),
        COLUMNS | {"id": pd.Categorical(COLUMNS["id"], categories=["z", "c", "b", "a"])},
        COLUMNS | {"time": ["1", " 2 ", "3.0", "4e0"], "value": ["10", "20", "30", "n/a"]},
        COLUMNS | {"value": np.ma.masked_equal([10, 20, 30, -1], -1)},
        COLUMNS | {"time": [1, 2, 3, None], "value": [10, 20, 30, 40]},
    ],
)
def test_every_kind_of_table_gives_the_same_curves(frame):
    curves = as_curves(frame)
    assert list(contents(curves).items()) == list(EXPECTED.items())
    assert (curves.n_missing, curves.domain, curves.values.dtype) == (1, (1, 3), float)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"value": [1, 2, np.inf, -np.inf]}, "column 'value', row 2: inf is not finite"),
        ({"time": [1, "soon", 3, "later"]}, "column 'time', row 1: 'soon' is not a number"),
        ({"value": ["1", "2,5", "3", "4"]}, "column 'value', row 1: '2,5' is not a number"),
        ({"value": pd.date_range("2020", periods=4)}, "column 'value', row 0: .* not a number"),
        ({"id": ["a", "b", None, "c"]}, "column 'id', row 2: the cell is empty"),
        ({"id": ["a", "", "b", "c"]}, "column 'id', row 1: '' is empty"),
        ({"id": pd.array([1, 2, 3, None])}, "column 'id', row 3: the cell is empty"),
        ({"id": ["a"]}, "1 in column 'id', 4 in column 'time'"),
        ({"value": np.ones((4, 2))}, "column 'value' must have one dimension"),
    ],
)
def test_bad_cells_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        Curves.from_long(COLUMNS | change)


def test_bad_column_names_are_explained():
    with pytest.raises(ValueError, match=r"no column 'day' among \['id', 'time', 'value'\].*time="):
        Curves.from_long(COLUMNS, time="day")
    with pytest.raises(ValueError, match="different columns"):
        Curves.from_long(COLUMNS, value="TIME")
    with pytest.raises(ValueError, match="all match 'Time'"):
        Curves.from_long(COLUMNS | {"TIME": [0] * 4}, time="Time")
    with pytest.raises(ValueError, match="from_wide for a matrix"):
        as_curves(np.ones((3, 3)))
    with pytest.raises(ValueError, match="collect"):
        as_curves(pl.LazyFrame(COLUMNS))


def test_curves_share_no_memory_with_read_only_input():
    times, matrix = np.array([0.0, 1.0]), np.array([[1.0, 2.0]])
    times.flags.writeable = matrix.flags.writeable = False
    for curves in (
        Curves.from_long({"id": [0, 0], "time": times, "value": matrix[0]}),
        Curves.from_lists([times], matrix),
        Curves.from_wide(matrix, times),
    ):
        assert contents(curves) == {0: [(0, 1), (1, 2)]}
        assert not np.shares_memory(curves.values, matrix)
        assert not np.shares_memory(curves.stored_times, times)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2), st.none() | st.integers(-9, 9))),
    st.sampled_from([int, str, np.int8, lambda n: -n, lambda n: n + 10**12, lambda n: n << 59]),
)
def test_rows_are_grouped_by_first_appearance(rows, rename):
    rows = [(rename(id), time, value) for id, time, value in rows]
    expected = {id: [(t, v) for i, t, v in rows if i == id and v is not None] for id, *_ in rows}
    curves = Curves.from_long(pd.DataFrame(rows, columns=["id", "time", "value"]))
    found = [(id, sorted(pairs)) for id, pairs in contents(curves).items()]
    assert found == [(id, sorted(pairs)) for id, pairs in expected.items()]
    assert curves.n_missing == sum(value is None for *_, value in rows)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.permutations(range(12)))
def test_a_grid_is_found_in_any_row_order(order):
    matrix = np.arange(12.0).reshape(3, 4)
    curves = as_curves(Curves.from_wide(matrix, [0, 1, 5, 7]).to_frame().iloc[list(order)])
    assert_array_equal(curves.grid, [0, 1, 5, 7])
    assert_array_equal(curves.values.reshape(3, 4), matrix[curves.ids])


def test_equal_counts_alone_make_no_grid():
    curves = Curves.from_lists([[0, 1], [2, 0], [1, 0]], [[1, 2], [3, 4], [5, 6]])
    assert curves.grid is None
    assert contents(curves) == {0: [(0, 1), (1, 2)], 1: [(2, 3), (0, 4)], 2: [(1, 5), (0, 6)]}


def test_series_of_lists_lend_their_index():
    lists = pd.DataFrame(COLUMNS).groupby("id").agg(list)
    assert contents(Curves.from_lists(lists.time, lists.value)) == EXPECTED


def test_lists_keep_replicates_and_empty_curves():
    values = [np.ma.masked_invalid([1, 2, np.inf]), [], pd.Series([4], dtype="Int64")]
    curves = Curves.from_lists([(4, 4, 5), [], np.array([7])], values, ids=["x", "y", "z"])
    assert contents(curves) == {"x": [(4, 1), (4, 2)], "y": [], "z": [(7, 4)]}
    assert curves.n_missing == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [2, 3]), r"\[times\] and \[values\]"),
        (([[0], [1]], [[2]]), "times has 2 curves but values has 1"),
        (([[0], [1]], [[2], [3, 4]], ["a", "b"]), "'b' has times and values of different lengths"),
        (([[0], [1, 2]], [[2], [3, "x"]], ["a", "b"]), "values, curve 'b', position 1: 'x'"),
        (([[0], [1]], [[2], [3]], ["a", "a"]), "'a' is repeated"),
        (([[0], [1]], [[2], [3]], ["a"]), "1 ids for 2 curves"),
    ],
)
def test_bad_lists_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        Curves.from_lists(*arguments)


@pytest.mark.parametrize(
    ("matrix", "options"),
    [
        ([[1, 2], [None, 4]], {"times": [5, 9], "ids": ["a", "b"]}),
        (np.ma.masked_equal([[2, 1], [4, 0]], 0), {"times": [9, 5], "ids": ["a", "b"]}),
        (pd.DataFrame({5: [1, NAN], 9: [2, 4]}, index=["a", "b"]), {}),
        (pd.DataFrame({"ID": ["a", "b"], "5": ["1", "NA"], "9": pd.array([2, 4])}), {}),
        (pl.DataFrame({"id": ["a", "b"], "x": [1, None], "y": [2, 4]}), {"times": [5, 9]}),
    ],
)
def test_every_kind_of_wide_table_gives_the_same_curves(matrix, options):
    curves = Curves.from_wide(matrix, **options)
    assert contents(curves) == {"a": [(5, 1), (9, 2)], "b": [(9, 4)]}
    assert curves.n_missing == 1


def test_an_empty_column_leaves_a_grid():
    curves = Curves.from_wide([[1, 2, NAN], [3, 4, NAN]])
    assert_array_equal(curves.grid, [0, 1])
    assert (curves.domain, curves.n_missing, curves[0].n_missing) == ((0, 1), 2, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3]],), "from_lists"),
        (([[1, 2]], [0, 1, 2]), "3 times for 2 columns"),
        (([[1, 2]], [0, NAN]), "times, position 1: the cell is missing"),
        ((np.array([[1, 2], [NAN, np.inf]]),), "column 1, row 1: inf is not finite"),
        ((pd.DataFrame({"early": [1], "late": [2]}),), "the header, position 0: 'early'"),
    ],
)
def test_bad_wide_tables_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        Curves.from_wide(*arguments)


def test_curves_without_measurements():
    for curves in (Curves.from_lists([[]], [[]]), Curves.from_wide([[NAN, NAN]])):
        assert contents(as_curves(curves, like=Axes(time_kind="date"))) == {0: []}
    for curves in (Curves.from_lists([], []), Curves.from_wide(np.empty((0, 3)))):
        assert repr(curves) == "Curves(0 curves, 0 measurements)"


@pytest.mark.parametrize("grid", [False, True])
@pytest.mark.parametrize(
    "key",
    [-1, [], [3, 0], [True, False] * 2, slice(1, 3), slice(3, 1), slice(None, None, -2)],
)
def test_a_subset_has_its_own_curves_and_count_but_its_parents_domain(key, grid):
    matrix = np.arange(16.0).reshape(4, 4)
    matrix[:, 1] = NAN
    matrix[0, 2:] = 0 if grid else NAN
    parent = Curves.from_wide(matrix)
    subset, chosen = parent[key], np.atleast_1d(np.arange(4)[key])
    assert list(contents(subset).items()) == [(n, contents(parent)[n]) for n in chosen]
    assert (subset.n_missing, subset.domain) == (np.isnan(matrix[chosen]).sum(), (0, 3))


@pytest.mark.parametrize("key", [3, [-4], "a", [0.5], [True]])
def test_bad_indices_are_refused(key):
    with pytest.raises(IndexError, match="position"):
        as_curves(COLUMNS)[key]


def test_a_subset_allocates_nothing_of_its_parents_size():
    curves = Curves.from_wide(np.ones((200_000, 2)))
    tracemalloc.start()
    sizes = len(curves[[5, 9]]), len(curves[10:20])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == (2, 10)
    assert peak < 100_000


def test_scikit_learn_splits_by_subject():
    curves = simulate(10).curves
    train, test = train_test_split(curves, test_size=3, random_state=0)
    assert (len(train), len(test)) == (7, 3)
    assert contents(train) | contents(test) == contents(curves)


def test_pickle_and_repr():
    curves = pickle.loads(pickle.dumps(as_curves(COLUMNS)))
    assert contents(curves) == EXPECTED
    assert repr(curves) == "Curves(3 curves, 3 measurements, time from 1 to 3, 1 missing)"


def test_a_models_axes_lend_their_names_and_check_the_kind_of_time():
    frame = pd.DataFrame(COLUMNS).set_axis(["patient", "day", "bili"], axis=1)
    axes = Axes("patient", "day", "bili")
    assert contents(as_curves(frame, axes)) == contents(as_curves(COLUMNS, axes)) == EXPECTED
    with pytest.raises(ValueError, match="are numbers, but 'time' holds dates"):
        as_curves(COLUMNS, Axes(time_kind="date"))


def test_scikit_fda_objects():
    common = {"dim_domain": 1, "dim_codomain": 1, "sample_names": ("a", "b")}
    column = np.array([[1.0], [2.0], [3.0]])
    irregular = SimpleNamespace(**common, start_indices=[0, 2], points=column, values=-column)
    assert contents(as_curves(irregular)) == {"a": [(1, -1), (2, -2)], "b": [(3, -3)]}
    grid = SimpleNamespace(**common, data_matrix=column[:2, None], grid_points=([7],))
    grid.sample_names = (None, None)
    assert contents(as_curves(grid)) == {0: [(7, 1)], 1: [(7, 2)]}
    grid.dim_codomain = 2
    with pytest.raises(ValueError, match="one value at each time"):
        as_curves(grid)
