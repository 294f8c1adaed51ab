"""A whole fit on one page."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from reml_manifold.plots import components, diagnostics, individuals, style
from reml_manifold.plots.slips import sift

if TYPE_CHECKING:
    from reml_manifold.estimators.fpca import FunctionalPCA


def overview(
    model: FunctionalPCA, curves: Any, figure: Figure | None = None, *, level: float = 0.95
) -> Figure:
    """Draw all twelve plots of a fit, and return the figure.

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
    curves, figure = sift(model, curves), figure or style.new_figure()
    figure.set_size_inches(13.5, 14)
    # Fixed margins: a layout engine would measure all the panels twice, and double the time.
    figure.set_layout_engine("none")
    margins = {"left": 0.065, "right": 0.935, "bottom": 0.045, "top": 0.95}
    axes = figure.subplots(4, 3, gridspec_kw={**margins, "wspace": 0.27, "hspace": 0.38})
    components.mean(model, curves, axes[0, 0], level=level)
    individuals.subjects(model, curves, axes[0, 1], level=level)
    individuals.design(curves, axes[0, 2], model=model)
    components.eigenfunctions(model, axes[1, 0], level=level)
    components.modes(model, axes[1, 1])
    components.covariance(model, axes[1, 2])
    components.scree(model, axes[2, 0], level=level)
    individuals.scores(model, curves, axes[2, 1])
    diagnostics.residuals(model, curves, axes[2, 2])
    components.centiles(model, curves, axes[3, 0])
    diagnostics.residuals_against_fitted(model, curves, axes[3, 1])
    diagnostics.qq(model, curves, axes[3, 2])
    return figure
