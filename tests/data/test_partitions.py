from dataclasses import replace

import dask.dataframe as dd
import pandas as pd
import pytest

from reml_manifold import Curves, InputError, Partitions, as_curves
from reml_manifold.data.partitions import map_subjects

NAMES = {"id": "patient", "standard_error": "se", "weight": "w"}


def visits(suffix=""):
    """Two subjects, so that some of four partitions are left empty by the shuffle."""
    times = [f"2024-01-0{day} 10:00{suffix}" for day in range(1, 5)]
    table = {"time": times, "value": [1.0, 2, 3, 4], "se": [0.1, 0.2, 0.3, 0.4]}
    return pd.DataFrame(table | {"w": [2, None, None, 3]}, pd.Index([7, 8, 7, 8], name="patient"))


def lazy(frame):
    return dd.from_pandas(frame, npartitions=4, sort=False)


@pytest.mark.parametrize("suffix", ["", "+02:00"])
def test_lazy_tables_equal_those_in_memory_and_know_their_types(suffix):
    frame = visits(suffix)
    curves = Curves.from_long(frame, **NAMES)
    rows = curves.to_frame().sort_values("value", ignore_index=True)
    mapped = map_subjects(lazy(frame), lambda p: as_curves(p, curves.axes).to_frame(), curves.axes)
    for table, expected in (
        (Partitions(lazy(frame), **NAMES).frames(Curves.to_frame), rows),
        (mapped, rows.drop(columns="weight")),
    ):
        assert table.dtypes.equals(expected.dtypes)
        found = table.compute().sort_values("value", ignore_index=True)
        pd.testing.assert_frame_equal(found, expected)


def test_map_is_lazy_and_leaves_its_source_alone():
    seen = []

    def double(curves):
        seen.extend(curves.ids)
        return replace(curves, values=2 * curves.values)

    source = Partitions(lazy(visits()), **NAMES)
    doubled = source.map(double)
    table = doubled.map(double).frames(Curves.to_frame)
    assert not seen
    assert [data.total(lambda c: c.values.sum()) for data in (source, doubled)] == [10, 20]
    assert table["value"].sum().compute() == 40


def test_a_missing_column_is_refused_at_once():
    with pytest.raises(InputError, match="no column 'error'") as caught:
        Partitions(lazy(visits()), "patient", standard_error="error")
    assert (caught.value.column, caught.value.option) == ("error", "standard_error")
