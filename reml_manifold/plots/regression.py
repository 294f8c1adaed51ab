"""Figures of a fitted functional regression."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from reml_manifold.estimators.regression import FunctionalRegression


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
    ax = ax or plt.subplots(layout="constrained")[1]
    for name, style in (("contrast", "--"), ("penalty", ":"), ("criterion", ".-")):
        ax.plot(table.index, table[name], style, label=name)
    ax.axvline(fit.dimension_, color="0.4", linewidth=1, label=f"dimension {fit.dimension_}")
    # The contrast falls through orders of magnitude, and then below zero.
    if (unit := table["penalty"].loc[: fit.dimension_].max()) > 0:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(unit)))
        ax.autoscale_view()
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="dimension", ylabel="contrast + penalty = criterion", title="Choice of dimension")
    ax.legend()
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
    ax = ax or plt.subplots(layout="constrained")[1]
    kind, name = fit.axes_.time_kind, str(fit.axes_.time)
    ax.plot(fit.axes_.from_numbers(times) if kind == "date" else times, values)
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=1)
    if kind == "date":
        ax.xaxis.set_major_formatter(
            ConciseDateFormatter(AutoDateLocator(), tz=fit.axes_.time_zone)
        )
    ax.set_xlabel(f"{name} (days)" if kind == "duration" else name, parse_math=False)
    ax.set_ylabel(f"derivative {derivative} of the slope" if derivative else "slope")
    ax.set_title(f"Slope on {fit.axes_.value}", parse_math=False)
    return ax
