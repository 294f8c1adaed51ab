"""Curves held in the partitions of a Dask data frame. Dask is imported only when one is given."""

import sys
import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import pandas as pd

from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import add
from reml_manifold.data.curves import Curves
from reml_manifold.data.long import find_labels, names_like
from reml_manifold.data.roles import IdNames, named_extras

# Sums meet on the workers in groups of this many, so one result reaches the client.
_FAN_IN = 16


def is_dask_frame(data: Any) -> bool:
    """Whether ``data`` is a Dask data frame."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "map_partitions")


def warn_user(warning: Warning) -> None:
    """Warn here and, if this is a cluster's worker, in the processes of its clients too."""
    sys.modules.get("distributed", warnings).warn(warning, stacklevel=3)


class Partitions:
    """The curves of a Dask data frame, kept on the workers.

    ``FunctionalPCA.fit`` takes a Dask frame directly. Build this to name the columns, as in
    :meth:`Curves.from_long`, or to group the rows by subject once for several fits. Dask rebuilds
    any part that a lost worker held.
    """

    def __init__(
        self,
        frame: Any,
        id: IdNames = "id",
        time: str = "time",
        value: str = "value",
        **extras: str | None,
    ) -> None:
        import dask

        names: dict[str, Any] = {"id": id, "time": time, "value": value} | named_extras(extras)
        build = dask.delayed(partial(Curves.from_long, **names), name="curves")
        self._parts = dask.persist(*map(build, _by_subject(frame, names).to_delayed()))
        self._steps: tuple[Callable[[Curves], Curves], ...] = ()

    def total(self, function: Callable[[Curves], Any]) -> Any:
        """Apply ``function`` to each partition's curves, and add up the results."""
        return _add_up(self._apply(*self._steps, function))

    def map(self, function: Callable[[Curves], Curves]) -> "Partitions":
        """The curves that ``function`` makes of each part. It runs anew in every pass."""
        mapped = copy(self)
        mapped._steps = (*self._steps, function)
        return mapped

    def frames(self, function: Callable[[Curves], pd.DataFrame]) -> Any:
        """A lazy Dask frame of the table that ``function`` makes of each part.

        To learn the table's columns, ``function`` is called here once, on no curves.
        """
        import dask.dataframe as dd

        _, empty = max(_add_up(self._apply(_outline)), key=lambda outline: outline[0])
        steps: list[Callable[[Curves], Any]] = [partial(_with_axes_if_blank, axes=empty.axes)]
        steps += [*self._steps, function]
        return dd.from_delayed(self._apply(*steps), _in_turn(steps, empty), verify_meta=False)

    def _apply(self, *steps: Callable[[Curves], Any]) -> list[Any]:
        import dask

        return list(map(dask.delayed(partial(_in_turn, steps), name="apply"), self._parts))


def map_subjects(frame: Any, function: Callable[[Any], pd.DataFrame], axes: Axes) -> Any:
    """Apply ``function`` lazily to pandas frames that each hold whole subjects.

    They keep the columns that ``as_curves(frame, like=axes, weighted=False)`` reads.
    """
    frame = _by_subject(frame, names_like(frame._meta, axes, weighted=False))
    return frame.map_partitions(function, meta=function(frame._meta), clear_divisions=True)


def _by_subject(frame: Any, names: dict[str, Any]) -> Any:
    """Keep the named columns, and bring each subject's rows into one partition."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    found = find_labels(list(frame.columns), names)
    ids = [label for role, label in found if role == "id"]
    return frame[[label for _, label in found]].shuffle(on=ids)


def _add_up(results: list[Any]) -> Any:
    import dask

    while len(results) > 1:
        groups = (results[start : start + _FAN_IN] for start in range(0, len(results), _FAN_IN))
        results = [dask.delayed(reduce)(add, group) for group in groups]
    return results[0].compute()


def _in_turn(steps: Sequence[Callable[[Any], Any]], curves: Curves) -> Any:
    return reduce(lambda result, step: step(result), steps, curves)


def _outline(curves: Curves) -> list[tuple[int, Curves]]:
    """How many measurements a part has, and the part without its curves."""
    return [(len(curves.values), curves[[]])]


def _with_axes_if_blank(curves: Curves, axes: Axes) -> Curves:
    """A part without measurements cannot tell that its column of text holds dates."""
    return curves if len(curves.values) else replace(curves, axes=axes)
