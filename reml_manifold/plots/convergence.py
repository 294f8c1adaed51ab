"""How fast each solver closes in on the optimum."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter, SymmetricalLogLocator

from reml_manifold.errors import InputError
from reml_manifold.plots import solvers, style

_HEIGHTS = {"gradient_norm": "gradient norm", "excess_cost": "cost above the optimum"}


def convergence(
    histories: Mapping[str, pd.DataFrame],
    axes: Any = None,
    *,
    x: str | Iterable[str] = ("iteration", "seconds"),
    y: str = "gradient_norm",
) -> Figure:
    """Draw each solver's progress, and return the figure. A marker shows where each ended.

    Parameters
    ----------
    histories : dict of pandas.DataFrame
        For each solver, a table with the columns ``x`` and ``y``.
    axes : matplotlib.axes.Axes or several, optional
        Where to draw: one for each of ``x``. The default is a new figure.
    x : str or list of str
        Some of ``"iteration"``, ``"evaluations"`` and ``"seconds"``: a panel for each.
    y : {"gradient_norm", "excess_cost"}
        An excess below the cost's rounding error is drawn at that error.
    """
    measures = [x] if isinstance(x, str) else list(x)
    solvers.check_choice("y", y, _HEIGHTS)
    for measure in measures:
        solvers.check_choice("x", measure, solvers.LABELS)
    for name, history in histories.items():
        if missing := [column for column in (*measures, y) if column not in history]:
            raise InputError(f"the history of {name!r} has no column {missing[0]!r}")
    axes, looks = solvers.panels(axes, len(measures)), solvers.looks(histories)
    for ax, measure in zip(axes, measures, strict=True):
        style.prepare(ax, "", solvers.LABELS[measure], _HEIGHTS[y] if ax is axes[0] else "")
        for name, history in histories.items():
            ax.plot(
                history[measure], _heights(history, y), markevery=slice(-1, None), **looks[name]
            )
        ax.set(xscale="log", yscale="log")
        if measure == "iteration":
            _from_zero(ax)
    return solvers.finish(axes, looks)


def _heights(history: pd.DataFrame, y: str) -> Any:
    if y == "gradient_norm":
        return history[y]
    scale = np.abs(history["cost"]).clip(lower=1) if "cost" in history else 1
    return np.maximum(history[y], np.finfo(float).eps * scale)


def _from_zero(ax: Any) -> None:
    """Solvers differ by orders of magnitude, and iterations start at zero."""
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_minor_locator(SymmetricalLogLocator(linthresh=1, base=10, subs=range(2, 10)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set_xlim(0, 1.5 * max(ax.dataLim.x1, 1))
