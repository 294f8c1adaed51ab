"""A fitted ``FunctionalPCA`` to its document, and back."""

import math
from typing import Any

import numpy as np

from reml_manifold.bases import BASES, Basis
from reml_manifold.data.axes import Axes
from reml_manifold.data.ids import id_name
from reml_manifold.data.powers import PowerScale
from reml_manifold.data.scaling import A_LITTLE, Scaling
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.report import Report
from reml_manifold.estimators.training import Fitted
from reml_manifold.inference.leftover import Leftover
from reml_manifold.inference.model import Model
from reml_manifold.inference.uncertainty import Uncertainty
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.observations import FAMILIES
from reml_manifold.losses.structure import Structure, Term
from reml_manifold.screening.limits import Limits
from reml_manifold.storage.fields import Document


def fpca_document(fit: Any) -> Document:
    """The document of a fitted ``FunctionalPCA``."""
    fitted = fit._fitted
    model, report, options = fitted.model, fitted.report, fitted.options
    basis = options["basis"]
    return {
        "options": options
        | {
            "basis": basis if isinstance(basis, str) else basis_document(basis),
            "domain": None if options["domain"] is None else model.domain,
            "fit_mean": bool(options["fit_mean"]),
            "robust": "auto" if options["robust"] == "auto" else bool(options["robust"]),
            "progress": bool(options["progress"]),
        },
        "axes": axes_document(model.scaling.axes),
        "domain": model.domain,
        "report": {
            "n_observations": report.n_observations,
            "n_missing": report.n_missing,
            "n_empty": report.n_empty,
            "n_weightless": report.n_weightless,
            "n_set_aside": report.n_set_aside,
            "log_likelihood": report.log_likelihood,
            "smoothing": report.smoothing,
            "converged": report.converged,
            "stopping_criterion": report.stopping_criterion,
            "cautions": report.cautions,
        },
        "selection": [
            {name: _cell(value) for name, value in row.items()}
            for row in fit.selection_.to_dict("records")
        ],
        "limits": limits_document(fitted.limits),
        "model": model_document(model),
        "predictive": None if fitted.predictive is model else model_document(fitted.predictive),
    }


def read_fpca(estimator: type, document: Document) -> Any:
    """The fitted estimator. Its class is passed in, since that class imports this module."""
    options, report = document["options"], document["report"]
    axes, basis, domain = read_axes(document["axes"]), options["basis"], options["domain"]
    options = options | {
        "basis": basis if isinstance(basis, str) else read_basis(basis),
        "domain": None if domain is None else tuple(axes.from_numbers(np.array(domain)).tolist()),
    }
    fit = estimator(**options)
    model, predictive = (
        part and read_model(part, tuple(document["domain"]), axes)
        for part in (document["model"], document["predictive"])
    )
    fitted = Fitted(
        options,
        model,
        predictive or model,
        Report(
            n_observations=report["n_observations"],
            n_missing=report["n_missing"],
            n_empty=report["n_empty"],
            n_weightless=report["n_weightless"],
            n_set_aside=report["n_set_aside"],
            log_likelihood=report["log_likelihood"],
            smoothing=report["smoothing"],
            converged=report["converged"],
            stopping_criterion=report["stopping_criterion"],
            cautions=report["cautions"],
        ),
        [{name: _read_cell(cell) for name, cell in row.items()} for row in document["selection"]],
        read_limits(document["limits"]),
    )
    fit._adopt(fitted)
    return fit


def limits_document(limits: Limits) -> Document:
    """The limits past which a row is a slip, with null where there is none."""
    windows = {"values": limits.values, "times": limits.times}
    return {"centre": limits.centre} | {
        name: [end if math.isfinite(end) else None for end in ends]
        for name, ends in windows.items()
    }


def read_limits(document: Document) -> Limits:
    """The inverse of :func:`limits_document`."""
    values, times = (
        (-math.inf if low is None else low, math.inf if high is None else high)
        for low, high in (document["values"], document["times"])
    )
    return Limits(values, times, document["centre"])


def model_document(model: Model) -> Document:
    """The part ``Model`` of the schema."""
    structure, parameters, uncertainty = model.structure, model.parameters, model.uncertainty
    scale = model.scale
    return {
        "scale": {
            "power": scale.power,
            "origin": scale.origin,
            "low": scale.low,
            "high": scale.high if math.isfinite(scale.high) else None,
        },
        "is_nonnegative": bool(model.is_nonnegative),
        "centre": model.scaling.centre,
        "spread": model.scaling.spread,
        "n_curves": model.n_curves,
        "n_effective": model.n_effective,
        "error_variance": model.error_variance,
        "optimism": uncertainty.optimism,
        "leftover": {
            "estimate": uncertainty.leftover.estimate,
            "error": uncertainty.leftover.error,
        },
        "components": {
            "basis": basis_document(structure.basis),
            "factor": parameters.factor,
            "factor_covariance": uncertainty.factor,
            "eigenfunction_covariance": uncertainty.eigenfunctions,
        },
        "mean": {
            "terms": [{"name": t.name, "basis": basis_document(t.basis)} for t in structure.mean],
            "coefficients": parameters.mean,
            "covariance": uncertainty.mean,
        },
        "observation": {
            "family": structure.observation.name,
            "settings": structure.observation.settings,
            "coefficients": parameters.noise,
        },
        "log_variances": {"covariance": uncertainty.variances, "freedom": uncertainty.freedom},
    }


def read_model(document: Document, domain: tuple[float, float], axes: Axes) -> Model:
    """The inverse of :func:`model_document`."""
    components, mean, noise = document["components"], document["mean"], document["observation"]
    structure = Structure(
        Scaling(domain, document["centre"], document["spread"], axes, A_LITTLE),
        read_basis(components["basis"]),
        tuple(Term(term["name"], read_basis(term["basis"])) for term in mean["terms"]),
        FAMILIES[noise["family"]](**noise["settings"]),
    )
    layout, scale = structure.layout, document["scale"]
    parts = components["factor"], mean["coefficients"], noise["coefficients"]
    uncertainty = Uncertainty(
        factor=np.array(components["factor_covariance"], float),
        mean=np.array(mean["covariance"], float).reshape(layout.n_mean, layout.n_mean),
        eigenfunctions=np.array(components["eigenfunction_covariance"], float),
        variances=np.array(document["log_variances"]["covariance"], float),
        freedom=np.array(document["log_variances"]["freedom"], float),
        leftover=Leftover(document["leftover"]["estimate"], document["leftover"]["error"]),
        optimism=document["optimism"],
    )
    return Model(
        structure,
        Parameters.of(layout, *(np.array(part, float) for part in parts)),
        uncertainty,
        document["n_curves"],
        document["n_effective"],
        document["error_variance"],
        PowerScale(scale["power"], scale["origin"], scale["low"], scale["high"] or math.inf),
        document["is_nonnegative"],
    )


def basis_document(basis: Basis) -> Document:
    """A basis's kind, and its size or its knots."""
    if type(basis) not in BASES.values():
        raise InputError(
            f"a model in a {type(basis).__name__} cannot be saved, since a file holds no code; "
            "pickle it, or fit with a ",
            Option("basis"),
            f" among {list(BASES)}",
        )
    return {"kind": basis.name} | basis.arguments


def read_basis(document: Document) -> Basis:
    """The inverse of :func:`basis_document`."""
    return BASES[document["kind"]](**{name: v for name, v in document.items() if name != "kind"})


def axes_document(axes: Axes) -> Document:
    """The part ``Axes`` of the schema."""
    return {
        "id": axes.id,
        "time": axes.time,
        "value": axes.value,
        "time_kind": axes.time_kind,
        "time_zone": axes.time_zone,
        "standard_error": axes.standard_error,
        "weight": axes.weight,
    }


def read_axes(document: Document) -> Axes:
    """The inverse of :func:`axes_document`."""
    return Axes(
        id=id_name(document["id"]),
        time=document["time"],
        value=document["value"],
        time_kind=document["time_kind"],
        time_zone=document["time_zone"],
        standard_error=document["standard_error"],
        weight=document["weight"],
    )


def _cell(value: Any) -> Any:
    return None if value != value else "inf" if value == math.inf else value


def _read_cell(cell: Any) -> Any:
    return {None: math.nan, "inf": math.inf}.get(cell, cell)
