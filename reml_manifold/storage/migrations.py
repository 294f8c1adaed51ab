"""Documents of older formats, brought up to date one version at a time.

Each step checks only the fields that it takes apart. Those that it moves whole are checked
afterwards, against today's schema. Steps use nothing of that schema, so they never change.
"""

import math
from typing import Any

from reml_manifold.storage.fields import (
    COUNT,
    NUMBER,
    Document,
    ListOf,
    Part,
    Scalar,
    Sizes,
    array,
    check,
)

_ANY = Scalar("any value", (dict, list, str, int, float, bool, type(None)))
_RECORD = Scalar("record", (dict,))


def migrate(kind: str, document: Any, version: int) -> Any:
    """Turn a document of that kind and version into one of today's."""
    for step in _STEPS[version - 1 :]:
        fields, convert = step[kind]
        check(document, fields, "state", {})
        document = convert(document)
    return document


_NO_LIMITS = {"values": [None, None], "times": [None, None], "centre": 0.0}


def _moved(*names: str) -> dict[str, Scalar]:
    return dict.fromkeys(names, _ANY)


def _fpca_1_rules(old: Document, sizes: Sizes) -> dict[str, bool]:
    rank = old["model"]["parameters"]["rank"]
    check(old["report"].get("smoothing"), array(2), "state.report.smoothing", {})
    return {
        "the rows are the components and the mean": 0 < rank <= sizes["rows"] <= rank + 1,
        "each component and the noise have a variance": sizes["r+1"] == rank + 1,
        "the noise variance is finite": old["model"]["parameters"]["log_noise"] < 700,
    }


_FPCA_1 = Part(
    "FunctionalPCA",
    {
        "options": _RECORD,
        "model": {
            "scaling": {"axes": _RECORD, **_moved("domain", "centre", "spread")},
            "parameters": {"rows": array("rows", "M"), "log_noise": NUMBER, "rank": COUNT},
            "uncertainty": {
                "rows": array("rows", "M", "M"),
                "variances": array("r+1", "r+1"),
                "leftover": array(2),
                **_moved("eigenfunctions", "freedom", "optimism"),
            },
            **_moved("basis", "n_curves"),
        },
        "report": _RECORD,
        "selection": ListOf(_RECORD),
    },
    _fpca_1_rules,
)


def _fpca_1_to_2(old: Document) -> Document:
    model, options = old["model"], old["options"]
    scaling, parameters, uncertainty = model["scaling"], model["parameters"], model["uncertainty"]
    rows, rank, log_noise = parameters["rows"], parameters["rank"], parameters["log_noise"]
    basis, has_mean = {"kind": model["basis"], "size": len(rows[0])}, len(rows) > rank
    # The options may have been changed after the fit. A noise without any error was given.
    is_given = uncertainty["variances"][-1][-1] == 0
    form = {"n_noise": int(not is_given), "basis": model["basis"]}
    return {
        "options": options
        | {name: bool(options.get(name)) for name in ("fit_mean", "progress")}
        | {"scale": "identity", "predictive": "same", "family": "gaussian", "robust": False},
        "axes": _axes_1_to_2(scaling["axes"]),
        "domain": scaling["domain"],
        "report": old["report"]
        | {
            "smoothing": dict(zip(("covariance", "mean"), old["report"]["smoothing"], strict=True)),
            "n_weightless": 0,
            "n_set_aside": {"far time": 0, "impossible value": 0, "copied row": 0},
        },
        "selection": [
            row | form | {"n_mean_basis": row.get("n_basis") if has_mean else 0}
            for row in old["selection"]
        ],
        "predictive": None,
        "limits": _NO_LIMITS,
        "model": {
            "scale": {"power": 1, "origin": 0, "low": 1, "high": None},
            "is_nonnegative": False,
            "centre": scaling["centre"],
            "spread": scaling["spread"],
            "n_curves": model["n_curves"],
            "n_effective": model["n_curves"],
            "error_variance": None,
            "optimism": uncertainty["optimism"],
            "leftover": dict(zip(("estimate", "error"), uncertainty["leftover"], strict=True)),
            "components": {
                "basis": basis,
                "factor": rows[:rank],
                "factor_covariance": uncertainty["rows"][:rank],
                "eigenfunction_covariance": uncertainty["eigenfunctions"],
            },
            "mean": {
                "terms": [{"name": "mean", "basis": basis}] if has_mean else [],
                "coefficients": rows[rank] if has_mean else [],
                "covariance": uncertainty["rows"][rank] if has_mean else [],
            },
            "observation": {
                "family": "gaussian",
                "settings": {
                    "given_variance": math.exp(log_noise) if is_given else None,
                    "n_pieces": 0,
                    "clock_centre": 0,
                    "clock_width": None,
                    "clock_tail": 1,
                },
                "coefficients": [] if is_given else [log_noise],
            },
            "log_variances": {
                "covariance": uncertainty["variances"],
                "freedom": uncertainty["freedom"],
            },
        },
    }


def _axes_1_to_2(axes: Document) -> Document:
    return axes | {"standard_error": None, "weight": None}


_SAME_IN_SLOPE = (
    *("basis", "centre", "coefficients", "mean_outcome", "mean_variance"),
    *("intercept", "noise_variance", "residual_df"),
)
_REGRESSION_1 = {
    "model": {
        "axes": _RECORD,
        "curves": (_moved("grid", "mean", "factors", "noise_variance"), _FPCA_1),
        **_moved("route", "domain", "loadings", "root", *_SAME_IN_SLOPE),
    },
    "options": _RECORD,
    "training": _RECORD,
    **_moved("selection"),
}


def _regression_1_to_2(old: Document) -> Document:
    model, curves = old["model"], old["model"]["curves"]
    return {
        "options": old["options"] | {"robust": False, "family": "gaussian"},
        "axes": _axes_1_to_2(model["axes"]),
        "domain": model["domain"],
        "report": old["training"] | {"p_value": None},
        "selection": old["selection"],
        "route": _grid_1_to_2(curves) if "grid" in curves else _fpca_1_to_2(curves),
        "model": {name: model[name] for name in _SAME_IN_SLOPE}
        | {"integrals": model["loadings"], "covariance_root": model["root"]}
        | {"error_root": None, "classes": None},
    }


def _grid_1_to_2(old: Document) -> Document:
    return {
        "times": old["grid"],
        "mean": old["mean"],
        "factor": old["factors"],
        "noise_variance": old["noise_variance"],
        "limits": _NO_LIMITS,
    }


# From version 1 on: for each kind, the fields that the step expects, and the step.
_STEPS = [
    {
        "FunctionalPCA": (_FPCA_1, _fpca_1_to_2),
        "FunctionalRegression": (_REGRESSION_1, _regression_1_to_2),
    },
]
