"""A whole fit on one page."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from reml_manifold.data.curves import as_curves
from reml_manifold.plots import components, individuals, style

if TYPE_CHECKING:
    from reml_manifold.estimators.fpca import FunctionalPCA


def overview(
    model: FunctionalPCA, curves: Any, figure: Figure | None = None, *, level: float = 0.95
) -> Figure:
    """Draw all nine plots of a fit, and return the figure.

    Parameters
    ----------
    model : FunctionalPCA
        A fitted model.
    curves : Curves or data frame
        The data.
    figure : matplotlib.figure.Figure, optional
        An empty figure, which is resized. The default is a new one from pyplot.
    level : float
        The coverage of the bands and intervals.
    """
    curves, figure = as_curves(curves, like=model.axes_), figure or style.new_figure()
    figure.set_size_inches(13.5, 10.5)
    # Fixed margins: a layout engine would measure all nine panels twice, and double the time.
    figure.set_layout_engine("none")
    margins = {"left": 0.065, "right": 0.935, "bottom": 0.06, "top": 0.94}
    axes = figure.subplots(3, 3, gridspec_kw={**margins, "wspace": 0.27, "hspace": 0.33})
    components.mean(model, curves, axes[0, 0], level=level)
    individuals.subjects(model, curves, axes[0, 1], level=level)
    individuals.design(curves, axes[0, 2])
    components.eigenfunctions(model, axes[1, 0], level=level)
    components.modes(model, axes[1, 1])
    components.covariance(model, axes[1, 2])
    components.scree(model, axes[2, 0], level=level)
    individuals.scores(model, curves, axes[2, 1])
    individuals.residuals(model, curves, axes[2, 2])
    return figure
