"""The share of problems that each solver solves with a given amount of work."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from reml_manifold.plots import solvers, style

_SHORT = {"seconds": "time", "evaluations": "evaluations", "iteration": "iterations"}


def profiles(
    work: Mapping[float, pd.DataFrame],
    axes: Any = None,
    *,
    kind: str = "performance",
    measure: str = "seconds",
) -> Figure:
    """Draw performance or data profiles, a panel for each tolerance, and return the figure.

    Parameters
    ----------
    work : dict of pandas.DataFrame
        For each tolerance, the work needed to reach it: a row for each problem and a column for
        each solver, infinite where it was not reached.
    axes : matplotlib.axes.Axes or several, optional
        Where to draw: one for each tolerance. The default is a new figure.
    kind : {"performance", "data"}
        A performance profile has each problem's work as a multiple of the best solver's, and a
        data profile has the work itself.
    measure : {"seconds", "evaluations", "iteration"}
        What the work is, for the label.
    """
    solvers.check_choice("kind", kind, ["performance", "data"])
    solvers.check_choice("measure", measure, solvers.LABELS)
    axes, label = solvers.panels(axes, len(work)), solvers.LABELS[measure]
    # A start that is good enough takes no iterations, which a logarithmic axis cannot show.
    tables = [table.clip(lower=1e-9 if measure == "seconds" else 1) for table in work.values()]
    if kind == "performance":
        tables = [table.div(table.min(axis=1), axis=0) for table in tables]
        label = f"{_SHORT[measure]} / least of any solver"
    every = np.concatenate([table.to_numpy(float).ravel() for table in tables])
    finite = every[np.isfinite(every)] if np.isfinite(every).any() else np.ones(1)
    left, right = finite.min(), 1.5 * finite.max()
    looks = solvers.looks(tables[0])
    for ax, tolerance, table in zip(axes, work, tables, strict=True):
        title = f"cost within {tolerance:g} of the optimum"
        style.prepare(ax, title, label, "runs solved" if ax is axes[0] else "")
        for name, needed in table.items():
            steps = np.r_[left, np.sort(needed[np.isfinite(needed)]), right]
            shares = np.minimum(np.arange(len(steps)), len(steps) - 2) / len(needed)
            ax.step(steps, shares, where="post", markevery=[len(steps) // 2], **looks[name])
        ax.set(xscale="log", xlim=(left / 1.05, right), ylim=(-0.02, 1.02))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        if kind == "performance":
            ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        if right > 10 * left:
            ax.xaxis.set_minor_formatter(NullFormatter())
    return solvers.finish(axes, looks)
