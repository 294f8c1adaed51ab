"""The whole screening of a fit's data: far times, then impossible values, then copied rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reml_manifold.arrays import Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import Collection, InMemory, InParts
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
        return _remove(data, pick) if found else data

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
    return Screened(data, limits, listing.joined(tables) if tables else None)


def _time_limits(data: Collection, domain: Any) -> tuple[Window, Window]:
    """The fences past which there are far times, and the range of all the other times.

    A subset has its parent's domain, so the parent's outermost times count too.
    """
    rest, fences = peel(data, "time", partial(is_real, data))
    if not rest.count:
        return EVERYWHERE, EVERYWHERE
    domains, parents, (axes, *_) = data.total(_origins)
    known = np.concatenate([rest.outer, parents.outer, domains.span])
    limits, given = list(fences), None if domain is None else axes.to_domain(domain)
    for side, sign in enumerate((-1, 1)):
        limit = fence("time", rest, sign)
        if 0 < np.count_nonzero(sign * parents.outer > sign * limit) < constants.SEVERAL:
            limits[side] = limit
        if given is not None and sign * given[side] > sign * limits[side]:
            all_inside = np.max(sign * known) <= sign * given[side]
            limits[side] = sign * np.inf if all_inside else given[side]
    near = known[(known >= limits[0]) & (known <= limits[1])]
    return (limits[0], limits[1]), (float(near.min()), float(near.max()))


def _origins(curves: Curves) -> tuple[Ends, Ends, list[Axes]]:
    """A part's domain, its parent's outermost times and its axes, if it has measurements."""
    none = Ends(np.empty(0))
    if not len(curves.values):
        return none, none, []
    parent = none if curves.parent_times is None else Ends(curves.parent_times)
    return Ends(np.array(curves.domain)), parent, [curves.axes]


def _listed(reason: str, pick: Callable[[Curves], Indices], curves: Curves) -> list[pd.DataFrame]:
    rows = pick(curves)
    return [listing.table(curves, {reason: rows})] if len(rows) else []


def _remove(data: Collection, pick: Callable[[Curves], Indices]) -> Collection:
    """Curves on a grid that lose no row stay a part of their own, since a grid is fitted faster."""
    if isinstance(data, InMemory) and (curves := data.curves).grid is not None:
        touched = np.zeros(len(curves), bool)
        touched[curves.owners(pick(curves))] = True
        if touched.mean() < 0.5:
            return InParts((curves[~touched], _without(pick, curves[touched])))
    return data.map(partial(_without, pick))


def _without(pick: Callable[[Curves], Indices], curves: Curves) -> Curves:
    return curves.without(pick(curves))


def _with_domain(domain: Window, curves: Curves) -> Curves:
    return replace(curves, domain=domain)
