"""Curves seen at irregular times, stored end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """Noisy measurements of many subjects over time.

    Build one with :meth:`from_long`, :meth:`from_lists` or :meth:`from_wide`. Length and indexing
    go by curve, so scikit-learn splits it by subject.

    Attributes
    ----------
    ids : pandas.Index
        One id for each curve, in order of first appearance.
    offsets : ndarray
        Curve ``i`` is ``values[offsets[i]:offsets[i + 1]]``. It may be empty.
    values : ndarray
        All measurements, finite, curve after curve.
    stored_times : ndarray
        The time of each measurement or, where all curves share them, of the first curve's only.
    domain : tuple of float
        The range of the times. A subset keeps its parent's.
    axes : Axes
        The user's column names and kind of time.
    n_missing : int
        How many missing cells were left out.
    """

    ids: pd.Index
    offsets: Indices
    values: Array
    stored_times: Array
    domain: tuple[float, float]
    axes: Axes = field(default_factory=Axes)
    n_missing: int = 0

    @classmethod
    def from_long(
        cls, frame: Any, id: str = "id", time: str = "time", value: str = "value"
    ) -> "Curves":
        """Take a table with one row for each measurement."""
        codes, ids = pd.factorize(frame[id])
        times, values = frame[time].to_numpy(float), frame[value].to_numpy(float)
        return cls._from_rows(pd.Index(ids), codes, times, values, Axes(id, time, value))

    @classmethod
    def from_lists(cls, times: Sequence[Any], values: Sequence[Any], ids: Any = None) -> "Curves":
        """Take one array of times and one of values for each curve."""
        codes = np.repeat(np.arange(len(times)), [len(curve) for curve in times])
        ids = pd.RangeIndex(len(times)) if ids is None else pd.Index(ids)
        flat = (np.concatenate(column).astype(float) for column in (times, values))
        return cls._from_rows(ids, codes, next(flat), next(flat), Axes())

    @classmethod
    def from_wide(cls, matrix: Any, times: Any = None) -> "Curves":
        """Take a row for each curve and a column for each time. NaN is a missed visit."""
        matrix = np.array(matrix, dtype=float)
        n, m = matrix.shape
        grid = np.arange(m, dtype=float) if times is None else np.array(times, dtype=float)
        ids = pd.RangeIndex(n)
        if np.isnan(matrix).any():
            codes = np.repeat(np.arange(n), m)
            return cls._from_rows(ids, codes, np.tile(grid, n), matrix.ravel(), Axes())
        return cls(ids, np.arange(n + 1) * m, matrix.ravel(), grid, (grid.min(), grid.max()))

    @classmethod
    def _from_rows(
        cls, ids: pd.Index, codes: Indices, times: Array, values: Array, axes: Axes
    ) -> "Curves":
        rows = np.flatnonzero(~(np.isnan(times) | np.isnan(values)))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        offsets = np.append(0, np.bincount(codes[rows], minlength=len(ids)).cumsum())
        times, n_missing = times[rows], len(times) - len(rows)
        return cls(ids, offsets, values[rows], times, (times.min(), times.max()), axes, n_missing)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, key: Any) -> "Curves":
        chosen = np.atleast_1d(np.arange(len(self))[key])
        counts = self.counts[chosen]
        offsets = np.append(0, counts.cumsum())
        rows = np.repeat(self.offsets[chosen] - offsets[:-1], counts) + np.arange(offsets[-1])
        times = self.stored_times if self.grid is not None else self.stored_times[rows]
        return replace(
            self,
            ids=self.ids[chosen],
            offsets=offsets,
            values=self.values[rows],
            stored_times=times,
        )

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
        """Return the long table, with the columns ``id``, ``time`` and ``value``."""
        times = self.axes.from_numbers(self.times)
        return pd.DataFrame(
            {"id": self.ids.repeat(self.counts), "time": times, "value": self.values}
        )


def as_curves(data: Any) -> Curves:
    """Take ``Curves``, or a data frame with the columns ``id``, ``time`` and ``value``."""
    return data if isinstance(data, Curves) else Curves.from_long(data)
