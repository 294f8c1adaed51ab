"""Plots of the subjects: when they were seen, their scores and their curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.ragged import owners_of
from reml_manifold.errors import InputError, Option
from reml_manifold.plots import style
from reml_manifold.plots.components import component_label, drawing_grid, titled
from reml_manifold.plots.slips import sift
from reml_manifold.plots.thinning import MOST_DOTS, sample_note, some_curves, some_of
from reml_manifold.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from reml_manifold.estimators.fpca import FunctionalPCA

_MOST_CELLS = 60


def design(curves: Any, ax: Axes | None = None, *, model: FunctionalPCA | None = None) -> Axes:
    """Draw how many subjects were seen at each pair of times.

    In the white cells none were, so the covariance there rests on smoothness alone.

    Parameters
    ----------
    curves : Curves or data frame
        The data, of which up to 50,000 subjects are counted.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    model : FunctionalPCA, optional
        A fitted model, whose slips are then left out.
    """
    shown, note = _sample(as_curves(curves) if model is None else sift(model, curves).kept, 50_000)
    edges, counts = _pair_counts(shown)
    ax, axis = style.prepare(ax, f"Design{note}"), TimeAxis(shown.axes, (edges[0], edges[-1]))
    axis.label(ax.xaxis, ax.yaxis)
    x, norm = axis.place(edges), LogNorm(1, max(counts.max(), 2))
    image = ax.pcolormesh(x, x, np.ma.masked_equal(counts, 0), norm=norm, cmap="viridis_r")
    image.set_rasterized(True)
    scale = style.colour_bar(ax, image, "subjects seen at both times").ax.yaxis
    scale.set_major_locator(LogLocator(subs=(1, 2, 5) if counts.max() < 1_000 else (1,)))
    scale.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    scale.set_minor_locator(NullLocator())
    return ax


def scores(
    model: FunctionalPCA,
    curves: Any,
    ax: Axes | None = None,
    *,
    components: Sequence[int] | None = None,
) -> Axes:
    """Draw the scores on two components against each other, or those on one as a histogram.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame
        The subjects, of which up to 5,000 are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    components : sequence of int, optional
        One or two, counting from 1. The default is the first two, or the only one.
    """
    shown, note = _sample(sift(model, curves).kept, MOST_DOTS)
    table = model.transform(shown).to_numpy()
    if components is None:
        components = (1, 2)[: model.n_components_]
    if len(components) not in (1, 2):
        raise InputError(
            Option("components"), f" must name one or two components, got {components!r}"
        )
    labels = [component_label(model, component) for component in components]
    x, y = table[:, components[0] - 1], table[:, components[-1] - 1]
    ax = style.prepare(ax, titled("Scores", model) + note, *[*labels, "subjects"][:2])
    ax.locator_params(axis="x", nbins=5)
    if len(components) == 1:
        ax.hist(x, bins="rice", color=style.BLUE, alpha=0.6)
    else:
        style.zero_line(ax)
        ax.axvline(0, color="0.6", linewidth=0.8, zorder=1)
        style.dots(ax, x, y)
    return ax


def subjects(
    model: FunctionalPCA,
    curves: Any,
    ax: Axes | None = None,
    *,
    ids: Sequence[Any] | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw some subjects' measurements, and their predicted curves with bands, in the user's units.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame
        Fitted or new subjects.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    ids : sequence, optional
        Whom to draw. The default is three who were seen often, with a high, a middle and a low
        first score.
    level : float
        The coverage of the bands.
    """
    times, x, axis = drawing_grid(model)
    data = sift(model, curves)
    chosen = _typical(model, data.kept) if ids is None else _named(data.kept, ids)
    tables = [model.predict(chosen[[n]], times, level) for n in range(len(chosen))]
    ax = style.prepare(ax, f"Subjects, {100 * level:g}% bands", ylabel=model.axes_.value)
    axis.label(ax.xaxis)
    entries: list[tuple[Any, str]] = []
    for n, table in enumerate(tables):
        curve, colour = chosen[[n]], style.colour(n)
        rows, marker = some_of(len(curve.values), 500), style.MARKERS[n % len(style.MARKERS)]
        look: dict[str, Any] = {"color": colour, "ms": 4.5 if len(rows) <= 40 else 2, "mew": 0}
        style.band(ax, x, table, colour)
        (line,) = ax.plot(x, table["fit"], color=colour)
        (points,) = ax.plot(axis.place(curve.times[rows]), curve.values[rows], marker, **look)
        entries.append(((line, points), str(curve.ids[0])))
    own = data.of(chosen)
    style.key(ax, entries + own.mark(ax, axis.place(own.times), own.values), model.axes_.id_title)
    return ax


def _sample(curves: Curves, most: int) -> tuple[Curves, str]:
    shown = some_curves(curves, most)
    return shown, sample_note(len(shown), int(np.count_nonzero(curves.counts)))


def _pair_counts(curves: Curves) -> tuple[Array, Array]:
    """The edges of cells in time, and how many subjects were seen in each two of them."""
    distinct = np.unique(curves.stored_times)
    low, span = distinct[0], np.ptp(distinct)
    # Scheduled visits get a cell each, so that no stripes appear between them.
    steps = round(min(span / np.diff(distinct).min(), _MOST_CELLS)) if span else 0
    width = span / steps if steps else 1.0
    seen = np.zeros((len(curves), steps + 1), np.float32)
    owners = owners_of(curves.offsets)
    seen[owners, np.rint((curves.times - low) / width).astype(int)] = 1
    return low + width * (np.arange(steps + 2) - 0.5), seen.T @ seen


def _typical(model: FunctionalPCA, curves: Curves) -> Curves:
    """Of the half seen most often, those at three percentiles of the first score."""
    shown = some_curves(curves, 500)
    if len(shown) >= 10:
        shown = shown[shown.counts >= np.median(shown.counts)]
    order = np.argsort(-model.transform(shown).iloc[:, 0].to_numpy())
    return shown[order[np.unique((np.array([0.1, 0.5, 0.9]) * len(shown)).astype(int))]]


def _named(curves: Curves, ids: Sequence[Any]) -> Curves:
    wanted = [ids] if np.isscalar(ids) else list(ids)
    positions = curves.ids.get_indexer(wanted)
    if not wanted or positions.min() < 0:
        unknown = [id for id, position in zip(wanted, positions, strict=True) if position < 0]
        known = curves.ids[:3].tolist()
        raise InputError(
            Option("ids"), f" must name subjects among the curves, such as {known}; got {unknown}"
        )
    return curves[positions]
