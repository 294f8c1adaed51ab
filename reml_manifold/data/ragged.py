"""Arithmetic on groups of rows that are stored end to end."""

from typing import Any

import numpy as np

from reml_manifold.arrays import Array, Indices


def gather(offsets: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """The offsets of the ``chosen`` groups laid end to end, and the rows that fill them."""
    starts = offsets[chosen]
    counts = offsets[chosen + 1] - starts
    gathered = to_offsets(counts)
    rows = np.repeat(starts - gathered[:-1], counts)
    rows += np.arange(len(rows))
    return gathered, rows


def to_offsets(counts: Any) -> Indices:
    """Where groups of these sizes start, and where the last ends."""
    return np.append(0, np.cumsum(counts, dtype=np.intp))


def owners_of(offsets: Indices) -> Indices:
    """The position of the group that holds each row."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def largest_of_each(numbers: Array, offsets: Indices) -> Indices:
    """The row of the first largest number in each group that is not empty."""
    counts = np.diff(offsets)
    starts, counts = offsets[:-1][counts > 0], counts[counts > 0]
    peaks = np.flatnonzero(numbers == np.maximum.reduceat(numbers, starts).repeat(counts))
    return peaks[np.searchsorted(peaks, starts)]


def share_grid(times: Array) -> tuple[Array, Indices | None]:
    """Flatten a row of times for each curve, keeping one row if all hold the same ones.

    Also return the order that puts the measurements on that grid, unless they stand so already.
    """
    grid = np.sort(times[0])
    if np.array_equal(grid, np.sort(times[-1])):
        if np.all(times == grid):
            return grid, None
        order = np.argsort(times, axis=1, kind="stable")
        order += len(grid) * np.arange(len(times))[:, None]
        if np.all(times.take(order) == grid):
            return grid, order.ravel()
    return times.ravel(), None


def to_positions(key: Any, n: int) -> Indices:
    """The positions among ``n`` curves that an index picks, at the cost of the index alone."""
    if isinstance(key, slice):
        return np.arange(*key.indices(n))
    chosen = np.atleast_1d(key)
    if chosen.dtype == bool and chosen.shape == (n,):
        return np.flatnonzero(chosen)
    if chosen.ndim > 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise IndexError(
            f"curves are chosen by positions, a slice or a mask of length {n}; "
            f"to choose by id, use curves[curves.ids.isin(ids)]"
        )
    chosen = chosen.astype(np.intp)
    outside = (chosen < -n) | (chosen >= n)
    if outside.any():
        raise IndexError(f"position {chosen[outside][0]} is out of range for {n} curves")
    return np.where(chosen < 0, chosen + n, chosen)
