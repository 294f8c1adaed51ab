"""How fast each solver closes in on the optimum."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter, SymmetricalLogLocator

from reml_manifold.plots import style


def convergence(histories: Mapping[str, pd.DataFrame], axes: Any = None) -> Figure:
    """Draw the gradient norm against iterations and against time, and return the figure.

    Parameters
    ----------
    histories : dict of pandas.DataFrame
        For each solver: ``iteration``, ``gradient_norm`` and ``seconds``. A name that ends in
        ``-plain`` is dashed, in the colour of its preconditioned twin.
    axes : pair of matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    if axes is None:
        figure = style.new_figure()
        figure.set_size_inches(10, 4)
        axes = figure.subplots(1, 2, sharey=True)
    left, right = axes
    style.prepare(left, "Convergence by iteration", "iteration", "gradient norm")
    style.prepare(right, "Convergence by time", "seconds")
    families = list(dict.fromkeys(name.removesuffix("-plain") for name in histories))
    lines = []
    for name, history in histories.items():
        n = families.index(name.removesuffix("-plain"))
        look = {
            "color": style.colour(n),
            "linestyle": "--" if name.endswith("-plain") else "-",
            "marker": style.MARKERS[n % len(style.MARKERS)],
            "markevery": slice(-1, None),
            "markersize": 5,
            "linewidth": 1.2,
        }
        lines += left.plot(history["iteration"], history["gradient_norm"], **look)
        right.plot(history["seconds"], history["gradient_norm"], **look)
    # Solvers differ by orders of magnitude, and iterations start at zero.
    left.set_xscale("symlog", linthresh=1, linscale=0.3)
    left.xaxis.set_minor_locator(SymmetricalLogLocator(linthresh=1, base=10, subs=range(2, 10)))
    left.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    left.set(xlim=(0, 1.5 * max(left.dataLim.x1, 1)), yscale="log")
    right.set(xscale="log", yscale="log")
    style.legend(left, lines, list(histories))
    return left.figure.figure
