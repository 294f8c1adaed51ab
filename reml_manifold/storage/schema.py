"""Every field of a saved model, in today's format. The manual says what each means."""

from reml_manifold.losses.observations import FAMILIES
from reml_manifold.storage.fields import (
    COUNT,
    FLAG,
    INTEGER,
    NUMBER,
    POSITIVE,
    TEXT,
    Document,
    ListOf,
    MapOf,
    Part,
    Sizes,
    array,
)

VERSION = 2

SIZED_BASIS = Part("SizedBasis", {"kind": ("bspline", "fourier", "cosine"), "size": COUNT})
KNOTTED_BASIS = Part("KnottedBasis", {"kind": "bspline", "knots": ListOf(NUMBER)})
WARPED_BASIS = Part(
    "WarpedBasis",
    {"kind": "warped", "size": COUNT, "centre": NUMBER, "width": POSITIVE, "tail": (1, 2)},
)
BASIS = (SIZED_BASIS, KNOTTED_BASIS, WARPED_BASIS)

AXES = Part(
    "Axes",
    {
        "id": (TEXT, ListOf(TEXT)),
        "time": TEXT,
        "value": TEXT,
        "time_kind": ("number", "date", "duration"),
        "time_zone": (TEXT, None),
        "standard_error": (TEXT, None),
        "weight": (TEXT, None),
    },
    lambda axes, _: {"the ids have a column": axes["id"] != []},
)


def _basis_size(basis: Document) -> int:
    return basis["size"] if "size" in basis else len(basis["knots"]) + 4


def _model_rules(model: Document, sizes: Sizes) -> dict[str, bool]:
    terms, observation = model["mean"]["terms"], model["observation"]
    family, settings = FAMILIES.get(observation["family"]), observation["settings"]
    n_noise = None
    if family is not None and settings.keys() == family().settings.keys():
        n_noise = family(**settings).roughness_root.shape[1]
    return {
        "there is a component": sizes["r"] > 0,
        "M is the basis's size": sizes.get("M") == _basis_size(model["components"]["basis"]),
        "P is the terms' total size": sizes["P"] == sum(_basis_size(t["basis"]) for t in terms),
        "each component and the noise have a variance": sizes["r+1"] == sizes["r"] + 1,
        "the family and its settings are known": n_noise is not None,
        "the noise is either given or estimated": len(observation["coefficients"]) == n_noise,
    }


MODEL = Part(
    "Model",
    {
        "scale": {"power": NUMBER, "origin": NUMBER, "low": POSITIVE, "high": (POSITIVE, None)},
        "is_nonnegative": FLAG,
        "centre": NUMBER,
        "spread": POSITIVE,
        "n_curves": COUNT,
        "n_effective": POSITIVE,
        "error_variance": (NUMBER, None),
        "optimism": NUMBER,
        "leftover": {"estimate": NUMBER, "error": NUMBER},
        "components": {
            "basis": BASIS,
            "factor": array("r", "M"),
            "factor_covariance": array("r", "M", "M"),
            "eigenfunction_covariance": array("r", "M", "M"),
        },
        "mean": {
            "terms": ListOf({"name": TEXT, "basis": BASIS}),
            "coefficients": array("P"),
            "covariance": array("P", "P"),
        },
        "observation": {
            "family": TEXT,
            "settings": MapOf((NUMBER, None)),
            "coefficients": ListOf(NUMBER),
        },
        "log_variances": {"covariance": array("r+1", "r+1"), "freedom": array("r+1")},
    },
    _model_rules,
)

# JSON has neither NaN nor infinity, so a table writes them as null and "inf".
_CELL = (NUMBER, "inf", None)
_WINDOW = ListOf((NUMBER, None), 2)

_LIMITS = {"values": _WINDOW, "times": _WINDOW, "centre": NUMBER}
FUNCTIONAL_PCA = Part(
    "FunctionalPCA",
    {
        "options": {
            "n_components": (POSITIVE, None),
            "n_basis": (COUNT, None),
            "smoothing": ("auto", NUMBER, array(2)),
            "basis": (TEXT, *BASIS),
            "domain": (array(2), None),
            "fit_mean": FLAG,
            "noise_variance": (NUMBER, None),
            "scale": (TEXT, NUMBER),
            "predictive": TEXT,
            "family": TEXT,
            "robust": ("auto", FLAG),
            "solver": TEXT,
            "criterion": TEXT,
            "n_jobs": (INTEGER, None),
            "progress": FLAG,
        },
        "axes": AXES,
        "domain": array(2),
        "report": {
            "n_observations": COUNT,
            "n_missing": COUNT,
            "n_empty": COUNT,
            "n_weightless": COUNT,
            "n_set_aside": {"far time": COUNT, "impossible value": COUNT, "copied row": COUNT},
            "log_likelihood": NUMBER,
            "smoothing": MapOf(NUMBER),
            "converged": FLAG,
            "stopping_criterion": TEXT,
            "cautions": ListOf(TEXT),
        },
        "selection": ListOf(
            {
                "n_curves": COUNT,
                "n_basis": COUNT,
                "n_components": COUNT,
                "n_mean_basis": COUNT,
                "n_noise": COUNT,
                "basis": TEXT,
                "smoothing": _CELL,
                "mean_smoothing": _CELL,
                "degrees_of_freedom": _CELL,
                "loss": _CELL,
                "criterion": _CELL,
                "score": _CELL,
                "status": TEXT,
                "chosen": FLAG,
            }
        ),
        "limits": _LIMITS,
        "model": MODEL,
        "predictive": (MODEL, None),
    },
    lambda fit, _: {
        "the covariance and the mean have a weight": fit["report"]["smoothing"].keys()
        >= {"covariance", "mean"}
    },
)

GRID = Part(
    "Grid",
    {
        "times": array("G"),
        "mean": array("G"),
        "factor": array("G", "k"),
        "noise_variance": NUMBER,
        "limits": _LIMITS,
    },
)


def _regression_rules(regression: Document, sizes: Sizes) -> dict[str, bool]:
    route, is_eigen = regression["route"], regression["model"]["basis"] == "eigen"
    is_grid = "times" in route
    features = route["times"] if is_grid else route["model"]["components"]["factor"]
    size = sizes.get("S", sizes["m"])
    return {
        "the error covers the coefficients": size >= sizes["m"],
        "there is a coefficient": sizes["m"] > 0,
        "F counts the route's times or components": sizes["F"] == len(features) > 0,
        "the eigenfunctions exist": not is_eigen or (not is_grid and size <= sizes["F"]),
    }


FUNCTIONAL_REGRESSION = Part(
    "FunctionalRegression",
    {
        "options": {
            "basis": TEXT,
            "risk": (TEXT, ListOf(POSITIVE)),
            "rule": TEXT,
            "shrinkage": ("auto", NUMBER),
            "dimension": (COUNT, None),
            "route": TEXT,
            "robust": ("auto", FLAG),
            "family": TEXT,
            "fpca": FLAG,
            "domain": FLAG,
        },
        "axes": AXES,
        "domain": array(2),
        "report": {
            "n_curves": COUNT,
            "n_left_out": COUNT,
            "n_missing": COUNT,
            "r_squared": NUMBER,
            "p_value": (NUMBER, None),
        },
        "selection": {"contrast": array("D"), "penalty": array("D")},
        "route": (GRID, FUNCTIONAL_PCA),
        "model": {
            "basis": ("cosine", "fourier", "eigen"),
            "integrals": array("F", "m"),
            "centre": array("m"),
            "coefficients": array("m"),
            "covariance_root": array("m", "m"),
            "mean_outcome": NUMBER,
            "mean_variance": NUMBER,
            "intercept": NUMBER,
            "noise_variance": NUMBER,
            "residual_df": POSITIVE,
            "error_root": (array("S", "S"), None),
            "classes": (ListOf((TEXT, NUMBER), 2), None),
        },
    },
    _regression_rules,
)

KINDS = {part.name: part for part in (FUNCTIONAL_PCA, FUNCTIONAL_REGRESSION)}
