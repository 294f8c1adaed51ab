"""Errors measured along a sweep: their slope, their verdict and their figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from scipy.stats import linregress

from reml_manifold.arrays import Array

_SLACK = 0.1
"""A slope agrees with the stated one within this, or within two standard errors."""


@dataclass(frozen=True)
class Series:
    """Errors that should grow as x^``stated`` at most, or else stay below ``limit``."""

    quantity: str
    against: str
    x: np.ndarray
    errors: Array
    stated: float = np.nan
    limit: float = np.nan

    def row(self) -> dict[str, Any]:
        """The log-log slope with its standard error, or else the largest error; and a verdict."""
        if not np.isnan(self.limit):
            verdict = "holds" if self.errors.max() < self.limit else "DISAGREES"
            facts = {"largest": self.errors.max(), "limit": self.limit}
        else:
            line = linregress(np.log(self.x), np.log(self.errors))
            excess, slack = line.slope - self.stated, max(_SLACK, 2 * line.stderr)
            verdict = "holds" if excess >= -slack else "holds, with room"
            verdict = "no claim" if np.isnan(excess) else "DISAGREES" if excess > slack else verdict
            facts = {"slope": line.slope, "error": line.stderr, "stated": self.stated}
        blank = dict.fromkeys(["slope", "error", "stated", "largest", "limit"], np.nan)
        return blank | facts | {"verdict": verdict}


def figure(name: str, found: Sequence[Series]) -> Figure:
    """A log-log panel for each thing that was varied, with what is stated drawn dotted."""
    panels = list(dict.fromkeys(series.against for series in found))
    drawing = Figure(figsize=(1 + 4 * len(panels), 5.5), layout="constrained")
    grid = dict(zip(panels, drawing.subplots(1, len(panels), squeeze=False)[0], strict=True))
    for series in found:
        axes, row, x = grid[series.against], series.row(), series.x
        if np.isnan(series.limit):
            label = f"slope {row['slope']:.2f} ± {row['error']:.2f}"
            guide = series.errors[0] * (x / x[0]) ** series.stated
        else:
            label, guide = f"at most {row['largest']:.0e}", np.full(len(x), series.limit)
        (line,) = axes.loglog(x, series.errors, "o-", label=f"{series.quantity}: {label}")
        axes.loglog(x, guide, ":", color=line.get_color())
    for against, axes in grid.items():
        axes.set(xlabel=against, ylabel="error")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), fontsize="small")
    drawing.suptitle(f"{name.replace('-', ' ').capitalize()} (dotted: as stated)")
    return drawing
