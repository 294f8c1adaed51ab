"""Systematic sampling: a draw that spreads evenly along a key, with no random numbers."""

import numpy as np

from reml_manifold.arrays import Array, Indices

# A mark on the boundary between two items goes to the later one, whichever way it was rounded.
_NUDGE = 1e-9


def draw_systematically(key: Array, chance: Array) -> Indices:
    """The positions of the items drawn, by rising ``key``. Each ``chance`` lies in (0, 1].

    The items lie end to end in the order of their keys, each as long as its chance, and those
    at the marks ½, 1½, 2½, … are drawn. Items with equal keys keep their order.
    """
    order = np.argsort(key)
    if not np.diff(key[order]).all():  # Only ties need the stable sort, which is far slower.
        order = np.argsort(key, kind="stable")
    # In units of the largest, equal chances add up without rounding.
    ends = np.cumsum(chance[order] / chance.max()) * chance.max()
    marks = np.arange(ends[-1]) + 0.5 + _NUDGE
    return order[np.searchsorted(ends, marks[marks <= ends[-1]])]
