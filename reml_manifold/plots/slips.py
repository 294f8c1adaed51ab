"""Rows that a model sets aside: kept out of a plot's data and limits, and marked on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.ragged import gather
from reml_manifold.plots.thinning import some_of
from reml_manifold.screening import listing

if TYPE_CHECKING:
    from reml_manifold.estimators.fpca import FunctionalPCA

_MOST_MARKS = 500


class Sifted(NamedTuple):
    """The curves without their slips; each far row's id, time and value; and the copies' number."""

    kept: Curves
    ids: pd.Index
    times: Array
    values: Array
    n_copies: int = 0

    @property
    def n_entries(self) -> int:
        """How many lines :meth:`mark` adds to a legend."""
        return bool(len(self.ids)) + bool(self.n_copies)

    def of(self, kept: Curves) -> Sifted:
        """The same for some of the subjects, without the count of copies."""
        own = self.ids.isin(kept.ids)
        return Sifted(kept, self.ids[own], self.times[own], self.values[own])

    def mark(self, ax: Axes, x: Array, y: Array) -> list[tuple[Any, str]]:
        """Cross each far row's place, or the nearest edge of the axes. Return legend entries.

        Call it last, since it fixes the limits. A row whose place is NaN is only counted.
        """
        entries = []
        if count := len(self.ids):
            ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
            shown = some_of(count, _MOST_MARKS)
            places = x[shown].clip(*ax.get_xbound()), y[shown].clip(*ax.get_ybound())
            (crosses,) = ax.plot(*places, "X", color="black", mec="white", ms=9, clip_on=False)
            crosses.set(zorder=6, in_layout=False)
            entries.append((crosses, f"{count:,} far row{'s' * (count > 1)} set aside"))
        if self.n_copies:
            words = f"{self.n_copies:,} {listing.COPY}{'s' * (self.n_copies > 1)} set aside"
            entries.append((Line2D([], [], linestyle=""), words))
        return entries


def sift(model: FunctionalPCA, data: Any) -> Sifted:
    """Take out the rows that the fit set aside, and those that its predictions would."""
    if isinstance(data, Sifted):
        return data
    listed, curves = model.set_aside_, as_curves(data, model.axes_, weighted=False)
    is_copy = listed["reason"] == listing.COPY
    found = [_find(curves, listed[~is_copy]).index, *model.limits_.slips(curves).values()]
    far = np.unique(np.concatenate(found))
    places = curves.ids.take(curves.owners(far)), curves.times_at(far), curves.values[far]
    copies = _copies(curves := curves.without(far), listed[is_copy])
    return Sifted(curves.without(copies), *places, len(copies))


def _find(curves: Curves, listed: pd.DataFrame) -> pd.DataFrame:
    """The rows that equal a listed one, by position, with how often it is listed as ``count``."""
    if listed.empty:
        return pd.DataFrame(columns=["owner", "time", "value", "count"], index=np.empty(0, np.intp))
    listed = listed.assign(owner=curves.ids.get_indexer(listed["id"])).query("owner >= 0")
    rows = gather(curves.offsets, np.unique(listed["owner"]))[1]
    times = curves.axes.from_numbers(curves.times_at(rows))
    keys = {"owner": curves.owners(rows), "time": times, "value": curves.values[rows]}
    counts = listed.value_counts(list(keys))
    return pd.DataFrame(keys, rows).join(counts, list(keys), how="inner").sort_index()


def _copies(curves: Curves, listed: pd.DataFrame) -> Indices:
    """Of each run of equal rows, as many as are listed, but never the first."""
    rows = _find(curves, listed)
    place = rows.groupby(["owner", "time", "value"]).cumcount()
    return rows.index[(place > 0) & (place <= rows["count"])].to_numpy()
