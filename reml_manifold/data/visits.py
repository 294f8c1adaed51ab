"""A table of ids and times: visits at which something is to be predicted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import Column, check_lengths
from reml_manifold.data.curves import Curves
from reml_manifold.data.ids import group_rows, id_column, row_owners
from reml_manifold.data.long import names_like
from reml_manifold.data.partitions import is_dask_frame
from reml_manifold.errors import InputError, Option


class Visits(NamedTuple):
    """Each row's id and numeric time, its known error if the table has one, and its label."""

    ids: pd.Index
    times: Array
    errors: Array | None
    labels: pd.Index

    @classmethod
    def of(cls, table: Any, axes: Axes) -> "Visits":
        """Read a table under the names of ``axes`` or the standard ones, or take curves' visits."""
        if is_dask_frame(table):
            raise InputError(Option("times"), " must be in memory; call .compute() first")
        table = table.to_frame() if isinstance(table, Curves) else table
        names = names_like(table, axes)
        columns = {"id": id_column(table, names["id"])} | {
            role: Column.from_frame(table, names[role], role)
            for role in ("time", "standard_error")
            if role in names
        }
        check_lengths(list(columns.values()))
        ids, offsets, order = group_rows(columns["id"])
        errors = None
        if column := columns.get("standard_error"):
            errors = column.numbers()
            column.check(errors < 0, "is negative; correct the standard error")
        columns["time"].check(columns["time"].cells.isna(), "is missing; leave the row out")
        times = axes.read(columns["time"])
        labels = table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(len(times))
        return cls(ids.take(row_owners(offsets, order)), times, errors, labels)


def is_table(times: Any) -> bool:
    """Whether ``times`` names visits, and is no plain list of times."""
    return isinstance(times, Curves | Mapping) or hasattr(times, "columns")
