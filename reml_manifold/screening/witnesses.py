"""Whether the rows beyond a gap are real. Slips strike at random, and real extremes gather."""

from functools import partial
from math import ceil, log
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, pdtrc

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.collection import Collection
from reml_manifold.data.curves import Curves
from reml_manifold.data.ends import EVERYWHERE, Window
from reml_manifold.data.ragged import gather, owners_of
from reml_manifold.screening import constants
from reml_manifold.screening.gaps import Gap, fence


class _Evidence(NamedTuple):
    """The far rows' numbers, times and witnesses; and counts of subjects, and of the edge's."""

    rows: list[Array]
    n_far_subjects: int
    n_subjects: int
    n_at_edge: int


def is_real(data: Collection, gap: Gap) -> bool:
    """Whether the far rows gather within subjects, or across subjects at some times."""
    evidence: _Evidence = data.total(partial(_evidence, gap))
    numbers, times, witness = np.concatenate(evidence.rows, axis=1)
    # A row at the edge is a witness too if it is its subject's alone: the shoulder of a spike.
    edge = gap.sign * (gap.edge - gap.rest.mean)
    n_backed = np.count_nonzero(witness >= edge if evidence.n_at_edge == 1 else witness > edge)
    by_chance = (len(numbers) - n_backed) * len(numbers) / gap.rest.count
    if n_backed and pdtrc(ceil(n_backed / 2) - 1, by_chance) < constants.COINCIDENCE:
        return True
    if gap.role == "value":
        return _time_explains(data, gap, numbers, np.unique(times))
    is_code = np.isin(numbers, constants.NINES).all()
    is_follow_up = gap.sign > 0 and evidence.n_far_subjects >= constants.SEVERAL and not is_code
    if is_follow_up and gap.beyond[0] < fence("time", gap.rest, 1, constants.FOLLOW_UP_REACHES):
        return True
    return evidence.n_far_subjects > max(evidence.n_subjects / 2, 1)


def witnesses(
    curves: Curves, rows: Indices, role: str, centre: float, window: Window = EVERYWHERE
) -> Array:
    """For each row, how far from the centre the visit before or after it lies, on its side.

    The farther one counts. A visit is no witness if it is outside the window or of another order
    of size, or if it holds the very same number, as codes for a missing value do.
    """
    offsets, own = gather(curves.offsets, np.unique(curves.owners(rows)))
    times, owners = curves.times_at(own), owners_of(offsets)
    numbers = curves.values[own] if role == "value" else times
    order = np.lexsort((np.abs(numbers - centre), times, owners))
    numbers, best = numbers[order], np.zeros(len(own))
    usable = (numbers >= window[0]) & (numbers <= window[1])
    adjacent = (owners[1:] == owners[:-1]) & (numbers[1:] != numbers[:-1])
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
        size = np.abs(numbers[here] - centre)
        other = np.sign(numbers[here] - centre) * (numbers[there] - centre)
        alike = (other > size / constants.DIGIT) & (other / constants.DIGIT < size)
        best[here] = np.maximum(best[here], other * (adjacent & usable[there] & alike))
    return best[np.argsort(order)][np.searchsorted(own, rows)]


def _evidence(gap: Gap, curves: Curves) -> _Evidence:
    numbers = curves.values if gap.role == "value" else curves.times
    rows = np.flatnonzero((numbers >= gap.beyond[0]) & (numbers <= gap.beyond[1]))
    window = min(gap.edge, gap.beyond[0]), max(gap.edge, gap.beyond[1])
    seen = witnesses(curves, rows, gap.role, gap.rest.mean, window)
    return _Evidence(
        [np.array([numbers[rows], curves.times_at(rows), seen])],
        len(np.unique(curves.owners(rows))),
        int(np.count_nonzero(curves.counts)),
        len(np.unique(curves.owners(np.flatnonzero(numbers == gap.edge)))),
    )


def _time_explains(data: Collection, gap: Gap, values: Array, times: Array) -> bool:
    """Whether far values carry a trend on past all other rows, or keep to a few times like peaks.

    k slips fall in d places that hold a share q of the rows with a chance under C(k, d) qᵏ⁻ᵈ.
    """
    n_before, n_between, n_at, n_after = data.total(partial(_count_round, times))
    is_alone_at_an_end = n_between == len(values) and not (n_before and n_after)
    reach = abs(gap.edge - gap.rest.mean)
    if is_alone_at_an_end and np.abs(values - gap.rest.mean).max() < constants.DIGIT * reach:
        return True
    n_values, n_rows = len(np.unique(values)), n_before + n_between + n_after
    for places, count in ((1, n_between), (len(times), n_at)):
        if (spare := n_values - places) > 0:
            log_ways = -log(n_values + 1) - betaln(spare + 1, places + 1)
            if log_ways + spare * log(count / n_rows) < log(constants.COINCIDENCE):
                return True
    return False


def _count_round(times: Array, curves: Curves) -> Indices:
    """The rows before these rising times, from the first to the last, at one of them, and after."""
    own = curves.stored_times
    between = own[(own >= times[0]) & (own <= times[-1])]
    before, at = np.count_nonzero(own < times[0]), np.count_nonzero(np.isin(between, times))
    counts = np.array([before, len(between), at, len(own) - before - len(between)])
    return counts * (1 if curves.grid is None else len(curves))
