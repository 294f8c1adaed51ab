"""From the user's options and curves to everything that a fitted estimator holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from reml_manifold.data.collection import Collection
from reml_manifold.data.extent import Extent, calibrate_weights
from reml_manifold.data.powers import IDENTITY, PowerScale
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.report import Report
from reml_manifold.fitting.settings import Settings
from reml_manifold.fitting.stages import Stage, make_stages
from reml_manifold.inference.model import Model
from reml_manifold.inference.subjects import log_likelihood
from reml_manifold.screening import listing
from reml_manifold.screening.clashes import find_clash
from reml_manifold.screening.limits import Limits
from reml_manifold.screening.screen import Screened, screen
from reml_manifold.selection import skew
from reml_manifold.selection.procedure import Choice, fit_stages


@dataclass(frozen=True)
class Fitted:
    """A fit of ``FunctionalPCA``.

    Attributes
    ----------
    model : Model
        The components, on the scale that the user asked for.
    predictive : Model
        What speaks of subjects: ``model`` itself, unless another scale suits the data better.
    rows_aside : pandas.DataFrame or None
        The slips, if there were any. They are never saved.
    """

    options: dict[str, Any]
    model: Model
    predictive: Model
    report: Report
    candidates: list[dict[str, Any]]
    limits: Limits
    rows_aside: pd.DataFrame | None = None


class _Trial(NamedTuple):
    """The model chosen on one scale, with its log-likelihood in the user's units."""

    model: Model
    choice: Choice
    stage: Stage
    log_likelihood: float

    @property
    def merit(self) -> float:
        return self.log_likelihood - self.choice.fit.degrees_of_freedom


def train(options: dict[str, Any], data: Collection, tick: Callable[[], Any]) -> Fitted:
    """Set slips aside, fit on the scale asked for, and fit again if another suits better."""
    settings = Settings.of(options)
    data, limits, rows = screen(data, settings.domain) if settings.robust else Screened(data)
    given = data.total(Extent.of)
    data, extent = calibrate_weights(data, given)
    extent.check_identifiable(settings.fit_mean)
    main = predictive = _fit_on(_given_scale(settings, extent), data, extent, settings, tick)
    if settings.chooses_scale:
        predictive = _on_best_scale(main, data, extent, settings, tick)
        main = predictive if settings.power is None else main
    total = main.log_likelihood * (extent.n_curves / extent.weights.total)
    report = Report.of(main.choice, main.stage, given, listing.count(rows), total)
    report = replace(report, cautions=[*find_clash(data, given.axes), *report.cautions])
    is_nonnegative = extent.least >= 0 and (
        settings.chooses_scale or not predictive.model.scale.is_identity
    )
    speaker = replace(predictive.model, is_nonnegative=is_nonnegative)
    model = speaker if predictive is main else main.model
    limits = limits.blurred(given.spread(centred=True))
    return Fitted(options, model, speaker, report, main.choice.candidates, limits, rows)


def _on_best_scale(
    plain: _Trial, data: Collection, extent: Extent, settings: Settings, tick: Callable[[], Any]
) -> _Trial:
    """The fit on another scale if that is clearly better than the ``plain`` one, or else that."""
    scale = skew.suggest_scale(plain.choice.explored, extent)
    if scale is None:
        return plain
    # The design has not changed, so its clock still serves.
    bent = _fit_on(scale, data, extent, replace(settings, basis=plain.choice.structure.basis), tick)
    gains = bent.merit - plain.merit > skew.least_gain(extent.weights.observations)
    return bent if gains and bent.choice.fit.result.converged else plain


def _fit_on(
    scale: PowerScale, data: Collection, extent: Extent, settings: Settings, tick: Callable[[], Any]
) -> _Trial:
    jacobian = 0.0
    if not scale.is_identity:
        jacobian, data = data.total(scale.log_jacobian), data.map(scale.apply)
        extent = data.total(Extent.of)
    form = settings.structure(extent)
    stages = make_stages(data, extent, form, settings)
    choice = fit_stages(stages, form, tick)
    own = log_likelihood(choice.fit.optimum.loss, extent.weights.observations, form.scaling.spread)
    return _Trial(Model.of(choice, stages, scale), choice, stages[-1], float(own + jacobian))


def _given_scale(settings: Settings, extent: Extent) -> PowerScale:
    if settings.power is None and (settings.noise_variance is not None or not settings.fit_mean):
        raise InputError(
            "a given noise variance or a mean of zero holds on one scale only; name it with ",
            Option("scale", ""),
        )
    if settings.power is None or settings.power == 1:
        return IDENTITY
    if extent.least < 0 or (extent.least == 0 and settings.power <= 0):
        raise InputError(
            f"{extent.axes.value!r} holds {extent.least:g}, which has no place on this ",
            Option("scale"),
            "; shift the values, or set ",
            Option("scale", "'auto'"),
            column=extent.axes.value,
        )
    return skew.scale_for(settings.power, 0.0, extent)
