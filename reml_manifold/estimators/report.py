"""What a fit did and what to beware of, and its summary in words."""

from dataclasses import dataclass
from textwrap import fill

import numpy as np
import pandas as pd

from reml_manifold.fitting.fit import Fit
from reml_manifold.fitting.stages import Stage
from reml_manifold.inference import intervals
from reml_manifold.inference.model import Model
from reml_manifold.inference.subjects import log_likelihood
from reml_manifold.losses.objective import NOISE_FLOOR
from reml_manifold.selection.criteria import interpolates, swings

# Below this share of the domain, the longest follow-up leaves far covariances unobserved.
_SHORT_FOLLOW_UP = 0.6


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    __repr__ = str.__str__


@dataclass(frozen=True)
class Report:
    """The facts of a fit that are no part of the model. ``cautions`` are sentences."""

    n_observations: int
    n_missing: int
    n_empty: int
    log_likelihood: float
    smoothing: list[float]
    converged: bool
    stopping_criterion: str
    cautions: list[str]

    @classmethod
    def of(cls, fit: Fit, stage: Stage) -> "Report":
        """Describe the fit to a stage's curves."""
        loss, extent, spread = fit.optimum.loss, stage.extent, stage.scaling.spread
        return cls(
            extent.n_observations,
            extent.n_missing,
            extent.n_empty,
            float(log_likelihood(loss, extent.n_observations, spread)),
            list(fit.objective.smoothing),
            fit.result.converged,
            fit.result.stopping_criterion,
            _cautions(fit, stage),
        )


def _cautions(fit: Fit, stage: Stage) -> list[str]:
    curves, cautions = stage.sample.curves, []
    starts = curves.offsets[:-1][curves.counts > 0] if curves.grid is None else [0]
    times = curves.stored_times
    longest = np.max(np.maximum.reduceat(times, starts) - np.minimum.reduceat(times, starts))
    if longest < _SHORT_FOLLOW_UP * stage.scaling.length:
        cautions.append(
            f"No subject is followed over more than {longest / stage.scaling.length:.0%} of the "
            "domain, so covariances between times further apart rest on smoothness alone."
        )
    if interpolates(fit):
        cautions.append(
            "There are too few measurements to tell noise from signal in this model, so its noise "
            "variance and bands cannot be trusted. Use a smaller model, or give noise_variance."
        )
    basis = stage.basis(fit.objective.loss.n_basis)
    unpenalised = not fit.objective.smoothing.covariance and basis.size > len(stage.distinct_times)
    if unpenalised or swings(fit, basis, stage.distinct_times):
        cautions.append(
            f"The times do not determine all {basis.size} basis functions, so the fit between "
            "them is arbitrary. Lower n_basis, or leave it and smoothing to be chosen."
        )
    return cautions


def summarise(model: Model, report: Report, method: str, level: float) -> Summary:
    """Lay out a fit as a statistics package would."""
    axes, table = model.scaling.axes, intervals.component_table(model, level)
    lower, upper = intervals.noise_interval(model, level)
    noise = f"({level:.0%} interval {lower:.4g} to {upper:.4g})" if lower < upper else "(given)"
    facts = {
        "Subjects": f"{model.n_curves:,}",
        "Measurements": f"{report.n_observations:,}",
        "Left out": f"{report.n_missing:,} missing values, {report.n_empty:,} subjects with none",
        "Domain": f"{axes.time} from {model.scaling.show(*model.domain)}",
        "Model": f"rank {len(table)}, in a {model.basis.name} basis of size {model.basis.size}",
        "Chosen by": method,
        "Smoothing": "{:.3g} for the covariance, {:.3g} for the mean".format(*report.smoothing),
        "Log-likelihood": f"{report.log_likelihood:,.2f}",
        "Noise variance": f"{model.noise_variance:.4g} {noise}",
        "Converged": "yes" if report.converged else f"NO. {report.stopping_criterion}",
    }
    shown = {
        "Eigenvalue": table["eigenvalue"].map("{:.4g}".format),
        f"{level:.0%} interval": map("{:.4g} to {:.4g}".format, table["lower"], table["upper"]),
        "Share": table["share"].map("{:.1%}".format),
        "Interval": map("{:.1%} to {:.1%}".format, table["share_lower"], table["share_upper"]),
    }
    rows = pd.DataFrame({name: list(cells) for name, cells in shown.items()}, index=[*table.index])
    notes = list(report.cautions)
    if not table["identified"].all():
        notes.append(
            f"Not identified: {', '.join(table.index[~table['identified']])}. The eigenvalue is "
            "too close to a neighbour's, or to zero, for the eigenfunction to be read on its own. "
            "The covariance and the predictions are not affected."
        )
    if model.parameters.log_noise < np.log(2 * NOISE_FLOOR) and lower < upper:
        notes.append("The curves show no noise, so its variance stands at its floor.")
    lines = [f"Functional principal components of {axes.value}, by REML", ""]
    lines += [f"{name:<16}{text}" for name, text in facts.items()]
    lines += ["", rows.to_string(col_space=10)]
    return Summary("\n".join(lines + [f"\n{fill(note, 88)}" for note in notes]))
