"""The user's ids: checked, and used to bring each subject's rows together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Indices
from reml_manifold.data.columns import Column, as_series, check_lengths
from reml_manifold.data.ragged import owners_of
from reml_manifold.data.roles import listed
from reml_manifold.errors import InputError, Option

_NO_ID = "is empty; give the row an id or remove it"


def id_name(names: Any) -> str | tuple[str, ...]:
    """The name of the ids' column, or of each of several, as a model keeps it."""
    first, *others = map(str, listed(names))
    return (first, *others) if others else first


def id_column(frame: Any, names: Any) -> Column:
    """A table's ids, from one column or from several."""
    return joined_ids([Column.from_frame(frame, name, "id") for name in listed(names)])


def joined_ids(columns: Sequence[Column]) -> Column:
    """Several columns as one of text, such as ``Oslo/7``. A single column stays as it is."""
    if not columns:
        raise InputError(Option("id"), " must name a column, got an empty list")
    check_lengths(columns)
    if len(columns) == 1:
        return columns[0]
    keys = pd.DataFrame(dict(enumerate(map(_keys, columns))))
    codes = keys.groupby(list(keys), sort=False).ngroup()
    firsts = np.flatnonzero(~codes.duplicated())
    first, *others = (_spelt(column.cells.iloc[firsts]) for column in columns)
    merged, ids = pd.factorize(first.str.cat(others, sep="/"))
    cells = pd.Series(pd.Categorical.from_codes(merged[codes], ids), columns[0].cells.index)
    labels = tuple(column.label for column in columns)
    return Column(f"columns {list(labels)}", cells, label=labels)


def _spelt(cells: pd.Series) -> pd.Series:
    """As text that is the same for 7 and 7.0, and in which a slash cannot pass for the joint."""
    text = cells.reset_index(drop=True).astype(str).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text.str.replace(r"([/\\])", r"\\\1", regex=True)


def unique_ids(ids: Any, n_curves: int) -> pd.Index:
    """Check that there is one id for each curve. None numbers the curves from zero."""
    if ids is None:
        return pd.RangeIndex(n_curves)
    column = (
        ids if isinstance(ids, Column) else Column(Option("ids"), as_series(ids, Option("ids")))
    )
    if len(column.cells) != n_curves:
        raise InputError(
            f"got {len(column.cells)} ", Option("ids"), f" for {n_curves} curves; give one for each"
        )
    index = group_rows(column)[0]
    if len(index) < n_curves:
        column.check(column.cells.duplicated(), "is repeated; each subject needs an id of its own")
    return index


def group_rows(column: Column) -> tuple[pd.Index, Indices, Indices | None]:
    """Group rows by id, in order of first appearance, keeping each subject's rows in order.

    Returns
    -------
    ids : pandas.Index
        The distinct ids.
    offsets : ndarray
        Where each id's rows start, once grouped, and where the last id's end.
    order : ndarray or None
        The rows in grouped order, or None where they stand so already.
    """
    keys = _keys(column)
    if np.all(keys[1:] >= keys[:-1]):
        order, offsets = None, _run_offsets(keys)
        first_rows = offsets[:-1]
    else:
        order, offsets = _sort_by_first_row(keys)
        first_rows = order[offsets[:-1]]
    ids = pd.Index(column.cells.array.take(first_rows), tupleize_cols=False)
    if isinstance(ids, pd.CategoricalIndex):
        ids = ids.categories.take(ids.codes)
    return ids, offsets, order


def row_owners(offsets: Indices, order: Indices | None) -> Indices:
    """The position of each row's subject, for rows as they stood before :func:`group_rows`."""
    owners = owners_of(offsets)
    if order is not None:
        owners[order] = owners.copy()
    return owners


def _keys(column: Column) -> Indices:
    """An integer for each row, equal where the ids are. Integer ids need no hashing."""
    cells = column.cells
    if isinstance(cells.dtype, pd.CategoricalDtype):
        keys, distinct = cells.array.codes, cells.array.categories
    elif cells.dtype.kind in "iu" and not cells.hasnans:
        return cells.to_numpy(np.intp)
    else:
        keys, distinct = pd.factorize(cells)
    column.check(keys < 0, _NO_ID)
    if distinct.dtype.kind == "O" and (blank := distinct.isin([""])).any():
        column.check(blank[keys], _NO_ID)
    return keys


def _sort_by_first_row(keys: Indices) -> tuple[Indices, Indices]:
    """The order and offsets that group equal keys.

    Each row becomes one integer: its key's first row in the high half and its own in the low.
    Sorting those in place is several times faster than a stable argsort.
    """
    low, high = int(keys.min()), int(keys.max())
    if high - low > 2 * len(keys):
        keys = pd.factorize(keys)[0]
    elif low < 0 or high > 2 * len(keys):
        keys = keys.astype(np.intp) - low
    rows = np.arange(len(keys), dtype=np.uint32)
    first = np.full(int(keys.max()) + 1, len(keys), dtype=np.uint32)
    np.minimum.at(first, keys, rows)
    packed = np.left_shift(first, 32, dtype=np.int64).take(keys)
    packed |= rows
    packed.sort()
    offsets = _run_offsets(np.right_shift(packed, 32, out=rows, casting="unsafe"))
    packed &= 2**32 - 1
    return packed, offsets


def _run_offsets(keys: Indices) -> Indices:
    edges = np.ones(len(keys) + 1, dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=edges[1:-1])
    return np.flatnonzero(edges)
