"""What a fit did and what to beware of, and its summary in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reml_manifold.data.extent import Extent
from reml_manifold.estimators.summary import Summary, lay_out
from reml_manifold.fitting.stages import Stage
from reml_manifold.inference import intervals
from reml_manifold.inference.model import Model
from reml_manifold.inference.subjects import log_likelihood
from reml_manifold.losses.layout import COVARIANCE, MEAN
from reml_manifold.losses.objective import NOISE_FLOOR
from reml_manifold.screening import listing
from reml_manifold.selection.criteria import interpolates, swings
from reml_manifold.selection.procedure import Choice

# Below this share of the domain, the longest follow-up leaves far covariances unobserved.
_SHORT_FOLLOW_UP = 0.6


@dataclass(frozen=True)
class Report:
    """The facts of a fit that are no part of the model. ``cautions`` are sentences."""

    n_observations: int
    n_missing: int
    n_empty: int
    n_weightless: int
    n_set_aside: dict[str, int]
    log_likelihood: float
    smoothing: list[float]
    converged: bool
    stopping_criterion: str
    cautions: list[str]

    @classmethod
    def of(
        cls, choice: Choice, stage: Stage, given: Extent, n_set_aside: dict[str, int]
    ) -> "Report":
        """Describe the fit to a stage's curves, which are those of ``given`` that have weight."""
        fit, extent, smoothing = choice.fit, stage.extent, choice.fit.objective.smoothing
        summed = log_likelihood(fit.optimum.loss, extent.weights.observations, stage.scaling.spread)
        return cls(
            n_observations=extent.n_observations,
            n_missing=given.n_missing,
            n_empty=given.n_empty,
            n_weightless=given.n_curves - extent.n_curves,
            n_set_aside=n_set_aside,
            log_likelihood=float(summed * (extent.n_curves / extent.weights.total)),
            smoothing=[smoothing.get(COVARIANCE, 0.0), smoothing.get(MEAN, 0.0)],
            converged=fit.result.converged,
            stopping_criterion=fit.result.stopping_criterion,
            cautions=_cautions(choice, stage),
        )


def _cautions(choice: Choice, stage: Stage) -> list[str]:
    (structure, fit, _), curves, cautions = choice, stage.sample.curves, []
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
            "variance and bands cannot be trusted. Use a smaller model, or give that variance."
        )
    basis, times = structure.basis, stage.distinct_times
    unpenalised = not fit.objective.smoothing.get(COVARIANCE) and basis.size > len(times)
    if unpenalised or swings(fit, structure, times):
        cautions.append(
            f"The times do not determine all {basis.size} basis functions, so the fit between "
            "them is arbitrary. Use fewer, or leave their number and the smoothing to be chosen."
        )
    return cautions


def summarise(
    model: Model, report: Report, set_aside: pd.DataFrame | None, method: str, level: float
) -> Summary:
    """Lay out a fit as a statistics package would, naming the rows set aside if they are known."""
    axes, table = model.scaling.axes, intervals.component_table(model, level)
    lower, upper = intervals.noise_interval(model, level)
    noise = f"({level:.0%} interval {lower:.4g} to {upper:.4g})" if lower < upper else "(given)"
    subjects, measurements = f"{model.n_curves:,}", f"{report.n_observations:,}"
    left_out = f"{report.n_missing:,} missing values, {report.n_empty:,} subjects with none"
    if axes.weight:
        subjects += f", weighted by {axes.weight}: as good as {model.n_effective:,.0f} unweighted"
        left_out += f", {report.n_weightless:,} of weight zero"
    if axes.standard_error:
        measurements += f", with the known errors {axes.standard_error} beside the noise"
    basis = model.structure.basis
    facts = {
        "Subjects": subjects,
        "Measurements": measurements,
        "Left out": left_out,
        "Domain": f"{axes.time} from {model.scaling.show(*model.domain)}",
        "Model": f"rank {len(table)}, in a {basis.name} basis of size {basis.size}",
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
    if any(report.n_set_aside.values()):
        notes.insert(0, f"Set aside: {listing.describe(report.n_set_aside, set_aside, axes)}")
    if not table["identified"].all():
        notes.append(
            f"Not identified: {', '.join(table.index[~table['identified']])}. The eigenvalue is "
            "too close to a neighbour's, or to zero, for the eigenfunction to be read on its own. "
            "The covariance and the predictions are not affected."
        )
    if model.parameters.noise_level < 2 * NOISE_FLOOR and lower < upper:
        notes.append("The curves show no noise, so its variance stands at its floor.")
    title = f"Functional principal components of {axes.value}, by REML"
    return lay_out(title, facts, rows.to_string(col_space=10), notes)
