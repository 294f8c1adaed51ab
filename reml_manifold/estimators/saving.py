"""A fitted ``FunctionalPCA`` to its document, and back."""

import math
from typing import Any

import numpy as np

from reml_manifold.bases import BASES, Basis
from reml_manifold.data.axes import Axes
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.report import Report
from reml_manifold.inference.model import Model
from reml_manifold.inference.uncertainty import Uncertainty
from reml_manifold.losses.parameters import Parameters
from reml_manifold.storage.fields import Document


def fpca_document(fit: Any) -> Document:
    """The document of a fitted ``FunctionalPCA``."""
    model, report = fit._model, fit._report
    return {
        "options": {
            "n_components": fit.n_components,
            "n_basis": fit.n_basis,
            "smoothing": fit.smoothing,
            "basis": fit.basis if isinstance(fit.basis, str) else basis_document(fit.basis),
            "domain": None if fit.domain is None else model.domain,
            "fit_mean": bool(fit.fit_mean),
            "noise_variance": fit.noise_variance,
            "solver": fit.solver,
            "criterion": fit.criterion,
            "n_jobs": fit.n_jobs,
            "progress": bool(fit.progress),
        },
        "axes": axes_document(model.scaling.axes),
        "domain": model.domain,
        "report": {
            "n_observations": report.n_observations,
            "n_missing": report.n_missing,
            "n_empty": report.n_empty,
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
        "model": model_document(model),
    }


def read_fpca(estimator: type, document: Document) -> Any:
    """The fitted estimator. Its class is passed in, since that class imports this module."""
    options, report = document["options"], document["report"]
    axes, basis, domain = read_axes(document["axes"]), options["basis"], options["domain"]
    fit = estimator(
        n_components=options["n_components"],
        n_basis=options["n_basis"],
        smoothing=options["smoothing"],
        basis=basis if isinstance(basis, str) else read_basis(basis),
        domain=None if domain is None else tuple(axes.from_numbers(np.array(domain)).tolist()),
        fit_mean=options["fit_mean"],
        noise_variance=options["noise_variance"],
        solver=options["solver"],
        criterion=options["criterion"],
        n_jobs=options["n_jobs"],
        progress=options["progress"],
    )
    fit._adopt(
        read_model(document["model"], tuple(document["domain"]), axes),
        Report(
            n_observations=report["n_observations"],
            n_missing=report["n_missing"],
            n_empty=report["n_empty"],
            log_likelihood=report["log_likelihood"],
            smoothing=report["smoothing"],
            converged=report["converged"],
            stopping_criterion=report["stopping_criterion"],
            cautions=report["cautions"],
        ),
        [{name: _read_cell(cell) for name, cell in row.items()} for row in document["selection"]],
    )
    return fit


def model_document(model: Model) -> Document:
    """The part ``Model`` of the schema."""
    parameters, uncertainty, basis = model.parameters, model.uncertainty, model.basis
    has_mean, is_given = parameters.mean is not None, uncertainty.variances[-1, -1] == 0
    return {
        "centre": model.scaling.centre,
        "spread": model.scaling.spread,
        "n_curves": model.n_curves,
        "optimism": uncertainty.optimism,
        "leftover": {"estimate": uncertainty.leftover[0], "error": uncertainty.leftover[1]},
        "components": {
            "basis": basis_document(basis),
            "factor": parameters.factor,
            "factor_covariance": uncertainty.rows[: parameters.rank],
            "eigenfunction_covariance": uncertainty.eigenfunctions,
        },
        "mean": {
            "terms": [{"name": "mean", "basis": basis_document(basis)}] if has_mean else [],
            "coefficients": parameters.mean if has_mean else [],
            "covariance": uncertainty.rows[-1] if has_mean else [],
        },
        "observation": {
            "family": "gaussian",
            "settings": {"given_variance": math.exp(parameters.log_noise) if is_given else None},
            "coefficients": [] if is_given else [parameters.log_noise],
        },
        "log_variances": {"covariance": uncertainty.variances, "freedom": uncertainty.freedom},
    }


def read_model(document: Document, domain: tuple[float, float], axes: Axes) -> Model:
    """The inverse of :func:`model_document`."""
    components, mean, noise = document["components"], document["mean"], document["observation"]
    given, has_mean = noise["settings"]["given_variance"], bool(mean["terms"])
    parameters = Parameters.of(
        np.array(components["factor"], float),
        np.array(mean["coefficients"], float) if has_mean else None,
        noise["coefficients"][0] if given is None else math.log(given),
    )
    uncertainty = Uncertainty(
        rows=np.array(components["factor_covariance"] + has_mean * [mean["covariance"]], float),
        eigenfunctions=np.array(components["eigenfunction_covariance"], float),
        variances=np.array(document["log_variances"]["covariance"], float),
        freedom=np.array(document["log_variances"]["freedom"], float),
        leftover=np.array([document["leftover"]["estimate"], document["leftover"]["error"]], float),
        optimism=document["optimism"],
    )
    scaling = Scaling(domain, document["centre"], document["spread"], axes)
    basis = read_basis(components["basis"])
    return Model(basis, scaling, parameters, uncertainty, document["n_curves"])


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
    kind: Any = BASES[document["kind"]]
    return kind(document["size"]) if "size" in document else kind(knots=document["knots"])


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
        id=document["id"],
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
