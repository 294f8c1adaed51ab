"""Curves held in the partitions of a Dask data frame. Dask is imported only when one is given."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import pandas as pd

from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import add
from reml_manifold.data.columns import match_label, require_label
from reml_manifold.data.curves import Curves

# Sums meet on the workers in groups of this many, so one result reaches the client.
_FAN_IN = 16


def is_dask_frame(data: Any) -> bool:
    """Whether ``data`` is a Dask data frame."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "map_partitions")


class Partitions:
    """The curves of a Dask data frame, kept on the workers.

    ``FunctionalPCA.fit`` takes a Dask frame directly. Build this to name the columns, or to group
    the rows by subject once for several fits. Dask rebuilds any part that a lost worker held.
    """

    def __init__(
        self, frame: Any, id: str = "id", time: str = "time", value: str = "value"
    ) -> None:
        import dask

        pieces = _by_subject(frame, Axes(id, time, value)).to_delayed()
        build = dask.delayed(
            partial(Curves.from_long, id=id, time=time, value=value), name="curves"
        )
        self._parts = dask.persist(*map(build, pieces))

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
    labels = list(frame.columns)
    names = [
        match_label(labels, getattr(axes, role)) or require_label(labels, role, role)
        for role in ("id", "time", "value")
    ]
    return frame[names].shuffle(on=names[0])
