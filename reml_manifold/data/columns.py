"""One column of the user's data: found by name, read as numbers, and blamed by row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError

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
    title : str
        What the user calls the cells, such as ``"column 'day'"``.
    cells : pandas.Series
        The data, never changed.
    place : callable, optional
        Describes a position. The default gives the row's label.
    """

    title: str
    cells: pd.Series
    place: Callable[[int], str] | None = None

    @classmethod
    def from_frame(cls, frame: Any, name: Any, role: str) -> "Column":
        """Take the column, or the level of a pandas index, that plays ``role``."""
        labels = column_labels(frame)
        if isinstance(frame, pd.DataFrame) and match_label(labels, name) is None:
            level = match_label(frame.index.names, name)
            if level is not None:
                return cls(f"index {level!r}", pd.Series(frame.index.get_level_values(level)))
        label = require_label(labels, name, role)
        title = f"column {label!r}"
        return cls(title, as_series(frame[label], title))

    @classmethod
    def from_parts(cls, title: str, parts: Sequence[Any], ids: pd.Index) -> "Column":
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

    def check(self, bad: Any, complaint: str) -> None:
        """Raise a ValueError that names the first cell where ``bad`` holds, if there is one."""
        if np.any(bad):
            first = int(np.argmax(bad))
            place = self.place(first) if self.place else f"row {show(self.cells.index[first])}"
            cell = self.cells.iloc[first]
            subject = "the cell" if pd.isna(cell) is True else show(cell)
            raise InputError(f"{self.title}, {place}: {subject} {complaint}")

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


def as_series(data: Any, title: str) -> pd.Series:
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
        raise InputError(f"{title} must have one dimension, got the shape {data.shape}")
    return pd.Series(data, copy=False, dtype=None if len(data) else float)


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
        raise InputError(f"the columns {matches} all match {name!r}; rename all but one")
    return matches[0] if matches else None


def require_label(labels: Sequence[Any], name: Any, role: str) -> Any:
    """As :func:`match_label`, but refuse a missing column."""
    label = match_label(labels, name)
    if label is None:
        listed = ", ".join(map(show, labels[:12])) + (", …" if len(labels) > 12 else "")
        raise InputError(f"no column {name!r} among [{listed}]; name the right one with {role}=")
    return label


def show(item: Any) -> str:
    """A cell or a label, fit for a one-line message."""
    return repr(str(item)[:60]) if isinstance(item, str) else " ".join(str(item).split())[:60]
