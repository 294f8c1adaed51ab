"""From curves and outcomes to a model: the route, the candidates, and the chosen projection."""

import warnings
from collections.abc import Iterable
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.collection import InMemory
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.labels import Classes
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.regression import dimension, risks, significance
from reml_manifold.regression.averaging import error_root
from reml_manifold.regression.batches import blocks, representatives, subset
from reml_manifold.regression.grid import GridRoute, shared_grid
from reml_manifold.regression.logistic import Logistic
from reml_manifold.regression.model import RegressionModel, Route, basis_functions
from reml_manifold.regression.options import Settings
from reml_manifold.regression.projection import Moments, Projections, effective_size
from reml_manifold.regression.scores import ScoreRoute
from reml_manifold.screening import listing
from reml_manifold.screening.clashes import find_clash
from reml_manifold.screening.screen import Screened, screen

MIN_CURVES = 5
MAX_DIMENSION = 200
# The most curves, and measurements, from which each route learns. The regression uses them all.
_GRID_SAMPLE = (2000, 10**6)
_FPCA_SAMPLE = (100_000, 10**7)


class Report(NamedTuple):
    """Subjects used and left out, missing cells, and the share of the variance explained."""

    n_curves: int
    n_left_out: int
    n_missing: int
    r_squared: float


class Trained(NamedTuple):
    """All that a fit leaves behind.

    ``test`` is the curve's p-value, or the moments that give it when it is asked for. A file of
    format version 1 has neither.
    """

    settings: Settings
    model: RegressionModel
    selection: dimension.Selection
    report: Report
    test: Moments | float | None

    @property
    def p_value(self) -> float | None:
        """For the hypothesis that the outcome does not depend on the curve."""
        return significance.p_value(self.test) if isinstance(self.test, Moments) else self.test


def train(settings: Settings, curves: Curves, outcomes: Array, classes: Classes | None) -> Trained:
    """Fit to the curves that have a measurement, an outcome other than NaN, and no weight of 0."""
    usable, needs = ~np.isnan(outcomes) & (curves.counts > 0), "both a measurement and an outcome"
    if curves.weights is not None:
        usable, needs = usable & (curves.weights > 0), "a measurement, an outcome and a weight"
    rows = np.flatnonzero(usable)
    if len(rows) < MIN_CURVES:
        raise InputError(
            f"too few curves: {len(rows)} of {len(curves)} have {needs}; give at least {MIN_CURVES}"
        )
    outcomes, weights = outcomes[rows], _relative_weights(curves, rows)
    if classes is not None:
        _check_logistic(settings, outcomes, classes)
    route = fit_route(settings, curves, rows)
    curves = _without_slips(route, curves)
    model, table, moments = fit_slope(settings, route, curves, rows, outcomes, weights, classes)
    fit, unseen, _ = model.predict(curves, rows)
    if classes is None:
        residuals, mean = outcomes - fit, model.mean_outcome
        model = model.with_variances(residuals, unseen, weights)
    else:
        # Each curve counts by what it says of the slope's size.
        say = expit(fit) * expit(-fit) * (fit - model.mean_outcome) ** 2
        say *= 1 if weights is None else weights
        model, factor = model.sharpened(float(say @ unseen / (say.sum() or 1)), moments.gram)
        residuals = outcomes - model.expected(factor * fit, factor**2 * unseen)
        mean = float(np.average(outcomes, weights=weights))
    left, spread = np.average([residuals**2, (outcomes - mean) ** 2], 1, weights)
    r_squared = float(1 - left / spread) if spread else 0.0
    report = Report(len(rows), len(curves) - len(rows), int(curves.n_missing), r_squared)
    return Trained(settings, model, table, report, moments)


def _check_logistic(settings: Settings, outcomes: Array, classes: Classes) -> None:
    if np.all(outcomes == outcomes[0]):
        raise InputError(
            f"all {len(outcomes)} curves in use have the outcome {classes[int(outcomes[0])]!r}; "
            "give some of each kind"
        )
    if settings.rule == "paper":
        raise InputError(
            Option("rule", "'paper'"),
            " is for a linear fit, and these outcomes are yes or no; leave it out, or set ",
            Option("family", "'gaussian'"),
        )


def _without_slips(route: Route, curves: Curves) -> Curves:
    """The curves as the route will take them. An FPCA has named the slips in those it saw."""
    found = route.limits.slips(curves)
    rows = np.union1d(*found.values())
    if len(rows) > (len(route.fpca.set_aside_) if isinstance(route, ScoreRoute) else 0):
        table = listing.table(curves, found)
        warnings.warn(listing.announcement(table, curves.axes), stacklevel=4)
    return curves.without(rows)


def _relative_weights(curves: Curves, rows: Indices) -> Array | None:
    """The survey weights of the curves in ``rows``, scaled to a mean of 1."""
    if curves.weights is None:
        return None
    weights = curves.weights[rows] / curves.weights[rows].max()
    if (size := effective_size(len(rows), weights)) < MIN_CURVES:
        raise InputError(
            f"the weights are so uneven that {len(rows)} curves count as {size}, and {MIN_CURVES} "
            "are needed; trim the largest, or leave out ",
            Option("weight", ""),
            column=curves.axes.weight,
        )
    return weights / weights.mean()


def fit_route(settings: Settings, curves: Curves, rows: Indices) -> Route:
    """Learn from the curves in ``rows`` how to turn a curve into coefficients."""
    domain = settings.domain
    has_errors = "standard_error" in curves.columns
    if settings.route == "grid" or not (settings.needs_fpca or has_errors):
        if route := _fit_grid(settings, subset(curves, rows)):
            return route
        if settings.route == "grid":
            raise InputError(
                Option("route", "'grid'"),
                " needs times that the curves share; set ",
                Option("route", "'fpca'"),
            )
    fpca = FunctionalPCA(predictive="same") if settings.fpca is None else clone(settings.fpca)
    if domain is not None:
        fpca.set_params(domain=domain)
    if settings.robust != "auto":
        fpca.set_params(robust=settings.robust)
    fpca.fit(representatives(curves, rows, *_FPCA_SAMPLE))
    return ScoreRoute(Scaling(fpca.domain_, axes=curves.axes), fpca)


def _fit_grid(settings: Settings, curves: Curves) -> GridRoute | None:
    """The grid route, if the curves share a grid once their slips are set aside."""
    data, domain = InMemory(curves), settings.domain
    kept, limits, _ = screen(data, domain) if settings.screens_grid else Screened(data)
    extent = kept.total(Extent.of)
    scaling = Scaling(extent.choose_domain(domain), axes=curves.axes)
    limits = limits.blurred(extent.spread(centred=True))
    curves = curves.without(np.union1d(*limits.slips(curves).values()))
    sample = representatives(curves, np.flatnonzero(curves.counts), *_GRID_SAMPLE)
    grid = shared_grid(sample, scaling, insist=settings.route == "grid")
    if grid is None:
        return None
    for caution in find_clash(kept, curves.axes):
        warnings.warn(caution, stacklevel=5)
    return GridRoute.fit(sample, scaling, grid, limits)


def fit_slope(
    settings: Settings,
    route: Route,
    curves: Curves,
    rows: Indices,
    outcomes: Array,
    weights: Array | None,
    classes: Classes | None,
) -> tuple[RegressionModel, dimension.Selection, Moments]:
    """Regress ``outcomes`` on the curves in ``rows``. The noise and what is unseen come later."""
    default = "cosine" if isinstance(route, GridRoute) else "eigen"
    basis = default if settings.basis == "auto" else settings.basis
    size = _count_candidates(settings, route, basis, effective_size(len(rows), weights))
    functions = basis_functions(basis, size, route)
    integrals, mean_curve = route.integrals(functions)
    level = float(outcomes[0] + np.average(outcomes - outcomes[0], weights=weights))
    centred: Iterable[Array] = (
        np.column_stack([route.features(block)[0] @ integrals, outcomes[part] - level])
        for part, block in blocks(curves, rows, max(route.width, size))
    )
    if classes is not None:  # A logistic fit passes over the coefficients many times.
        centred = [stacked := np.vstack(list(centred))]
    moments = plain = Moments.accumulate(centred, weights)
    if not np.trace(moments.gram) > 0:
        raise InputError(f"the curves do not differ in the first {size} functions of the basis")
    metric = risks.risk_metric(settings.risk, functions, size, route.breaks)
    error: Array | Moments = moments
    if classes is None:
        projections = _damp(settings, moments)
        table = _select(settings, projections, metric)
        m = settings.dimension or table.dimension
    else:
        each = np.ones(len(rows)) if weights is None else weights
        logistic = Logistic(stacked[:, :-1], outcomes, each)
        projections, level, table, error = _fit_logistic(settings, logistic, metric)
        moments, m = projections.moments, len(projections.effects)
    kept = dimension.passes_threshold(projections)[m - 1] if settings.rule == "paper" else 1.0

    coefficients, dispersion = kept * projections.coefficients(m), moments.dispersion
    model = RegressionModel(
        route,
        basis,
        integrals[:, :m],
        coefficients,
        centre=moments.mean[:m],
        mean_outcome=level,
        intercept=float(level - (mean_curve[:m] + moments.mean[:m]) @ coefficients),
        root=kept * projections.root[:m, :m] / np.sqrt(moments.n / (dispersion or 1)),
        residual_df=projections.residual_df(m if kept else 0),
        error=error,
        classes=classes,
        mean_variance=(dispersion or 1) / moments.n,
    )
    return model, table, plain


def _fit_logistic(
    settings: Settings, logistic: Logistic, metric: Array | None
) -> tuple[Projections, float, dimension.Selection, Array]:
    """The fit of the chosen dimension, its mean log-odds, the choice, and the error's root."""
    tuned = logistic.tune()
    full = tuned.projections if settings.is_tuned else _damp(settings, tuned.projections.moments)
    table = _select(settings, full, metric)
    m = settings.dimension or logistic.adequate(tuned, table.dimension)
    projections, level = logistic.fit(full.precision[:m], undamped=settings.shrinkage == 0)
    return projections, level, table, error_root(tuned.paths, projections.coefficients(m))


def _damp(settings: Settings, moments: Moments) -> Projections:
    shrinkage = 0.0 if settings.shrinkage == "auto" else float(settings.shrinkage)
    return Projections.solve(moments, None if settings.is_tuned else shrinkage)


def _select(
    settings: Settings, projections: Projections, metric: Array | None
) -> dimension.Selection:
    if settings.rule == "paper":
        return dimension.paper_rule(projections, metric)
    return dimension.calibrated_rule(projections, metric, settings.is_tuned)


def _count_candidates(settings: Settings, route: Route, basis: str, n: int) -> int:
    """As many as the curves resolve, leaving a quarter of the degrees of freedom for σ²."""
    size = route.resolution
    if basis == "eigen" and isinstance(route, ScoreRoute):
        size = route.fpca.n_components_
    size = min(size, 3 * (n - 1) // 4, MAX_DIMENSION)
    if not isinstance(settings.risk, str):
        size = len(risks.risk_weights(settings.risk, size))
    least = settings.dimension or 1
    if least > size:
        raise InputError(
            Option("dimension", str(least)),
            f" is more than these data support; give at most {size}",
        )
    return min(size, max(isqrt(isqrt(n)), least)) if settings.rule == "paper" else size
