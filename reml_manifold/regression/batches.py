"""Pieces of a large set of curves, so that memory stays bounded."""

from collections.abc import Iterator

import numpy as np

from reml_manifold.arrays import Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.systematic import draw_systematically

BLOCK_CELLS = 2**19


def subset(curves: Curves, rows: Indices) -> Curves:
    """The curves in the rising ``rows``, without a copy if they are adjacent."""
    if len(rows) == len(curves):
        return curves
    return curves[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else curves[rows]


def split(costs: Indices) -> list[slice]:
    """Runs of items that each cost about ``BLOCK_CELLS``, or hold one item that costs more."""
    bins = (np.cumsum(costs) - costs) // BLOCK_CELLS
    starts = np.flatnonzero(np.diff(bins, prepend=-1)).tolist()
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(costs)], strict=False)]


def blocks(curves: Curves, rows: Indices, width: int) -> Iterator[tuple[slice, Curves]]:
    """Each run of ``rows`` with its curves, where a curve needs ``width`` cells of work space."""
    for part in split(curves.counts[rows] + width):
        yield part, subset(curves, rows[part])


def representatives(curves: Curves, rows: Indices, most: int, cells: int) -> Curves:
    """The curves in ``rows``, none empty, or as many as fit, spread evenly by their level."""
    size = min(most, max(100, int(cells / curves.counts[rows].mean())))
    if len(rows) <= size:
        return subset(curves, rows)
    filled = np.flatnonzero(curves.counts)
    levels = np.add.reduceat(curves.values, curves.offsets[filled]) / curves.counts[filled]
    chance = np.full(len(rows), size / len(rows))
    return curves[rows[draw_systematically(levels[np.searchsorted(filled, rows)], chance)]]
