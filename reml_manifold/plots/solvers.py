"""What the figures of solvers share: each solver's look, the panels, and a legend beside them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reml_manifold.errors import InputError, Option
from reml_manifold.plots import style

LABELS = {"iteration": "iteration", "evaluations": "evaluations", "seconds": "processor seconds"}

_BUILT_IN = {
    "newton": ("#0072B2", "o"),
    "newton-tangent": ("#56B4E9", "h"),
    "score-newton": ("#D55E00", "s"),
    "score-newton-tangent": ("#E69F00", "p"),
    "lbfgs": ("#B8B022", "v"),
    "trust-regions": ("#009E73", "^"),
    "trust-regions-plain": ("#7DBB6A", "^"),
    "conjugate-gradient": ("#CC79A7", "D"),
    "conjugate-gradient-plain": ("#9A8FBF", "D"),
}
_OTHERS = ("#000000", "#882255", "#332288", "#8C6D31", "#777777")
_GOLDEN = (np.sqrt(5) - 1) / 2


def looks(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour of its own for each solver: fixed for the built-in ones, and by order for others.

    A name that ends in ``-plain`` is dashed.
    """
    found, n = {}, 0
    for name in names:
        if name in _BUILT_IN:
            colour, marker = _BUILT_IN[name]
        else:
            # Past the list, steps of the golden ratio keep the hues apart.
            spare = to_hex(tuple(hsv_to_rgb((n * _GOLDEN % 1, 0.9, 0.7))))
            colour, marker, n = _OTHERS[n] if n < len(_OTHERS) else spare, "PX*<>"[n % 5], n + 1
        dashes = "--" if str(name).endswith("-plain") else "-"
        found[name] = {"color": colour, "marker": marker, "linestyle": dashes}
    return {name: look | {"markersize": 4.5, "linewidth": 1.3} for name, look in found.items()}


def panels(axes: Any, count: int) -> list[Axes]:
    """The user's axes, or those of a new figure, side by side."""
    if axes is None:
        figure = style.new_figure()
        figure.set_size_inches(size(count))
        axes = figure.subplots(1, count, sharey=True)
    if len(axes := list(np.ravel(axes))) != count:
        raise InputError(Option("axes"), f" must be {count}, one for each panel; got {len(axes)}")
    return axes


def size(count: int) -> tuple[float, float]:
    """The inches of a figure with that many panels."""
    return 2.6 + 2.9 * count, 3.3


def finish(axes: Sequence[Axes], shown: Mapping[str, dict[str, Any]]) -> Figure:
    """Put the legend to the right of the panels, where it hides no curve; return the figure."""
    handles = [Line2D([], [], **look) for look in shown.values()]
    style.legend(axes[-1], handles, list(map(str, shown)))
    box = axes[-1].get_legend()
    if box is not None:
        for text in box.get_texts():
            text.set_fontsize("small")
        box.set_loc("center left")
        box.set_bbox_to_anchor((1.02, 0.5))
    return axes[0].figure.figure


def check_choice(name: str, value: Any, known: Iterable[str]) -> None:
    """Refuse a value that is not one of those ``known``."""
    if value not in list(known):
        raise InputError(Option(name), f" must be one of {', '.join(known)}; got {value!r}")
