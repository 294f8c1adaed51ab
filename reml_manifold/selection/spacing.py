"""The clock that makes a design's times even."""

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases.clock import Clock
from reml_manifold.selection.constants import UNEVEN

# A visit that everyone shares counts once at the middle of its share, so ties need no care.
_SHARES = np.linspace(0, 1, 66)[1:-1]
_WIDTHS = 2.0 ** -np.arange(0, 14, 0.5)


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
    if np.abs(ranks - marks).max() < UNEVEN + 1 / np.sqrt(len(ordered)):
        return None
    centres = np.unique([0, 1, *marks[::4].round(3)]).tolist()
    clocks = [Clock(centre, width) for centre in centres for width in _WIDTHS.tolist()]
    misfits = [np.square(clock(marks) - ranks).sum() for clock in clocks]
    return clocks[np.argmin(misfits)] if min(misfits) < np.square(marks - ranks).sum() / 2 else None
