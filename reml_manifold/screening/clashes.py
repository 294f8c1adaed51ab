"""Ids that stand for more than one subject, as when two sites both count from 1.

One subject's rows are the more alike the closer they lie in time. Under a shared id it is the other
way round. The rows form *tracks*: runs of rising times, or the first and the second row of each
time. *Rivals*, which are side by side in time but on different tracks, differ as strangers do,
while each is still like its neighbours on its own track. Replicates, even of pure noise, and
shuffled rows show no such reversal.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import Collection
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import owners_of
from reml_manifold.screening import constants

# A clash of many ids shows in this many rows, so no more are read.
_GLIMPSE = 2**14
# Values are ranked among about this many at like times, which takes the mean and any skew out.
_PEERS = 40


def find_clash(data: Collection, axes: Axes) -> list[str]:
    """A caution if ids seem to be shared, or else none."""
    rivals, neighbours = np.concatenate(data.total(_differences), axis=1)
    if (n := len(rivals)) < constants.SEVERAL:
        return []
    if not neighbours.mean() / constants.UNRELATED < rivals.mean() > constants.UNRELATED:
        return []
    excess = (rivals - neighbours) / np.maximum(rivals + neighbours, np.finfo(float).eps)
    statistic = excess.mean() * np.sqrt(n) / max(excess.std(ddof=1), np.finfo(float).eps)
    if stdtr(n - 1, -statistic) > constants.RARE:
        return []
    return [
        f"The ids in {axes.id_title!r} seem to be reused, as by two sites: rows of one id at about "
        "the same time differ as much as those of different subjects. If so, the noise and the "
        "bands are wrong. Name all the columns that tell the curves apart, as a list in id= or "
        "by repeating --id."
    ]


def _differences(curves: Curves) -> list[Array]:
    """For each subject with rivals: their mean square difference, and that from their neighbours.

    Both are shares of the mean square difference between strangers.
    """
    none = [np.empty((2, 0))]
    if len(curves.values) < 2 or (curves.grid is not None and np.all(np.diff(curves.grid) > 0)):
        return none
    if (step := len(curves.values) // _GLIMPSE) > 1:
        curves = curves[::step]
    times, owners = curves.times, owners_of(curves.offsets)
    own = owners[1:] == owners[:-1]
    steps = np.sign(np.diff(times)) * own
    steps *= 1 if steps.sum() >= 0 else -1  # Some tables list the latest visit first.
    if np.array_equal(steps > 0, own):
        return none
    order = np.lexsort((times, owners))
    times, values, runs = (
        times[order],
        curves.values[order],
        np.append(0, steps < 0).cumsum()[order],
    )
    ranks = _ranks(times, values)
    if not ranks.any():
        return none
    means = [_mean_squares(ranks, owners, *pairs) for pairs in _pairs(owners, times, values, runs)]
    shares = np.array(means) / (2 * ranks.var())
    return [shares[:, ~np.isnan(shares).any(axis=0)]]


def _pairs(owners: Indices, times: Array, values: Array, runs: Indices) -> tuple[Indices, Indices]:
    """The pairs of rivals, and those of a rival and its neighbour, among rows in order of time."""
    own, rows = owners[1:] == owners[:-1], np.arange(len(times))
    is_tie = own & (np.diff(times) == 0)
    has_many_ties = (4 * np.bincount(owners[1:], is_tie) > np.bincount(owners))[owners]
    places = rows - np.maximum.accumulate(rows * np.append(True, ~is_tie))
    # Replicates that were sorted by value would pass for a low track and a high one.
    is_sorted = len(set(np.sign(np.diff(values)[is_tie])) - {0}) < 2
    tracks = np.where(has_many_ties, places * (not is_sorted), runs)
    crosses = own & ~has_many_ties[1:] & (np.diff(tracks) != 0)
    # Runs that meet only once do not overlap: they are one curve's phases, listed out of order.
    first = np.flatnonzero(is_tie | (crosses & (np.bincount(owners[1:], crosses) > 1)[owners[1:]]))
    rivals, order = np.array([first, first + 1]), np.lexsort((tracks, owners))
    follows = own & (np.diff(tracks[order]) == 0) & (np.diff(times[order]) != 0)
    neighbours = np.array([order[:-1], order[1:]])[:, follows]
    return rivals, neighbours[:, np.isin(neighbours, rivals).any(axis=0)]


def _ranks(times: Array, values: Array) -> Array:
    """Each value's rank among those at like times, from −½ to ½."""
    peers = pd.Series(values).groupby(np.searchsorted(np.sort(times), times) // _PEERS)
    return ((peers.rank() - 0.5) / peers.transform("size") - 0.5).to_numpy()


def _mean_squares(ranks: Array, owners: Indices, first: Indices, second: Indices) -> Array:
    """Each subject's mean square difference over these pairs of rows, or NaN if it has none."""
    counts = np.bincount(owners[first], minlength=owners[-1] + 1)
    sums = np.bincount(owners[first], (ranks[first] - ranks[second]) ** 2, len(counts))
    return sums / np.where(counts, counts, np.nan)
