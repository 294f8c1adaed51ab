"""The norms that measure the error of a slope, on its coefficients in a basis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array
from reml_manifold.bases import gauss_rule
from reml_manifold.errors import InputError, Option

# Takes times in [0, 1] and the order of a derivative, and gives a column for each function.
Functions = Callable[[Array, int], Array]
Risk = str | ArrayLike | Callable[[Array], ArrayLike]

_DERIVATIVES = {"slope": 0, "derivative": 1, "curvature": 2}
RISKS = ("prediction", *_DERIVATIVES)


def fine_rule(size: int, breaks: Array) -> tuple[Array, Array]:
    """A rule on [0, 1] for products of ``size`` waves, or splines with those breaks."""
    return gauss_rule(np.union1d(np.linspace(0, 1, max(size, 120) + 1), breaks), 8)


def risk_metric(risk: Risk, functions: Functions, size: int, breaks: Array) -> Array | None:
    """Ω, where bᵀΩb is the risk of an error b in the coefficients; None for prediction.

    The risk of the s-th derivative is ‖β‖² + ‖β⁽ˢ⁾‖² / π²ˢ on [0, 1]. For the cosines its weights
    are 1 + (j − 1)²ˢ, of the order of the paper's j²ˢ.
    """
    if not isinstance(risk, str):
        return np.diag(risk_weights(risk, size))
    if risk == "prediction":
        return None
    if not (order := _DERIVATIVES[risk]):
        return np.eye(size)
    nodes, weights = fine_rule(size, breaks)
    slopes = functions(nodes, order) / np.pi**order
    return np.eye(size) + (slopes.T * weights) @ slopes


def risk_weights(risk: Any, size: int) -> Array:
    """The user's weights ω₁, ω₂, …: at most ``size`` of them."""
    given = risk(np.arange(1.0, size + 1)) if callable(risk) else risk
    weights = np.asarray(given)
    usable = weights.ndim == 1 and weights.size and weights.dtype.kind in "fiu"
    if not usable or not np.all((weights[:size] > 0) & np.isfinite(weights[:size])):
        raise InputError(
            Option("risk"),
            f" must be one of {list(RISKS)}, or a positive, finite weight for each basis "
            f"function; got {np.array2string(weights, threshold=6)}",
        )
    return weights[:size].astype(float)
