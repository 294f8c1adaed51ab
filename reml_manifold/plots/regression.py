"""Figures of a fitted functional regression."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.stats import binomtest
from sklearn.utils.validation import check_is_fitted

from reml_manifold.arrays import Array
from reml_manifold.data.curves import as_curves
from reml_manifold.plots import style
from reml_manifold.plots.thinning import MOST_DOTS
from reml_manifold.plots.time_axis import TimeAxis
from reml_manifold.regression import FunctionalRegression
from reml_manifold.regression.outcomes import Outcomes
from reml_manifold.regression.projection import effective_size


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


def plot_slope(
    fit: FunctionalRegression, ax: Axes | None = None, *, derivative: int = 0, level: float = 0.95
) -> Axes:
    """Draw the slope over its domain, in the user's units.

    Parameters
    ----------
    fit : FunctionalRegression
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    derivative : int
        Draw this derivative of the slope, which has no band.
    level : float
        The coverage of the pointwise band.
    """
    check_is_fitted(fit)
    times = np.linspace(*fit.domain_, 201 + 8 * fit.dimension_)
    values = fit.model_.slope(times, derivative)
    label = f"derivative {derivative} of the slope" if derivative else "slope"
    label += ", in log-odds" if fit.classes_ else ""
    ax = style.prepare(ax, f"Slope on {fit.model_.route.predictor}", ylabel=label)
    axis = TimeAxis(fit.axes_, fit.domain_)
    axis.label(ax.xaxis)
    ax.plot(axis.place(times), values, color=style.BLUE)
    if not derivative and (root := fit.model_.error_root) is not None:
        half = fit.model_.slope_reach(times, root, level)
        style.band(
            ax, axis.place(times), {"lower": values - half, "upper": values + half}, style.BLUE
        )
    style.zero_line(ax)
    return ax


def plot_fitted(fit: FunctionalRegression, curves: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Draw observed against fitted outcomes, with the line on which they agree.

    For a logistic fit it adds the observed shares, with 95% intervals, in up to ten groups of like
    probability. Of more than 5,000 subjects, evenly spaced ones get a dot.

    Parameters
    ----------
    fit : FunctionalRegression
        A fitted model.
    curves, y
        The fitted subjects or new ones, as ``fit`` takes them.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    check_is_fitted(fit)
    curves = as_curves(curves, fit.axes_)
    fitted, observed = fit.predict(curves), Outcomes(y).of(curves, fit.classes_)
    weights = np.ones(len(curves)) if curves.weights is None else curves.weights
    rows = np.flatnonzero(~np.isnan(observed) & (weights > 0))
    rows = rows[np.argsort(fitted[rows])]
    labels = ("fitted", "observed")
    if fit.classes_:
        labels = (f"fitted probability of {fit.classes_[1]}", "observed share")
    ax = style.prepare(ax, "Observed against fitted", *labels)
    shown = rows[:: 1 + max(len(rows) - 1, 0) // MOST_DOTS]
    style.dots(ax, fitted[shown], observed[shown])
    if len(rows):
        ax.axline((fitted[rows[0]],) * 2, slope=1, color="0.6", linewidth=0.8, zorder=1)
    if fit.classes_ and len(rows):
        for group in np.array_split(rows, np.clip(len(rows) // 20, 1, 10)):
            _share(ax, fitted[group], observed[group], weights[group])
        ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    return ax


def _share(ax: Axes, fitted: Array, observed: Array, weights: Array) -> None:
    """Mark a group's share of yes at its mean probability, with Wilson's interval."""
    chance, share = np.average([fitted, observed], 1, weights)
    n = effective_size(len(weights), weights)
    ax.plot([chance] * 2, binomtest(round(n * share), n).proportion_ci(method="wilson"), style.RED)
    ax.plot(chance, share, "s", color=style.RED, ms=5)
