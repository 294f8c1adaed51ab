"""One column of the user's data: found by name, read as numbers, and blamed by row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array, Indices
from reml_manifold.errors import InputError, Option

_WORDS = ("NA", "N/A", "N.A.", "#N/A", "<NA>", "NaN", "NaT", "Null", "None", "Missing")
MISSING = frozenset(
    {"", ".", "-", "–", "—", "?", "\\N"}
    | {spelling for word in _WORDS for spelling in (word, word.lower(), word.upper())}
)


@dataclass(frozen=True)
class Column:
    """Cells, with the words that lead the user to a bad one.

    Attributes
    ----------
    title : str or Option
        What the user calls the cells, such as ``"column 'day'"``, or the option that gave them.
    cells : pandas.Series
        The data, never changed.
    place : callable, optional
        Describes a position. The default gives the row's label.
    label : optional
        The column's label, where the cells come from a table.
    """

    title: str | Option
    cells: pd.Series
    place: Callable[[int], str] | None = None
    label: Any = None

    @classmethod
    def named(cls, label: Any, cells: Any) -> "Column":
        """Wrap the cells that stand under ``label`` in a table."""
        title = f"column {show(label)}"
        return cls(title, as_series(cells, title), label=label)

    @classmethod
    def from_frame(cls, frame: Any, name: Any, role: str) -> "Column":
        """Take the column, or the level of a pandas index, that plays ``role``."""
        labels = column_labels(frame)
        if isinstance(frame, pd.DataFrame) and match_label(labels, name) is None:
            level = match_label(frame.index.names, name)
            if level is not None:
                cells = pd.Series(frame.index.get_level_values(level))
                return cls(f"index {level!r}", cells, label=level)
        label = require_label(labels, name, role)
        return cls.named(label, frame[label])

    @classmethod
    def from_parts(cls, title: str | Option, parts: Sequence[Any], ids: pd.Index) -> "Column":
        """Join one array for each id, end to end."""
        plain = (list, tuple, np.ndarray)
        filled = (part for part in parts if len(part))
        arrays = [np.asarray(p) if type(p) in plain else as_series(p, title) for p in filled]
        kinds = {a.dtype.kind if isinstance(a, np.ndarray) and a.ndim == 1 else "?" for a in arrays}
        if kinds <= set("fiu") or kinds in ({"M"}, {"m"}, {"O"}, {"U"}):
            cells = as_series(np.concatenate(arrays or [[]]), title)
        else:
            cells = pd.concat([as_series(array, title) for array in arrays], ignore_index=True)

        def place(position: int) -> str:
            starts = np.cumsum([0, *map(len, parts)])
            curve = np.searchsorted(starts, position, side="right") - 1
            return f"curve {show(ids[curve])}, position {position - starts[curve]}"

        return cls(title, cells, place)

    def check(self, bad: Any, *complaint: str | Option) -> None:
        """Raise an InputError that names the first cell where ``bad`` holds, if there is one."""
        if np.any(bad):
            first = int(np.argmax(bad))
            row = None if self.place else self.cells.index[first : first + 1].tolist()[0]
            place = self.place(first) if self.place else f"row {show(row)}"
            cell = self.cells.iloc[first]
            subject = "the cell" if pd.isna(cell) is True else show(cell)
            raise InputError(
                self.title, f", {place}: {subject} ", *complaint, column=self.label, row=row
            )

    def text(self) -> pd.Series:
        """The cells as stripped text, with NaN for every spelling of a missing value."""
        text = self.cells.astype(str).str.strip()
        return text.mask(self.cells.isna() | text.isin(MISSING))

    def numbers(self) -> Array:
        """The cells as floats: finite, or NaN where missing. May share the user's memory."""
        cells = self.cells.infer_objects() if self.cells.dtype == object else self.cells
        if cells.dtype.kind not in "fiub":
            cells = self.text()
            unread = pd.to_numeric(cells, errors="coerce").isna() & cells.notna()
            self.check(unread, "is not a number; correct it or leave it empty")
        blank = {} if isinstance(cells.dtype, np.dtype) else {"na_value": np.nan}
        numbers = cells.to_numpy(float, **blank)
        self.check(np.isinf(numbers), "is not finite; correct it or leave it empty")
        return numbers

    def one_for_each(self, owners: Indices, noun: str) -> Array:
        """The number on which each subject's rows agree, or NaN where all are blank.

        ``owners`` numbers each row's subject, from zero and without gaps.
        """
        numbers = self.numbers()
        first = pd.Series(numbers).groupby(owners).first().to_numpy(copy=True)
        self.check(
            np.abs(numbers - first[owners]) > 0,
            f"differs from this subject's earlier {noun}; give each subject one",
        )
        return first


def as_series(data: Any, title: str | Option) -> pd.Series:
    """Wrap a list, an array, a masked array, or a column of pandas or Polars."""
    if isinstance(data, pd.Series):
        return data
    if zone := getattr(getattr(data, "dtype", None), "time_zone", None):
        return pd.Series(data.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
    if hasattr(data, "to_numpy") and not isinstance(
        data, pd.Index | pd.api.extensions.ExtensionArray
    ):
        data = data.to_numpy()
    if getattr(data, "ndim", 1) != 1:
        raise InputError(title, f" must have one dimension, got the shape {data.shape}")
    return pd.Series(data, copy=False, dtype=None if len(data) or hasattr(data, "dtype") else float)


def check_lengths(columns: Sequence[Column]) -> None:
    """Refuse columns that cannot be those of one table."""
    if len({len(column.cells) for column in columns}) > 1:
        lengths = ", ".join(f"{len(column.cells)} in {column.title}" for column in columns)
        raise InputError(f"the columns must have the same number of rows, got {lengths}")


def column_labels(frame: Any) -> list[Any]:
    """The column names of a data frame or a dict of columns."""
    if isinstance(frame, Mapping):
        return list(frame)
    if hasattr(type(frame), "collect"):
        raise InputError("expected a table in memory, got a lazy one; call .collect() first")
    if not hasattr(frame, "columns"):
        raise InputError(
            f"expected curves or a table with a row for each measurement, got "
            f"{type(frame).__name__}; use Curves.from_wide for a matrix, Curves.from_lists for "
            f"lists, and read_curves for a file"
        )
    return list(frame.columns)


def fold(name: Any) -> str:
    """A name without its case and outer spaces."""
    return str(name).strip().casefold()


def match_label(labels: Iterable[Any], name: Any) -> Any:
    """The label that is ``name``, or else differs only in case and outer spaces, or else None."""
    close = [label for label in labels if fold(label) == fold(name)]
    matches = [label for label in close if label == name] or close
    if len(matches) > 1:
        raise InputError(
            f"the columns {matches} all match {name!r}; rename all but one", column=name
        )
    return matches[0] if matches else None


def require_label(labels: Sequence[Any], name: Any, role: str) -> Any:
    """As :func:`match_label`, but refuse a missing column."""
    label = match_label(labels, name)
    if label is None:
        listed = ", ".join(map(show, labels[:12])) + (", …" if len(labels) > 12 else "")
        raise InputError(
            f"no column {name!r} among [{listed}]; name the right one with ",
            Option(role, ""),
            column=name,
        )
    return label


def show(item: Any) -> str:
    """A cell or a label, fit for a one-line message."""
    return repr(str(item)[:60]) if isinstance(item, str) else " ".join(str(item).split())[:60]
