"""The clock that makes a design's times even."""

from itertools import product

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases.clock import Clock
from reml_manifold.selection.constants import UNEVEN

# A visit that everyone shares counts once at the middle of its share, so ties need no care.
_SHARES = np.linspace(0, 1, 66)[1:-1]
_WIDTHS = 2.0 ** -np.arange(14)


def clock_for(times: Array) -> Clock | None:
    """The clock whose readings of these times in [0, 1] are most nearly uniform, if they are not.

    A gap or several clusters stay as they are: only a design that thins out is given a clock.
    """
    ordered = np.sort(times)
    marks = ordered[(_SHARES * len(ordered)).astype(int)]
    below, up_to = (np.searchsorted(ordered, marks, side) for side in ("left", "right"))
    # Stretched so that the first and the last visit of an even grid read 0 and 1.
    first, last = (
        np.searchsorted(ordered, ordered[0], "right"),
        np.searchsorted(ordered, ordered[-1]),
    )
    ranks = (below + up_to - first) / max(len(ordered) + last - first, 1)
    if np.abs(ranks - marks).max() < UNEVEN:
        return None
    centres = np.unique([0, 1, *marks[::4].round(3)]).tolist()
    clocks = [Clock(*shape) for shape in product(centres, _WIDTHS.tolist(), (1, 2))]
    misfits = [np.square(clock(marks) - ranks).sum() for clock in clocks]
    return clocks[np.argmin(misfits)] if min(misfits) < np.square(marks - ranks).sum() / 2 else None
