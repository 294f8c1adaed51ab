"""A model's tables for curves that may hold slips."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Indices
from reml_manifold.data.curves import Curves
from reml_manifold.inference.trajectories import Targets
from reml_manifold.screening.limits import Limits, outside

Table = Callable[[Curves], pd.DataFrame]


def of_admitted(limits: Limits, function: Callable[[Curves], Any], curves: Curves) -> Any:
    """The function's result for the curves without their slips."""
    return function(limits.admit(curves))


def at_near_visits(
    limits: Limits, table: Callable[..., pd.DataFrame], curves: Curves, targets: Targets
) -> pd.DataFrame:
    """Predictions at subjects' own visits, with NaN at a far time."""
    far, curves = outside(targets.times, limits.times), limits.admit(curves)
    if not len(far):
        return table(curves, targets)
    near: list[Any] = [part if part is None else np.delete(part, far) for part in targets]
    rows = table(curves, Targets(*near))
    ids, times = curves.ids.take(targets.owners), curves.axes.from_numbers(targets.times)
    return _with_gaps(rows, far).assign(id=ids, time=times)


def of_every_row(limits: Limits, table: Table, curves: Curves) -> pd.DataFrame:
    """A table that adds columns to the measurements, with NaN in them at a far time."""
    far = limits.far_times(curves)
    if not len(far):
        return table(curves)
    return _with_gaps(table(curves.without(far)), far).assign(**curves.to_frame())


def of_every_subject(limits: Limits, table: Table, curves: Curves) -> pd.DataFrame:
    """The subjects' distances, with NaN for one that has a far time."""
    far = limits.far_times(curves)
    rows = table(curves.without(far))
    if len(far):
        rows.loc[curves.ids[np.unique(curves.owners(far))], ["distance", "p_value"]] = np.nan
        rows["n_points"] = pd.Series(curves.counts, curves.ids)
    return rows


def _with_gaps(rows: pd.DataFrame, gaps: Indices) -> pd.DataFrame:
    places = np.arange(len(rows) + len(gaps))
    return rows.set_axis(np.delete(places, gaps)).reindex(places)
