"""The user's outcomes, matched to the curves."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column, as_series, show
from reml_manifold.data.ids import joined_ids
from reml_manifold.errors import InputError


def match_outcomes(y: Any, ids: pd.Index) -> Array:
    """One outcome for each id, NaN where it is missing.

    A Series, a one-column data frame or a dict is matched by id, and anything else by position.
    An index of several levels stands for ids from several columns.
    """
    if y is None:
        raise InputError("y is None; give an outcome for each curve")
    if isinstance(y, Mapping):
        y = pd.Series(y)
    elif getattr(y, "shape", ())[1:] == (1,):
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asanyarray(y)[:, 0]
    if isinstance(y, pd.Series) and y.index.nlevels > 1 and ids.inferred_type == "string":
        levels = (Column.named(*level) for level in y.index.to_frame(allow_duplicates=True).items())
        y = y.set_axis(joined_ids(list(levels)).cells.astype(str).array)
    column = Column("y", as_series(y, "y"))
    values = column.numbers()
    if isinstance(y, pd.Series):
        return values if y.index.equals(ids) else _by_id(column, values, ids)
    if len(values) != len(ids):
        raise InputError(
            f"y has {len(values)} outcomes for {len(ids)} curves; give one for each, in the "
            f"order of curves.ids, or a Series indexed by id"
        )
    return values


def _by_id(column: Column, values: Array, ids: pd.Index) -> Array:
    labels = column.cells.index
    known = pd.Series(values, labels)
    if not labels.is_unique:
        known = known.groupby(level=0, sort=False, observed=True, dropna=False).first()
        differs = ~np.isnan(values) & (values != known.reindex(labels).to_numpy())
        column.check(differs, "differs from another outcome of that id; keep one for each subject")
    positions = known.index.get_indexer(ids)
    unmatched, spare = ids[positions < 0], known.index[~known.index.isin(ids)]
    if len(unmatched) and len(spare):
        remedy = "index y by id, or pass y.to_numpy() if it is in the order of curves.ids"
        if labels.dtype.kind == ids.dtype.kind == "O":
            remedy = "spell the ids alike in both"
        message = (
            f"outcomes are matched to curves by id, but their table lacks the id "
            f"{show(unmatched[0])} and holds {show(spare[0])}, the id of no curve; {remedy}"
        )
        # Row numbers 0, 1, … would pair the ids 1, 2, … with their neighbours' outcomes.
        if len(unmatched) == len(ids) or labels.equals(pd.RangeIndex(len(labels))):
            raise InputError(message)
        warnings.warn(message, stacklevel=4)
    return np.append(known.to_numpy(), np.nan)[positions]
