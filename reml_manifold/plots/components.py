"""Plots of the population: the mean, the centiles, the components and the covariance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import PercentFormatter

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.powers import IDENTITY, PowerScale
from reml_manifold.errors import InputError, Option
from reml_manifold.plots import style
from reml_manifold.plots.slips import Sifted, sift
from reml_manifold.plots.thinning import sample_note, some_curves
from reml_manifold.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from reml_manifold.estimators.fpca import FunctionalPCA

_DASHES = ("-", "-.", "--", (0, (2, 1)))


def mean(
    model: FunctionalPCA, curves: Any = None, ax: Axes | None = None, *, level: float = 0.95
) -> Axes:
    """Draw the mean with its pointwise band, over the data on the components' scale.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame, optional
        The data, of which up to 400 subjects are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    level : float
        The coverage of the band.
    """
    times, x, axis = drawing_grid(model)
    table, data = model.mean_band(times, level), None if curves is None else sift(model, curves)
    ax = style.prepare(ax, ylabel=value_label(model))
    axis.label(ax.xaxis)
    note = _draw_data(ax, axis, data, model.scale_)
    style.title(ax, f"{titled('Mean', model)}, {100 * level:g}% band{note}")
    style.band(ax, x, table, style.BLUE)
    ax.plot(x, table["fit"], color=style.BLUE, linewidth=2)
    if data is not None:
        style.key(ax, data.mark(ax, axis.place(data.times), model.scale_(data.values)))
    return ax


def centiles(
    model: FunctionalPCA,
    curves: Any = None,
    ax: Axes | None = None,
    *,
    centiles: Sequence[float] = (3, 10, 25, 50, 75, 90, 97),
) -> Axes:
    """Draw the centiles of a measurement over the data, in the user's units.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame, optional
        The data, of which up to 400 subjects are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    centiles : sequence of float
        The percentages.
    """
    times, x, axis = drawing_grid(model)
    table, data = model.centiles(times, centiles), None if curves is None else sift(model, curves)
    ax = style.prepare(ax, ylabel=model.axes_.value)
    axis.label(ax.xaxis)
    note = _draw_data(ax, axis, data, IDENTITY)
    style.title(ax, f"Centiles{', without known errors' * bool(model.axes_.standard_error)}{note}")
    entries = []
    # Each pair about the median shares a look and a line of the legend.
    for n, (distance, pair) in enumerate(table.T.groupby(np.abs(table.columns - 50).round(9))):
        look: dict[str, Any] = {"color": style.colour(n), "linewidth": 1.3 if distance else 2}
        lines = ax.plot(x, pair.T.to_numpy(), linestyle=_DASHES[n % len(_DASHES)], **look)
        entries.append((lines[0], " and ".join(f"{percent:g}" for percent in pair.index)))
    if data is not None:
        entries += data.mark(ax, axis.place(data.times), data.values)
    style.key(ax, entries)
    return ax


def eigenfunctions(
    model: FunctionalPCA,
    ax: Axes | None = None,
    *,
    components: Sequence[int] | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw eigenfunctions with pointwise bands. One that is not identified is dashed, with none.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    components : sequence of int, optional
        Which to draw, counting from 1. The default is the first four.
    level : float
        The coverage of the bands.
    """
    times, x, axis = drawing_grid(model)
    if components is None:
        components = range(1, min(model.n_components_, 4) + 1)
    labels = [component_label(model, component) for component in components]
    bands = model.eigenfunction_bands(times, level)
    tables = [table for _, table in bands.groupby("component", sort=False)]
    title = f"{titled('Eigenfunctions', model)}, {100 * level:g}% bands"
    ax = style.prepare(ax, title, ylabel="eigenfunction")
    axis.label(ax.xaxis)
    style.zero_line(ax)
    lines = []
    for n, component in enumerate(components):
        table, colour = tables[component - 1], style.colour(component - 1)
        if identified := table["identified"].all():
            style.band(ax, x, table, colour)
        else:
            labels[n] += ", not identified"
        lines += ax.plot(x, table["fit"], "-" if identified else "--", color=colour)
    style.headroom(ax, len(lines))
    style.legend(ax, lines, labels)
    return ax


def modes(model: FunctionalPCA, ax: Axes | None = None, *, component: int = 1) -> Axes:
    """Draw the curves whose score on one component lies two standard deviations from zero.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    component : int
        Which component, counting from 1.
    """
    times, x, axis = drawing_grid(model)
    title = f"{titled('Variation', model)} along {component_label(model, component)}"
    step = np.diag(np.sqrt(model.eigenvalues_))[component - 1]
    high, middle, low = model.inverse_transform(np.outer([2, 0, -2], step), times).to_numpy()
    ax = style.prepare(ax, title, ylabel=value_label(model))
    axis.label(ax.xaxis)
    lines = ax.plot(x, high, "--", color=style.RED)
    lines += ax.plot(x, middle, color="black")
    lines += ax.plot(x, low, "-.", color=style.BLUE)
    style.legend(ax, lines, ["+2 SD", "mean", "−2 SD"])
    return ax


def scree(model: FunctionalPCA, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Draw each component's share of the variance with its interval, and the running total.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    level : float
        The coverage of the intervals.
    """
    table = model.component_table(level)
    x = np.arange(1, len(table) + 1)
    ax = style.prepare(
        ax, f"{titled('Variance', model)} explained", "component", "share of the variance"
    )
    bars = ax.bar(x, table["share"], width=0.7, color=style.BLUE, alpha=0.6)
    # A vanishing eigenvalue's interval runs from 0 to 1, which says nothing.
    upper = table["share_upper"].where(table["share_upper"] - table["share_lower"] < 0.99)
    intervals = ax.vlines(x, table["share_lower"], upper, color="black", lw=1.2)
    (total,) = ax.plot(x, table["share"].cumsum(), "o-", color=style.RED, ms=4)
    ax.set(xlim=(0.3, max(len(table), 2) + 0.7), ylim=(0, 1.05))
    ax.set_xticks(x[:: 1 + len(x) // 10])
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(
        ax, [total, bars, intervals], ["cumulative", "share", f"{100 * level:g}% interval"]
    )
    return ax


def covariance(model: FunctionalPCA, ax: Axes | None = None) -> Axes:
    """Draw the covariance surface without the noise: red above zero, and blue below.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    times, x, axis = drawing_grid(model)
    surface = model.covariance(times, times)
    ax = style.prepare(ax, titled("Covariance", model))
    axis.label(ax.xaxis, ax.yaxis)
    norm = CenteredNorm(halfrange=np.abs(surface).max())
    image = ax.contourf(x, x, surface, levels=14, cmap="RdBu_r", norm=norm)
    style.colour_bar(ax, image, f"covariance of {value_label(model)}")
    return ax


def drawing_grid(model: FunctionalPCA) -> tuple[Any, Array, TimeAxis]:
    """Times close enough for a curve to look smooth, their places, and their axis.

    They are closer still where the knots are.
    """
    times, axis = model.grid(401), TimeAxis(model.axes_, model.domain_)
    unit = model.basis_.clock.inverse(np.linspace(0, 1, 201)[1:-1])
    numbers = np.union1d(model.axes_.to_numbers(times), np.interp(unit, (0, 1), model.domain_))
    return model.axes_.from_numbers(numbers), axis.place(numbers), axis


def value_label(model: FunctionalPCA) -> str:
    """What the components describe, such as ``log(bili)``."""
    return model.scale_.describe(model.axes_.value)


def titled(title: str, model: FunctionalPCA) -> str:
    """The title, with the components' scale unless that is the user's own."""
    return title if model.scale_.is_identity else f"{title} of {value_label(model)}"


def component_label(model: FunctionalPCA, component: int) -> str:
    """A component's name and share, such as ``PC1 (81%)``."""
    if component not in range(1, model.n_components_ + 1):
        raise InputError(
            Option("components"), f" count from 1 to {model.n_components_}, got {component!r}"
        )
    percent = 100 * model.explained_variance_ratio_[component - 1]
    return f"PC{component} ({percent:.1f}%)" if percent >= 0.05 else f"PC{component} (<0.1%)"


def _draw_data(ax: Axes, axis: TimeAxis, data: Sifted | None, scale: PowerScale) -> str:
    """Draw some of the curves in grey, on that scale. Return words on their number."""
    if data is None:
        return ""
    lines = _polylines(scale.apply(some_curves(data.kept, 400)), axis)
    alpha = 0.6 if len(lines) < 100 else 0.3
    ax.add_collection(LineCollection(lines, colors="0.5", lw=0.5, alpha=alpha, zorder=1))
    if short := [line for line in lines if len(line) <= 20]:
        points = np.concatenate(short)
        style.dots(ax, points[:, 0], points[:, 1], "0.45")
    return sample_note(len(lines), int(np.count_nonzero(data.kept.counts)))


def _polylines(curves: Curves, axis: TimeAxis) -> list[Array]:
    """Each curve's points in order of time, and at most 500 of them."""
    points = np.column_stack([axis.place(curves.times), curves.values])
    lines = np.split(points, curves.offsets[1:-1])
    return [line[line[:, 0].argsort(kind="stable")[:: 1 + len(line) // 500]] for line in lines]
