"""Outcomes, masks and weights that come as a Series: matched to the curves by its index.

An index of integers without a name may hold ids, or the row numbers that pandas gives by default.
The ids of the curves from which a subset was cut help to tell which.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column, show
from reml_manifold.data.ids import joined_ids
from reml_manifold.errors import InputError

_REORDER = (
    "scikit-learn pairs and splits by position, so first put y in the order of the curves: "
    "y = y.reindex(curves.ids) if it is indexed by id, or y = y.to_numpy() if it is in that order"
)


class Source(NamedTuple):
    """The ids of a set of curves before any was chosen from it, and its measurements' count."""

    ids: pd.Index
    n_rows: int


@dataclass(frozen=True)
class Roll:
    """The ids of some curves, and their source."""

    ids: pd.Index
    source: Source

    def outcomes(self, column: Column) -> Array:
        """The number of each curve, or NaN where the column's index lacks its id."""
        labels = self._labels(column.cells)
        if labels.equals(self.ids):
            return column.numbers()
        lacking, spare = self.ids[~self.ids.isin(labels)], labels[~labels.isin(self.ids)]
        are_rows = self._are_rows(labels)
        if len(lacking) and len(spare):
            message = (
                f"outcomes are matched to curves by id, but their table lacks the id "
                f"{show(lacking[0])} and holds {show(spare[0])}, the id of none of these curves; "
            )
            if len(labels) == len(self.ids) < len(self.source.ids):
                raise InputError(message + _REORDER)
            is_text = labels.dtype.kind == self.ids.dtype.kind == "O"
            message += "spell the ids alike in both" if is_text else _mend("y")
            if are_rows or len(lacking) == len(self.ids) or _is_default(labels):
                raise InputError(message)
            warnings.warn(message, stacklevel=4)
        elif are_rows:
            raise InputError(_doubt("y"))
        elif _is_default(labels) and not len(lacking) + len(spare):
            warnings.warn(f"y is matched by id, but {_doubt('y')}", stacklevel=4)
        return self._look_up(column, labels, "outcome")

    def one_each(self, cells: pd.Series, name: str) -> Array:
        """A number for every curve: by id or, if the index numbers a table's rows, by position."""
        column, labels = Column(name, cells), self._labels(cells)
        column.check(cells.isna(), "is empty; fill it in")
        if labels.equals(self.ids):
            return column.numbers()
        lacking, same_length = self.ids[~self.ids.isin(labels)], len(labels) == len(self.ids)
        if len(lacking) and same_length and _may_be_rows(labels):
            return column.numbers()
        if self._are_rows(labels) or (same_length and _is_default(labels)):
            raise InputError(_doubt(name))
        if len(lacking):
            raise InputError(
                f"{name} is matched to the curves by id, but lacks the id {show(lacking[0])}; "
                f"give every curve an entry: {_mend(name)}"
            )
        return self._look_up(column, labels, "entry")

    def check_order(self, y: pd.Series | pd.DataFrame) -> None:
        """Refuse outcomes by id in another order, which a later step would pair by position."""
        labels, source = self._labels(y), self.source.ids
        if len(labels) != len(self.ids) or labels.equals(self.ids):
            return
        are_ids = labels.isin(source)
        if _may_be_rows(labels):
            rows = pd.RangeIndex(len(source))
            in_step = labels.isin(rows).all() and source.take(labels).equals(self.ids)
            if not are_ids.all() or (in_step and not rows.isin(source).all()):
                return
        if are_ids.any():
            raise InputError(f"y holds the curves' ids in another order; {_REORDER}")

    def _labels(self, cells: pd.Series | pd.DataFrame) -> pd.Index:
        """The index, spelt as the ids are: several levels stand for ids from several columns."""
        index = cells.index
        if self.ids.inferred_type != "string":
            return index
        if index.nlevels > 1:
            levels = (Column.named(*item) for item in index.to_frame(allow_duplicates=True).items())
            return pd.Index(joined_ids(list(levels)).cells.astype(str).array)
        return index.astype(str) if index.dtype.kind in "iu" and index.name is not None else index

    def _are_rows(self, labels: pd.Index) -> bool:
        """Whether integers that are not all ids bear a mark of row numbers.

        They start at 0 and the ids do not, or there is one for each measurement, or they miss most
        of the curves.
        """
        if not _may_be_rows(labels) or labels.isin(self.source.ids).all():
            return False
        return bool(
            (0 in labels and 0 not in self.source.ids)
            or len(labels) >= self.source.n_rows
            or self.ids.isin(labels).mean() < 0.5
        )

    def _look_up(self, column: Column, labels: pd.Index, noun: str) -> Array:
        owners, distinct = labels.factorize(use_na_sentinel=False)
        numbers = column.numbers() if labels.is_unique else column.one_for_each(owners, noun)
        return np.append(numbers, np.nan)[distinct.get_indexer(self.ids)]


def _may_be_rows(labels: pd.Index) -> bool:
    return labels.name is None and labels.dtype.kind in "iu"


def _is_default(labels: pd.Index) -> bool:
    return _may_be_rows(labels) and labels.equals(pd.RangeIndex(len(labels)))


def _doubt(name: str) -> str:
    return f"the index of {name} looks like a table's row numbers; {_mend(name)}"


def _mend(name: str) -> str:
    return (
        f"index {name} by id, with table.set_index('id') or, if it holds ids, "
        f"{name}.rename_axis('id'); or pass {name}.to_numpy() if it is in the order of curves.ids"
    )
