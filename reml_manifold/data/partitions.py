"""Curves held in the partitions of a Dask data frame. Dask is imported only when one is given."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import pandas as pd

from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import add
from reml_manifold.data.columns import match_label
from reml_manifold.data.curves import Curves, as_curves

# Sums meet on the workers in groups of this many, so one result reaches the client.
_FAN_IN = 16


def is_dask_frame(data: Any) -> bool:
    """Whether ``data`` is a Dask data frame."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "map_partitions")


class Partitions:
    """A Dask frame's curves, kept on the workers. Dask rebuilds any that a lost worker held."""

    def __init__(self, frame: Any) -> None:
        import dask

        pieces = _by_subject(frame, Axes()).to_delayed()
        self._parts = dask.persist(*map(dask.delayed(as_curves), pieces))

    def total(self, function: Callable[[Curves], Any]) -> Any:
        """Apply ``function`` to each partition's curves, and add up the results."""
        import dask

        sums = list(map(dask.delayed(function, name="total"), self._parts))
        while len(sums) > 1:
            groups = (sums[start : start + _FAN_IN] for start in range(0, len(sums), _FAN_IN))
            sums = [dask.delayed(reduce)(add, group) for group in groups]
        return sums[0].compute()


def map_subjects(frame: Any, function: Callable[[Any], pd.DataFrame], axes: Axes) -> Any:
    """Apply ``function`` lazily to pandas frames that each hold whole subjects."""
    frame = _by_subject(frame, axes)
    return frame.map_partitions(function, meta=function(frame._meta), clear_divisions=True)


def _by_subject(frame: Any, axes: Axes) -> Any:
    """Keep the three columns, and bring each subject's rows into one partition."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    as_curves(frame._meta, like=axes)  # This names a missing column at once.
    labels = list(frame.columns)
    names = [
        match_label(labels, getattr(axes, role)) or match_label(labels, role)
        for role in ("id", "time", "value")
    ]
    return frame[names].shuffle(on=names[0])
