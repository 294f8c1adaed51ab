"""Curves seen at irregular times, stored end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import Column
from reml_manifold.data.dates import read_times
from reml_manifold.data.ends import Ends
from reml_manifold.data.ids import unique_ids
from reml_manifold.data.long import Groups, names_like, split_long
from reml_manifold.data.matching import Roll, Source
from reml_manifold.data.ragged import gather, share_grid, to_offsets, to_positions
from reml_manifold.data.roles import IdNames, named_extras
from reml_manifold.data.wide import split_wide
from reml_manifold.errors import InputError, Option


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """Noisy measurements of many subjects over time.

    Build one with :meth:`from_long`, :meth:`from_lists` or :meth:`from_wide`, which check and copy
    the data. Length and indexing go by curve, so scikit-learn splits it by subject.

    Attributes
    ----------
    ids : pandas.Index
        One id for each curve, in order of first appearance.
    offsets : ndarray
        Curve ``i`` is ``values[offsets[i]:offsets[i + 1]]``. It may be empty.
    values : ndarray
        All measurements, finite, curve after curve. On a grid they go by rising time, and
        otherwise in the order given.
    stored_times : ndarray
        The time of each measurement or, where all curves share them, of the first curve's only.
    domain : tuple of float
        The range of the times, or NaN twice if there are none. A subset keeps its parent's.
    axes : Axes
        The user's column names and kind of time.
    n_missing : int
        How many measurements were left out for want of a time or a value.
    missing_counts : ndarray or None
        The same for each curve, where any were.
    columns : dict of ndarray
        What else is known of each measurement, by role and in the order of ``values``:
        ``"standard_error"``, where there is one.
    weights : ndarray or None
        Each curve's survey weight, where there are any.
    parent_times : ndarray or None
        For a subset, the earliest and latest few times of its parent. They tell whether a far
        time stretches the domain.
    source : Source or None
        For a subset, its parent's ids. They tell whether an index holds ids or row numbers.
    """

    ids: pd.Index
    offsets: Indices
    values: Array
    stored_times: Array
    domain: tuple[float, float]
    axes: Axes = field(default_factory=Axes)
    n_missing: int = 0
    missing_counts: Indices | None = None
    columns: dict[str, Array] = field(default_factory=dict)
    weights: Array | None = None
    parent_times: Array | None = None
    source: Source | None = None

    @classmethod
    def from_long(
        cls,
        frame: Any,
        id: IdNames = "id",
        time: str = "time",
        value: str = "value",
        **extras: str | None,
    ) -> "Curves":
        """Take a table with one row for each measurement, in any order.

        Parameters
        ----------
        frame : pandas or Polars data frame, or dict of columns
            Rows without a time or a value are left out and counted.
        id, time, value : str
            The columns' names, in any case. Times are numbers, dates or durations. ``id`` may be a
            list, such as ``["site", "patient"]``; the ids are then text, such as ``"Oslo/7"``.
        standard_error : str, optional
            The column of each measurement's known error, in the values' units. A fit adds it to
            the noise that it estimates.
        weight : str, optional
            The column of each subject's survey weight. One of a subject's rows is enough.

        Raises
        ------
        InputError
            Naming the column and the first row that cannot be read.
        """
        names = {"id": id, "time": time, "value": value} | named_extras(extras)
        return cls._from_groups(split_long(frame, names))

    @classmethod
    def from_lists(cls, times: Sequence[Any], values: Sequence[Any], ids: Any = None) -> "Curves":
        """Take one array of times and one of values for each curve.

        Parameters
        ----------
        times, values : sequence of array-like
            Of matching lengths. A pair of empty arrays is a subject with no visit.
        ids : array-like, optional
            One distinct id for each curve. The default is the index of ``times``, if that is a
            Series, or else 0, 1, 2, ….
        """
        try:
            counts, value_counts = ([len(part) for part in parts] for parts in (times, values))
        except TypeError:
            raise InputError(
                Option("times"),
                " and ",
                Option("values"),
                " must hold an array for each curve; for a single curve, pass "
                "[times] and [values], and for shared times use Curves.from_wide",
            ) from None
        if len(counts) != len(value_counts):
            raise InputError(
                Option("times"),
                f" has {len(counts)} curves but ",
                Option("values"),
                f" has {len(value_counts)}; give both an array for each curve",
            )
        if ids is None and isinstance(times, pd.Series):
            ids = times.index.to_flat_index()
        ids = unique_ids(ids, len(counts))
        Column(Option("ids"), pd.Series(ids), "position {}".format).check(
            np.not_equal(counts, value_counts),
            "has times and values of different lengths; give a time for each value",
        )
        numbers, kind, zone = read_times(Column.from_parts(Option("times"), times, ids))
        cells = Column.from_parts(Option("values"), values, ids)
        measured = {"time": numbers.copy(), "value": cells.numbers().copy()}
        axes = Axes(time_kind=kind, time_zone=zone)
        return cls._from_groups(Groups(ids, to_offsets(counts), measured, axes))

    @classmethod
    def from_wide(cls, matrix: Any, times: Any = None, ids: Any = None) -> "Curves":
        """Take a row for each curve and a column for each time.

        Parameters
        ----------
        matrix : array-like or data frame
            NaN, or a masked cell, is a missed visit.
        times : array-like, optional
            The time of each column. The default is a frame's headers, or else 0, 1, 2, ….
        ids : array-like, optional
            The id of each row. The default is a frame's column ``id``, or else its index.
        """
        ids, time_column, matrix = split_wide(matrix, times, ids)
        grid, kind, zone = read_times(time_column)
        time_column.check(np.isnan(grid), "is missing; give every column a time")
        axes = Axes(time_kind=kind, time_zone=zone)
        if np.any(grid[1:] < grid[:-1]):
            order = np.argsort(grid, kind="stable")
            grid, matrix = grid[order], matrix.take(order, axis=1)
        n, m = matrix.shape
        if matrix.size and not np.isnan(matrix.min()):
            return cls._assemble(ids, np.arange(n + 1) * m, grid.copy(), matrix.ravel(), axes)
        seen = ~np.isnan(matrix)
        counts = np.count_nonzero(seen, axis=1)
        used = seen.any(axis=0)
        on_grid = np.all(counts == used.sum())
        stored = grid[used] if on_grid else np.broadcast_to(grid, (n, m))[seen]
        return cls._assemble(ids, to_offsets(counts), stored, matrix[seen], axes, m - counts)

    @classmethod
    def _from_groups(cls, groups: Groups) -> "Curves":
        """Leave out missing measurements, and store shared times once."""
        ids, offsets, columns, axes, weights = groups
        absent, missing = np.isnan(columns["time"]) | np.isnan(columns["value"]), None
        if absent.any():
            dropped = np.searchsorted(np.flatnonzero(absent), offsets)
            offsets, missing = offsets - dropped, np.diff(dropped)
            columns = {role: column[~absent] for role, column in columns.items()}
        times = columns.pop("time")
        if len(ids) > 1 and len(times) and np.all(np.diff(offsets) == offsets[1]):
            times, order = share_grid(times.reshape(len(ids), -1))
            if order is not None:
                columns = {role: column.take(order) for role, column in columns.items()}
        curves = cls._assemble(ids, offsets, times, columns.pop("value"), axes, missing)
        return replace(curves, columns=columns, weights=weights)

    @classmethod
    def _assemble(
        cls,
        ids: pd.Index,
        offsets: Indices,
        times: Array,
        values: Array,
        axes: Axes,
        missing: Indices | None = None,
    ) -> "Curves":
        domain = (float(times.min()), float(times.max())) if len(times) else (np.nan, np.nan)
        return cls(ids, offsets, values, times, domain, axes, _total(missing), missing)

    def __getstate__(self) -> dict[str, Any]:
        """A subset that is stored or sent away takes no other subject's id along."""
        return vars(self) | {"source": None}

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, key: Any) -> "Curves":
        """Choose curves by position, slice or mask. A slice shares its parent's memory.

        A mask that is a Series is matched by id.
        """
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]  # as scikit-learn writes it
        if isinstance(key, pd.Series) and pd.api.types.infer_dtype(key) == "boolean":
            key = self.roll.one_each(key.astype("boolean"), "mask") > 0
        chosen: slice | Indices
        rows: slice | Indices
        if isinstance(key, slice) and key.step in (None, 1):
            start, stop, _ = key.indices(len(self))
            chosen = slice(start, max(start, stop))
            rows = slice(self.offsets[start], self.offsets[chosen.stop])
            offsets = self.offsets[start : chosen.stop + 1] - rows.start
        else:
            chosen = to_positions(key, len(self))
            offsets, rows = gather(self.offsets, chosen)
        missing = None if self.missing_counts is None else self.missing_counts[chosen]
        on_grid = self.grid is not None and len(offsets) > 1
        return replace(
            self,
            ids=self.ids[chosen] if isinstance(chosen, slice) else self.ids.take(chosen),
            offsets=offsets,
            values=self.values[rows],
            stored_times=self.stored_times if on_grid else self.stored_times[rows],
            n_missing=_total(missing),
            missing_counts=missing,
            columns={role: column[rows] for role, column in self.columns.items()},
            weights=None if self.weights is None else self.weights[chosen],
            parent_times=self._outer_times,
            source=self.roll.source,
        )

    @property
    def roll(self) -> Roll:
        """What matches a Series to these curves by id."""
        return Roll(self.ids, self.source or Source(self.ids, len(self.values)))

    @cached_property
    def _outer_times(self) -> Array:
        return Ends.of(self.stored_times).outer if self.parent_times is None else self.parent_times

    def without(self, rows: Indices) -> "Curves":
        """The same curves and domain, less the measurements at these rising, distinct positions."""
        if not len(rows):
            return self
        kept = np.ones(len(self.values), bool)
        kept[rows] = False
        offsets, times = self.offsets - np.searchsorted(rows, self.offsets), self.times[kept]
        if len(times) and np.all(np.diff(offsets) == offsets[1]):
            grid, order = share_grid(times.reshape(len(self), -1))
            times = grid if order is None else times
        columns = {role: column[kept] for role, column in self.columns.items()}
        return replace(
            self, offsets=offsets, values=self.values[kept], stored_times=times, columns=columns
        )

    def owners(self, rows: Indices) -> Indices:
        """The position of the curve that holds each of these measurements."""
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def id_at(self, row: int) -> Any:
        """The id of the curve that holds this measurement."""
        return self.ids[self.owners(np.array([row]))[0]]

    def times_at(self, rows: Indices | slice) -> Array:
        """The times of these measurements, as numbers."""
        if self.grid is None:
            return self.stored_times[rows]
        return self.grid[np.r_[rows] % len(self.grid)]

    def __repr__(self) -> str:
        facts = [f"{len(self):,} curves", f"{len(self.values):,} measurements"]
        if self.grid is not None:
            facts.append(f"a grid of {len(self.grid):,} times")
        if len(self.values):
            ends = self.axes.from_numbers(np.array(self.domain))
            low, high = (f"{end:.10g}" if isinstance(end, float) else str(end) for end in ends)
            facts.append(f"{self.axes.time} from {low} to {high}")
        if self.n_missing:
            facts.append(f"{self.n_missing:,} missing")
        return f"Curves({', '.join(facts)})"

    @property
    def shape(self) -> tuple[int]:
        """The number of curves, as scikit-learn asks for it."""
        return (len(self),)

    @cached_property
    def counts(self) -> Indices:
        """The number of measurements of each curve."""
        return np.diff(self.offsets)

    @property
    def grid(self) -> Array | None:
        """The times that all curves share, if they do; ``values`` then reshapes to a matrix."""
        return self.stored_times if len(self.stored_times) < len(self.values) else None

    @property
    def times(self) -> Array:
        """The time of each measurement, as numbers."""
        return self.stored_times if self.grid is None else np.tile(self.grid, len(self))

    def to_frame(self) -> pd.DataFrame:
        """Return the long table: ``id``, ``time``, ``value``, and any further column by its role.

        To read ``standard_error`` or ``weight`` back, name it in :meth:`from_long`.
        """
        times = self.axes.from_numbers(self.times)
        table = {"id": self.ids.repeat(self.counts), "time": times, "value": self.values}
        weights = {} if self.weights is None else {"weight": self.weights.repeat(self.counts)}
        return pd.DataFrame(table | self.columns | weights)


def as_curves(data: Any, like: Axes | None = None, *, weighted: bool = True) -> Curves:
    """Take curves in any form that needs no further explanation.

    Parameters
    ----------
    data : Curves, data frame, dict of columns, or scikit-fda's FDataGrid or FDataIrregular
        A table has the columns ``id``, ``time`` and ``value``. No other is read, whatever its
        name.
    like : Axes, optional
        A fitted model's axes. A table may then use their column names, and gives the standard
        errors and weights that they name, where it has them. Times of another kind are refused.
    weighted : bool
        Whether to read a table's weights. Predictions need none.
    """
    if isinstance(data, Curves):
        curves = data
    elif hasattr(data, "dim_codomain"):
        curves = _from_scikit_fda(data)
    else:
        curves = Curves.from_long(data, **names_like(data, like or Axes(), weighted))
    if like is None or like.is_same_kind(curves.axes):
        return curves
    if len(curves.values):
        like.check_same_kind(curves.axes)
    # An empty column of text shows no kind. Filled, it would give the model's, in UTC if zoned.
    axes = replace(curves.axes, time_kind=like.time_kind, time_zone=like.time_zone and "UTC")
    return replace(curves, axes=axes)


def _from_scikit_fda(data: Any) -> Curves:
    if (data.dim_domain, data.dim_codomain) != (1, 1):
        raise InputError(
            f"curves have one value at each time, got {data.dim_codomain} values over "
            f"{data.dim_domain} dimensions; choose one with .coordinates[k]"
        )
    names = data.sample_names
    ids = None if None in names or len(set(names)) < len(names) else list(names)
    if hasattr(data, "data_matrix"):
        return Curves.from_wide(data.data_matrix[..., 0], data.grid_points[0], ids)
    if not hasattr(data, "start_indices"):
        raise InputError(f"{type(data).__name__} holds no measurements; call .to_grid() first")
    times, values = (np.split(a[:, 0], data.start_indices[1:]) for a in (data.points, data.values))
    return Curves.from_lists(times, values, ids)


def _total(counts: Indices | None) -> int:
    return 0 if counts is None else int(counts.sum())
