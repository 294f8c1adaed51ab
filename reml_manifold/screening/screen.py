"""The whole screening of a fit's data: far times, then impossible values, then copied rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reml_manifold.arrays import Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import Collection
from reml_manifold.data.curves import Curves
from reml_manifold.data.ends import DEPTH, EVERYWHERE, Ends, Window
from reml_manifold.screening import constants, listing
from reml_manifold.screening.copies import find_copies
from reml_manifold.screening.gaps import fence, peel
from reml_manifold.screening.limits import Limits
from reml_manifold.screening.witnesses import is_real


class Screened(NamedTuple):
    """The curves to fit, the limits for later curves, and the rows set aside, if there are any."""

    data: Collection
    limits: Limits = Limits()
    rows: pd.DataFrame | None = None


def screen(data: Collection, domain: Any) -> Screened:
    """Set slips aside. No time is far within ``domain``, which is the user's option."""
    tables: list[pd.DataFrame] = []

    def without(reason: str, pick: Callable[[Curves], Indices]) -> Collection:
        found = data.total(partial(_listed, reason, pick))
        tables.extend(found)
        return data.map(partial(_without, pick)) if found else data

    times, kept_domain = _time_limits(data, domain)
    if times != EVERYWHERE:
        data = without(listing.FAR_TIME, Limits(times=times).far_times)
        data = data.map(partial(_with_domain, kept_domain))
    rest, fences = peel(data, "value", partial(is_real, data))
    if not rest.count:
        return Screened(data)
    if fences != EVERYWHERE:
        data = without(listing.IMPOSSIBLE, Limits(fences).far_values)
    # Among few distinct values, ties say nothing.
    if len(rest.outer) >= DEPTH and (copies := find_copies(data)):
        data = without(listing.COPY, copies)
    limits = Limits((fence("value", rest, -1), fence("value", rest, 1)), times, rest.mean)
    return Screened(data, limits, pd.concat(tables, ignore_index=True) if tables else None)


def _time_limits(data: Collection, domain: Any) -> tuple[Window, Window]:
    """The fences past which there are far times, and the range of all the other times.

    A subset has its parent's domain, so the parent's outermost times count too.
    """
    rest, fences = peel(data, "time", partial(is_real, data))
    if not rest.count:
        return EVERYWHERE, EVERYWHERE
    parents, (axes, *_) = data.total(_parents_and_axes)
    known = np.append(rest.outer, parents.outer)
    limits, given = list(fences), None if domain is None else axes.to_domain(domain)
    for side, sign in enumerate((-1, 1)):
        limit = fence("time", rest, sign)
        if 0 < np.count_nonzero(sign * parents.outer > sign * limit) < constants.SEVERAL:
            limits[side] = limit
        if given is not None and sign * given[side] > sign * limits[side]:
            all_inside = np.max(sign * parents.outer) <= sign * given[side]
            limits[side] = sign * np.inf if all_inside else given[side]
    near = known[(known >= limits[0]) & (known <= limits[1])]
    return (limits[0], limits[1]), (float(near.min()), float(near.max()))


def _parents_and_axes(curves: Curves) -> tuple[Ends, list[Axes]]:
    """The outermost times behind a part's domain, and its axes if it has measurements."""
    if not len(curves.values):
        return Ends(np.empty(0)), []
    outer = np.array(curves.domain) if curves.parent_times is None else curves.parent_times
    return Ends(outer), [curves.axes]


def _listed(reason: str, pick: Callable[[Curves], Indices], curves: Curves) -> list[pd.DataFrame]:
    rows = pick(curves)
    return [listing.table(curves, {reason: rows})] if len(rows) else []


def _without(pick: Callable[[Curves], Indices], curves: Curves) -> Curves:
    return curves.without(pick(curves))


def _with_domain(domain: Window, curves: Curves) -> Curves:
    return replace(curves, domain=domain)
