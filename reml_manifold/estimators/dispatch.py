"""One table-making function, run on curves in whichever form the user holds them."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import Collection, InMemory
from reml_manifold.data.columns import show
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.long import names_like
from reml_manifold.data.partitions import Partitions, is_dask_frame, map_subjects
from reml_manifold.data.visits import Visits
from reml_manifold.errors import InputError, Option
from reml_manifold.fitting.threads import one_blas_thread
from reml_manifold.inference.trajectories import Targets


def as_collection(data: Any, like: Axes | None = None, weighted: bool = True) -> Collection:
    """Curves, a table, a Dask frame or its partitions, as curves that can be summed over."""
    if is_dask_frame(data):
        return Partitions(data, **names_like(data._meta, like or Axes(), weighted))
    return (
        data if isinstance(data, Partitions) else InMemory(as_curves(data, like, weighted=weighted))
    )


def by_subject(function: Callable[[Curves], Any], data: Any, axes: Axes) -> Any:
    """The function's table: lazy for a Dask frame or its partitions, and otherwise in memory."""
    of_part = partial(_of_part, function, axes)
    if isinstance(data, Partitions):
        return data.frames(of_part)
    return map_subjects(data, of_part, axes) if is_dask_frame(data) else of_part(data)


def gathered(
    function: Callable[[Curves], Any], data: Any, axes: Axes, weighted: bool = True
) -> list[Any]:
    """The function's result for each part of the data, brought to this process."""
    parts = as_collection(data, axes, weighted)
    return parts.total(partial(_listed, partial(_of_part, function, axes)))


def at_visits(function: Callable[..., pd.DataFrame], data: Any, table: Any, axes: Axes) -> Any:
    """The rows of ``function(curves, targets)`` for a table of visits, in the table's order."""
    visits = Visits.of(table, axes)
    parts = gathered(partial(_of_visits, function, visits), data, axes, weighted=False)
    rows = pd.concat([part for part, _ in parts])
    unknown = visits.ids.delete(rows.index).unique()
    if len(unknown):
        lack = f" holds the id {show(unknown[0])}, which the curves lack"
        if not len(rows) and any(count for _, count in parts):
            raise InputError(Option("times"), f"{lack}, as they do all its ids; spell them alike")
        warnings.warn(
            f"The table of times{lack}. Such subjects, {len(unknown):,} in all, get the "
            "population's curve and band.",
            stacklevel=3,
        )
        unseen = Curves.from_wide(np.full((len(unknown), 1), np.nan), ids=unknown)
        rows = pd.concat([rows, _of_visits(function, visits, replace(unseen, axes=axes))[0]])
    return rows.sort_index().set_axis(visits.labels)


def _of_visits(function: Callable[..., pd.DataFrame], visits: Visits, curves: Curves) -> Any:
    """The rows for these curves' visits, indexed by their places; and the number of curves."""
    owners = curves.ids.get_indexer(visits.ids)
    own = np.flatnonzero(owners >= 0)
    errors = None if visits.errors is None else visits.errors[own]
    return function(curves, Targets(visits.times[own], owners[own], errors)).set_axis(own), len(
        curves
    )


def _of_part(function: Callable[[Curves], Any], axes: Axes, data: Any) -> Any:
    with one_blas_thread():
        return function(as_curves(data, like=axes, weighted=False))


def _listed(function: Callable[[Curves], Any], curves: Curves) -> list[Any]:
    return [function(curves)]
