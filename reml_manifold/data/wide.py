"""A matrix or a wide data frame, taken apart into ids, times and values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column, as_series, column_labels, match_label
from reml_manifold.data.ids import unique_ids
from reml_manifold.errors import InputError, Option


def split_wide(table: Any, times: Any, ids: Any) -> tuple[pd.Index, Column, Array]:
    """Return the ids, the columns' times, and a copy of the values: finite, or NaN if missing."""
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        if not isinstance(table, pd.DataFrame):
            labels = column_labels(table)
            table = pd.DataFrame({key: as_series(table[key], f"column {key!r}") for key in labels})
        label = match_label(table.columns, "id")
        if ids is None:
            ids = (
                table.index.to_flat_index()
                if label is None
                else Column.from_frame(table, label, "id")
            )
        table = table if label is None else table.drop(columns=label)
    else:
        if not np.ma.isMaskedArray(table):
            table = np.asarray(table, dtype=None if hasattr(table, "dtype") else object)
        if table.ndim != 2:
            raise InputError(
                Option("matrix"),
                f" must have a row for each curve and a column for each time, got the shape "
                f"{table.shape}; for curves of different lengths use Curves.from_lists",
            )
        table = pd.DataFrame(table, copy=False)
    title, times = ("the header", table.columns) if times is None else (Option("times"), times)
    time_column = Column(title, as_series(times, title), "position {}".format)
    if len(time_column.cells) != table.shape[1]:
        raise InputError(
            f"got {len(time_column.cells)} ",
            Option("times"),
            f" for {table.shape[1]} columns; give one for each, "
            f"or transpose the matrix if its columns are the curves",
        )
    return unique_ids(ids, len(table)), time_column, _values(table)


def _values(frame: pd.DataFrame) -> Array:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(frame.dtypes)):
        matrix = np.array(frame.to_numpy(), dtype=float, order="C")
        if not np.isinf(matrix).any():
            return matrix
    matrix = np.empty(frame.shape)
    for position, (label, cells) in enumerate(frame.items()):
        matrix[:, position] = Column.named(label, cells).numbers()
    return matrix
