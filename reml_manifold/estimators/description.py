"""A fit of ``FunctionalPCA`` in words and a table."""

import numpy as np
import pandas as pd

from reml_manifold.bases import WarpedBasis
from reml_manifold.estimators.summary import Summary, lay_out
from reml_manifold.estimators.training import Fitted
from reml_manifold.fitting.settings import Settings
from reml_manifold.inference import intervals
from reml_manifold.inference.model import Model
from reml_manifold.losses.objective import NOISE_FLOOR
from reml_manifold.screening import listing


def summarise(fitted: Fitted, level: float) -> Summary:
    """Lay out a fit as a statistics package would, naming the rows set aside if they are known."""
    model, table = fitted.model, intervals.component_table(fitted.model, level)
    shown = {
        "Eigenvalue": table["eigenvalue"].map("{:.4g}".format),
        f"{level:.0%} interval": map("{:.4g} to {:.4g}".format, table["lower"], table["upper"]),
        "Share": table["share"].map("{:.1%}".format),
        "Interval": map("{:.1%} to {:.1%}".format, table["share_lower"], table["share_upper"]),
    }
    rows = pd.DataFrame({name: list(cells) for name, cells in shown.items()}, index=[*table.index])
    name = model.scale.describe(model.scaling.axes.value)
    title, facts = f"Functional principal components of {name}, by REML", _facts(fitted, level)
    return lay_out(title, facts, rows.to_string(col_space=10), _notes(fitted, table))


def _facts(fitted: Fitted, level: float) -> dict[str, str]:
    model, report, settings = fitted.model, fitted.report, Settings.of(fitted.options)
    axes, predictive = model.scaling.axes, fitted.predictive
    subjects, measurements = f"{model.n_curves:,}", f"{report.n_observations:,}"
    left_out = f"{report.n_missing:,} missing values, {report.n_empty:,} subjects with none"
    if axes.weight:
        subjects += f", weighted by {axes.weight}: as good as {model.n_effective:,.0f} unweighted"
        left_out += f", {report.n_weightless:,} of weight zero"
    if axes.standard_error:
        measurements += f", with the known errors {axes.standard_error} beside the noise"
    criterion = {"cv": "cross-validation", "bic": "BIC"}[settings.criterion]
    source = (
        "this model"
        if predictive is model
        else f"a model of {predictive.scale.describe(axes.value)}"
    )
    return {
        "Subjects": subjects,
        "Measurements": measurements,
        "Left out": left_out,
        "Domain": f"{axes.time} from {model.scaling.show(*model.domain)}",
        "Model": _form(model),
        "Chosen by": "the user"
        if settings.is_fixed
        else f"{criterion}, among {len(fitted.candidates)} models",
        "Smoothing": ", ".join(
            f"{weight:.3g} for the {part}" for part, weight in report.smoothing.items()
        ),
        "Log-likelihood": f"{report.log_likelihood:,.2f}",
        "Noise variance": _noise(model, level),
        "Predictions": f"from {source}, in the units of {axes.value}",
        "Converged": "yes" if report.converged else f"NO. {report.stopping_criterion}",
    }


def _form(model: Model) -> str:
    basis, layout = model.structure.basis, model.structure.layout
    is_warped = isinstance(basis, WarpedBasis)
    name = "bspline" if is_warped else basis.name
    words = f"rank {model.parameters.rank}, in a {name} basis of size {basis.size}"
    if layout.n_mean not in (0, basis.size):
        words += f" ({layout.n_mean} for the mean)"
    return words + is_warped * ", with knots that follow the visits"


def _noise(model: Model, level: float) -> str:
    lower, upper = intervals.noise_interval(model, level)
    interval = f"{level:.0%} interval {lower:.4g} to {upper:.4g}" if lower < upper else "given"
    words = f"{model.noise_variance:.4g} ({interval})"
    if model.structure.layout.n_noise > 1:
        variances = model.noise(np.linspace(*model.domain, 201))
        words += f" on average; from {variances.min():.3g} to {variances.max():.3g} over time"
    return words


def _notes(fitted: Fitted, table: pd.DataFrame) -> list[str]:
    model, report, notes = fitted.model, fitted.report, list(fitted.report.cautions)
    if any(report.n_set_aside.values()):
        slips = listing.describe(report.n_set_aside, fitted.rows_aside, model.scaling.axes)
        notes.insert(0, f"Set aside: {slips}")
    if fitted.predictive is not model:
        notes.append(
            "The values are skewed, so bands for subjects, centiles and outliers come from another "
            "scale. The components describe the values as given, unless you set the scale."
        )
    if not table["identified"].all():
        notes.append(
            f"Not identified: {', '.join(table.index[~table['identified']])}. The eigenvalue is "
            "too close to a neighbour's, or to zero, for the eigenfunction to be read on its own. "
            "The covariance and the predictions are not affected."
        )
    if model.structure.layout.n_noise and model.parameters.noise_level < 2 * NOISE_FLOOR:
        notes.append("The curves show no noise, so its variance stands at its floor.")
    return notes
