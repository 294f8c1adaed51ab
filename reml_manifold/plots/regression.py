"""Figures of a fitted functional regression."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from reml_manifold.plots import style
from reml_manifold.plots.time_axis import TimeAxis
from reml_manifold.regression import FunctionalRegression


def plot_selection(fit: FunctionalRegression, ax: Axes | None = None) -> Axes:
    """Draw how the dimension was chosen: the contrast, the penalty, and their sum.

    Parameters
    ----------
    fit : FunctionalRegression
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    table = fit.selection_
    ax = style.prepare(ax, "Choice of dimension", "dimension", "contrast + penalty = criterion")
    lines = ax.plot(table["contrast"], "--", color=style.BLUE)
    lines += ax.plot(table["penalty"], ":", color=style.RED)
    lines += ax.plot(table["criterion"], ".-", color="black")
    lines.append(ax.axvline(fit.dimension_, color="0.6", linewidth=1))
    # The contrast falls through orders of magnitude, and then below zero.
    if (unit := table["penalty"].loc[: fit.dimension_].max()) > 0:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(unit)))
        ax.autoscale_view()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.legend(ax, lines, [*table.columns, f"dimension {fit.dimension_}"])
    return ax


def plot_slope(fit: FunctionalRegression, ax: Axes | None = None, *, derivative: int = 0) -> Axes:
    """Draw the slope over its domain, in the user's units.

    Parameters
    ----------
    fit : FunctionalRegression
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    derivative : int
        Draw this derivative of the slope.
    """
    check_is_fitted(fit)
    times = np.linspace(*fit.domain_, 201 + 8 * fit.dimension_)
    values = fit.model_.slope(times, derivative)
    label = f"derivative {derivative} of the slope" if derivative else "slope"
    ax = style.prepare(ax, f"Slope on {fit.model_.route.predictor}", ylabel=label)
    axis = TimeAxis(fit.axes_, fit.domain_)
    axis.label(ax.xaxis)
    ax.plot(axis.place(times), values, color=style.BLUE)
    style.zero_line(ax)
    return ax
