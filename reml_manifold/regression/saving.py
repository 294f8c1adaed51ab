"""A fitted regression to its document, and back."""

import numpy as np
from sklearn.base import clone

from reml_manifold.data.scaling import Scaling
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.estimators.saving import (
    axes_document,
    fpca_document,
    limits_document,
    read_axes,
    read_fpca,
    read_limits,
)
from reml_manifold.regression.dimension import Selection
from reml_manifold.regression.factors import Factors
from reml_manifold.regression.grid import GridRoute
from reml_manifold.regression.model import RegressionModel, Route
from reml_manifold.regression.options import Settings
from reml_manifold.regression.risks import risk_weights
from reml_manifold.regression.scores import ScoreRoute
from reml_manifold.regression.training import MAX_DIMENSION, Report, Trained
from reml_manifold.storage.fields import Document


def regression_document(trained: Trained) -> Document:
    """The document of a fit, with the options that it was made under."""
    settings, model, selection, report, _ = trained
    risk, scaling = settings.risk, model.route.scaling
    return {
        "options": {
            "basis": settings.basis,
            "risk": risk if isinstance(risk, str) else risk_weights(risk, MAX_DIMENSION),
            "rule": settings.rule,
            "shrinkage": settings.shrinkage,
            "dimension": settings.dimension,
            "route": settings.route,
            "robust": "auto" if settings.robust == "auto" else bool(settings.robust),
            "family": settings.family,
            # These two are rebuilt from the fit: only whether they were given is kept.
            "fpca": settings.fpca is not None,
            "domain": settings.domain is not None,
        },
        "axes": axes_document(scaling.axes),
        "domain": scaling.domain,
        "report": {
            "n_curves": report.n_curves,
            "n_left_out": report.n_left_out,
            "n_missing": report.n_missing,
            "r_squared": report.r_squared,
            "p_value": trained.p_value,
        },
        "selection": {"contrast": selection.contrast, "penalty": selection.penalty},
        "route": _route_document(model.route),
        "model": {
            "basis": model.basis,
            "integrals": model.integrals,
            "centre": model.centre,
            "coefficients": model.coefficients,
            "covariance_root": model.root,
            "mean_outcome": model.mean_outcome,
            "mean_variance": model.mean_variance,
            "intercept": model.intercept,
            "noise_variance": model.noise_variance,
            "residual_df": model.residual_df,
            "error_root": model.error_root,
            "classes": model.classes,
        },
    }


def read_regression(document: Document) -> Trained:
    """The inverse of :func:`regression_document`."""
    options, model, report = document["options"], document["model"], document["report"]
    scaling = Scaling(tuple(document["domain"]), axes=read_axes(document["axes"]))
    route, selection = _read_route(document["route"], scaling), document["selection"]
    ends = tuple(scaling.axes.from_numbers(np.array(scaling.domain)))
    return Trained(
        Settings(
            basis=options["basis"],
            risk=options["risk"],
            rule=options["rule"],
            shrinkage=options["shrinkage"],
            dimension=options["dimension"],
            route=options["route"],
            robust=options["robust"],
            family=options["family"],
            fpca=clone(route.fpca) if options["fpca"] and isinstance(route, ScoreRoute) else None,
            domain=ends if options["domain"] else None,
        ),
        RegressionModel(
            route=route,
            basis=model["basis"],
            integrals=np.array(model["integrals"], float),
            centre=np.array(model["centre"], float),
            coefficients=np.array(model["coefficients"], float),
            root=np.array(model["covariance_root"], float),
            mean_outcome=model["mean_outcome"],
            mean_variance=model["mean_variance"],
            intercept=model["intercept"],
            noise_variance=model["noise_variance"],
            residual_df=model["residual_df"],
            error=None if model["error_root"] is None else np.array(model["error_root"], float),
            classes=model["classes"] and tuple(model["classes"]),
        ),
        Selection(np.array(selection["contrast"], float), np.array(selection["penalty"], float)),
        Report(report["n_curves"], report["n_left_out"], report["n_missing"], report["r_squared"]),
        report["p_value"],
    )


def _route_document(route: Route) -> Document:
    if isinstance(route, ScoreRoute):
        return fpca_document(route.fpca)
    return {
        "times": route.grid,
        "mean": route.mean,
        "factor": route.factors.loadings,
        "noise_variance": route.factors.noise_variance,
        "limits": limits_document(route.limits),
    }


def _read_route(document: Document, scaling: Scaling) -> Route:
    if "times" not in document:
        return ScoreRoute(scaling, read_fpca(FunctionalPCA, document))
    times, mean, factor = (np.array(document[name], float) for name in ("times", "mean", "factor"))
    factors, limits = Factors(factor, document["noise_variance"]), read_limits(document["limits"])
    return GridRoute(scaling, times, mean, factors, limits)
