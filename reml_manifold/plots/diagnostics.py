"""Plots of residuals, which show whether a model suits its data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv, ndtri

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.powers import PowerScale
from reml_manifold.plots import style
from reml_manifold.plots.components import drawing_grid, titled, value_label
from reml_manifold.plots.slips import Sifted, sift
from reml_manifold.plots.thinning import MOST_DOTS, sample_note, some_curves, some_of

if TYPE_CHECKING:
    from reml_manifold.estimators.fpca import FunctionalPCA

_LIMIT: dict[str, Any] = {"color": style.RED, "linestyle": "--", "linewidth": 1}
_STANDARDISED = "standardised residual"
# The local spread is read from groups of at least this many residuals, which give it within 15%.
_GROUP = 25
_MOST_GROUPS = 8


def residuals(model: FunctionalPCA, curves: Any, ax: Axes | None = None) -> Axes:
    """Draw each measurement less its subject's fitted curve against time, with the noise's limits.

    They are on the components' scale. Known errors give every measurement limits of its own, so
    each residual is then divided by the standard deviation of its noise and error together.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame
        The data, of which up to 5,000 measurements are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    data, (times, x, axis) = sift(model, curves), drawing_grid(model)
    table, note = _sample(model, data, predictive=False)
    values, limit = table["residual"], 2 * np.sqrt(model.noise(times))
    label, meaning = f"residual of {value_label(model)}", "the noise"
    if "standard_error" in table:
        errors = table["standard_error"] * model.scale_.slope(table["value"].to_numpy())
        values, limit = values / np.sqrt(model.noise(table["time"]) + errors**2), np.full(len(x), 2)
        label, meaning = f"{label}, in SDs", "noise and known error"
    ax = style.prepare(ax, titled("Residuals", model) + note, ylabel=label)
    axis.label(ax.xaxis)
    style.zero_line(ax)
    style.dots(ax, axis.place(model.axes_.to_numbers(table["time"])), values)
    lines = ax.plot(x, -limit, x, limit, **_LIMIT)
    style.headroom(ax, 1 + data.n_entries)
    marks = data.mark(ax, axis.place(data.times), _off_the_chart(model, data))
    style.key(ax, [(lines[0], f"±2 SD of {meaning}"), *marks])
    return ax


def residuals_against_fitted(
    model: FunctionalPCA, curves: Any, ax: Axes | None = None, *, predictive: bool = True
) -> Axes:
    """Draw standardised residuals against what each subject's other visits predict.

    Where the model holds, their local mean is zero and their local spread is one at every level. A
    fit that used the measurement itself would rise with its residual even then.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame
        The data, of which up to 5,000 measurements are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    predictive : bool
        Check the model behind bands and centiles, or else that of the components.
    """
    data = sift(model, curves)
    (table, note), scale = _sample(model, data, predictive), _scale(model, predictive)
    name = scale.describe(model.axes_.value)
    x, y = table["held_out"].to_numpy(), table["standardised"].to_numpy()
    title = f"Residuals of {name} by level{note}"
    ax = style.prepare(ax, title, f"{name}, fitted from the other visits", _STANDARDISED)
    ax.locator_params(axis="x", nbins=6)
    style.zero_line(ax)
    style.dots(ax, x, y)
    limits = [ax.axhline(limit, **_LIMIT) for limit in (-2, 2)]
    entries = [(limits[0], "±2 SD of the model")]
    if len(groups := _groups(x)) > 1:
        level, mean, spread = np.transpose([(x[g].mean(), y[g].mean(), y[g].std()) for g in groups])
        lines = ax.plot(level, mean[:, None] + np.outer(spread, [0, -2, 2]), "k", linewidth=1)
        entries.append((lines[0], "local mean ±2 SD"))
    style.headroom(ax, len(entries) + data.n_entries)
    marks = data.mark(ax, _levels_of_slips(model, data, scale), _off_the_chart(model, data))
    style.key(ax, entries + marks)
    return ax


def qq(
    model: FunctionalPCA, curves: Any, ax: Axes | None = None, *, predictive: bool = True
) -> Axes:
    """Draw the standardised residuals' quantiles against those of a normal distribution.

    The band holds each quantile of independent normal residuals 95% of the time.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame
        The data, of which up to 5,000 measurements are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    predictive : bool
        Check the model behind bands and centiles, or else that of the components.
    """
    data = sift(model, curves)
    table, note = _sample(model, data, predictive)
    ranks = np.arange(1, len(table) + 1)
    # The k-th least of n uniform numbers has the distribution Beta(k, n + 1 − k).
    x, lower, upper = ndtri(betaincinv(ranks, ranks[::-1], [[0.5], [0.025], [0.975]]))
    name = _scale(model, predictive).describe(model.axes_.value)
    ax = style.prepare(ax, f"Normal QQ plot of {name}{note}", "normal quantile", _STANDARDISED)
    style.dots(ax, x, np.sort(table["standardised"]), faint=False)
    style.band(ax, x, {"lower": lower, "upper": upper}, style.RED)
    (line,) = ax.plot(x[[0, -1]], x[[0, -1]], **_LIMIT)
    far = _off_the_chart(model, data, np.nan)
    style.key(ax, [(line, "normal, 95% band"), *data.mark(ax, far, far)])
    return ax


def _scale(model: FunctionalPCA, predictive: bool) -> PowerScale:
    return model.predictive_scale_ if predictive else model.scale_


def _sample(model: FunctionalPCA, data: Sifted, predictive: bool) -> tuple[pd.DataFrame, str]:
    """Some rows of ``model.residuals``, and words on their number."""
    table = model.residuals(some_curves(data.kept, MOST_DOTS), predictive=predictive)
    table = table.iloc[some_of(len(table), MOST_DOTS)]
    return table, sample_note(len(table), len(data.kept.values), "values")


def _groups(x: Array) -> list[Indices]:
    return np.array_split(np.argsort(x), np.clip(len(x) // _GROUP, 1, _MOST_GROUPS))


def _off_the_chart(model: FunctionalPCA, data: Sifted, at_far_time: float = 0.0) -> Array:
    """The side on which each slip's residual lies, as ±∞. At a far time there is no residual."""
    is_far = data.times != data.times.clip(*model.limits_.times)
    return np.where(is_far, at_far_time, np.copysign(np.inf, data.values - model.limits_.centre))


def _levels_of_slips(model: FunctionalPCA, data: Sifted, scale: PowerScale) -> Array:
    """What the other visits predict in each slip's place, or NaN at a far time."""
    if not len(data.ids):
        return np.empty(0)
    visits = pd.DataFrame({"id": data.ids, "time": model.axes_.from_numbers(data.times)})
    subjects = data.kept[data.kept.ids.isin(data.ids)]
    return scale(model.predict(subjects, visits, extrapolate=True)["fit"].to_numpy())
