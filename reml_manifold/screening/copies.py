"""Rows that were copied, as by a bad merge, told from replicates that happen to tie."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.collection import Collection
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import owners_of
from reml_manifold.screening import constants

_CHUNK = 2**14
# Subjects with more distinct times than this count as having this many, which only favours chance.
_LONGEST = 256


class _Runs(NamedTuple):
    """Rows in the order of subject, time and value, as runs of identical ones.

    ``factors`` is, for each run, the greatest number that divides all its subject's ``lengths``.
    """

    order: Indices
    starts: Indices
    lengths: Indices
    owners: Indices
    factors: Indices
    is_replicate: np.ndarray

    @classmethod
    def of(cls, curves: Curves) -> "_Runs":
        owners = owners_of(curves.offsets)
        keys = [*curves.columns.values(), curves.values, curves.times, owners]
        order = np.lexsort(keys)
        same = [np.append(False, np.diff(key[order]) == 0) for key in keys]
        starts = np.flatnonzero(~np.all(same, axis=0))
        lengths, firsts = np.diff(starts, append=len(order)), np.flatnonzero(~same[-1][starts])
        factors = np.gcd.reduceat(lengths, firsts).repeat(np.diff(firsts, append=len(starts)))
        return cls(order, starts, lengths, owners[starts], factors, (same[-1] & same[-2])[starts])


class _Ties(NamedTuple):
    """How replicates tie. A subject is whole if all its rows come some k > 1 times over.

    Attributes
    ----------
    tied, untied : ndarray
        The replicates that tie and that differ once k is divided out: of the other subjects, and
        of the whole ones.
    sizes : ndarray
        The subjects that repeat a time, counted by their number of distinct times.
    values : list
        A few of the values that tie.
    """

    n_whole: int
    tied: Indices
    untied: Indices
    sizes: Indices
    values: list[float]


def find_copies(data: Collection) -> Callable[[Curves], Indices] | None:
    """What picks the copies among a part's rows, if there are far more than chance allows."""
    if not data.total(_may_tie):
        return None
    ties: _Ties = data.total(_count_ties)
    if len(set(ties.values)) < constants.SEVERAL:
        return None
    chance = ties.tied[0] / (ties.tied[0] + ties.untied[0] + 2)
    expected = ties.sizes @ chance ** np.arange(_LONGEST + 1)
    # Where replicates practically never differ, each tie is a copy.
    if ties.tied.sum() >= constants.BEYOND_CHANCE * (ties.untied.sum() + 1):
        return partial(_copies, every_tie=True)
    is_many = ties.n_whole > constants.BEYOND_CHANCE * expected
    return _copies if is_many and pdtrc(ties.n_whole - 1, expected) < constants.RARE else None


def _pieces(curves: Curves) -> Iterator[tuple[int, int]]:
    """The first and the past-the-last curve of runs that hold rows, about a chunk of them."""
    firsts = curves.owners(np.arange(0, len(curves.values), _CHUNK))
    bounds = [*dict.fromkeys(firsts.tolist()), len(curves)]
    return pairwise(bounds)


def _may_tie(curves: Curves) -> bool:
    """False only if no two rows are alike. Rising times settle it, or else a sort of one key."""
    if curves.grid is not None and np.all(np.diff(curves.grid) > 0):
        return False
    for first, last in _pieces(curves):
        offsets = curves.offsets[first : last + 1]
        rows = slice(offsets[0], offsets[-1])
        times: Array = curves.times_at(rows)
        rises = np.ones(len(times) + 1, bool)
        np.greater(times[1:], times[:-1], out=rises[1:-1])
        rises[offsets - offsets[0]] = True
        if not rises.all():
            key = np.repeat(np.sqrt(np.arange(last - first) + np.pi), np.diff(offsets))
            key += math.e * times
            key += curves.values[rows]
            key.sort()
            if np.any(key[1:] == key[:-1]):
                return True
    return False


def _count_ties(curves: Curves) -> _Ties:
    n_whole, (tied, untied), sizes = 0, np.zeros((2, 2), np.intp), np.zeros(_LONGEST + 1, np.intp)
    values: list[float] = []
    for first, last in _pieces(curves):
        piece = curves[first:last]
        runs = _Runs.of(piece)
        is_whole, is_tied = runs.factors > 1, runs.lengths > 1
        n_whole += len(np.unique(runs.owners[is_whole]))
        tied += np.bincount(is_whole[runs.lengths > runs.factors], minlength=2)
        untied += np.bincount(is_whole[runs.is_replicate], minlength=2)
        repeating = np.unique(runs.owners[is_tied | runs.is_replicate])
        lengths = np.bincount(runs.owners[~runs.is_replicate])[repeating].clip(max=_LONGEST)
        sizes += np.bincount(lengths, minlength=len(sizes))
        values += [*np.unique(piece.values[runs.order[runs.starts[is_tied]]])[: constants.SEVERAL]]
    return _Ties(n_whole, tied, untied, sizes, values)


def _copies(curves: Curves, every_tie: bool = False) -> Indices:
    found = [np.empty(0, np.intp)]
    for first, last in _pieces(curves):
        runs = _Runs.of(curves[first:last])
        kept = 1 if every_tie else runs.lengths // runs.factors
        is_copy = np.arange(len(runs.order)) >= np.repeat(runs.starts + kept, runs.lengths)
        found.append(curves.offsets[first] + np.sort(runs.order[is_copy]))
    return np.concatenate(found)
