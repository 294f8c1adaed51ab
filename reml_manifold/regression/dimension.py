"""The choice of dimension: model selection joined to Lepski's method.

The risk is a norm ‖b‖² = bᵀΩb on the slope's coefficients. In terms of the effects z it is zᵀKz
with K = TᵀΩT, and the leading m × m block of K serves the dimension m.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.regression.projection import Projections

_PAPER_CONSTANT = 14 * 96
# No function is free, however damped, and none costs more than twice what Cp charges.
_COST_LIMITS = (0.03, 4.0)


@dataclass(frozen=True)
class Selection:
    """The contrast Ψₘ and the penalty of the dimensions m = 1, 2, …"""

    contrast: Array
    penalty: Array

    @classmethod
    def compare(cls, effects: Array, form: Array, penalty: Array) -> "Selection":
        """Ψₘ = max over k ≥ m of ‖βₖ − βₘ‖² − penₖ. Row m of ``effects`` holds those of βₘ."""
        effects = effects[: len(penalty)]
        products = effects @ form @ effects.T
        squares = products.diagonal()
        excess = squares[:, None] + squares - 2 * products - penalty
        return cls(np.where(np.tri(len(penalty), dtype=bool).T, excess, -np.inf).max(1), penalty)

    @property
    def dimension(self) -> int:
        """The smallest minimiser of Ψₘ + penₘ."""
        return int(np.argmin(self.contrast + self.penalty)) + 1

    def to_frame(self) -> pd.DataFrame:
        """The contrast, the penalty and their sum, indexed by dimension."""
        columns = np.column_stack([self.contrast, self.penalty, self.contrast + self.penalty])
        index = pd.RangeIndex(1, len(columns) + 1, name="dimension")
        return pd.DataFrame(columns, index, ["contrast", "penalty", "criterion"])


def calibrated_rule(projections: Projections, metric: Array | None, tuned: bool) -> Selection:
    """The paper's contrast, with a penalty that is free of units and sized for real samples.

    Parameters
    ----------
    projections : Projections
        The candidates.
    metric : ndarray or None
        Ω. None stands for A, whose norm without damping is the prediction error.
    tuned : bool
        Whether REML chose the damping. A function then costs its degrees of freedom plus the log
        of its prior variance over its posterior variance, which stops where a slope ends abruptly.
        Otherwise the penalty is Mallows' for prediction, and has the paper's shape for other risks.
    """
    root, effects, df = projections.root, projections.effects, projections.spread.diagonal()
    unit = projections.noise_variance / projections.moments.n
    costs = df - np.log(root.diagonal() ** 2 * projections.damping) if tuned else 2 * df
    costs = costs.clip(*_COST_LIMITS)
    if metric is None:
        # K is the identity, so ‖βₖ − βₘ‖² is a difference of cumulative sums.
        penalty = unit * np.cumsum(costs)
        gain = np.cumsum(effects**2) - penalty
        return Selection(np.maximum.accumulate(gain[::-1])[::-1] - gain - penalty, penalty)
    form = root.T @ metric @ root
    if tuned:
        size = 2 * np.cumsum(costs * form.diagonal())
    else:
        largest = np.maximum.accumulate(form.diagonal() * df)
        smallest = np.min(metric.diagonal() / projections.damped.diagonal())
        size = 1.5 * np.arange(1, len(form) + 1) * largest * _log_ratio(largest / smallest)
    return Selection.compare(np.tril(effects), form, unit * size)


def paper_rule(projections: Projections, metric: Array | None) -> Selection:
    """The paper's rule, with the constants of its proof, among at most n^¼ candidates.

    Without a ``metric`` Ω, it takes G, whose norm is the prediction error.
    """
    n, root = projections.moments.n, projections.root
    metric = projections.damped if metric is None else metric
    form, m = root.T @ metric @ root, np.arange(1, len(root) + 1)
    weight = np.maximum.accumulate(metric.diagonal())
    instability = m * weight * _leading_norms(root.T @ root)
    admitted = (m == 1) | ((weight <= n) & (instability <= n / (1 + np.log(n))))
    largest = _leading_norms(form)
    variance = 2 * (projections.moments.variance + np.cumsum(projections.effects**2))
    penalty = _PAPER_CONSTANT * variance * m * largest * _log_ratio(largest) / n
    effects = np.tril(projections.effects) * passes_threshold(projections)[:, None]
    return Selection.compare(effects, form, penalty[admitted])


def passes_threshold(projections: Projections) -> Array:
    """One for each m with ‖Gₘ⁻¹‖ ≤ n, and zero where the paper sets βₘ to zero."""
    root = projections.root
    return (_leading_norms(root.T @ root) <= projections.moments.n).astype(float)


def _leading_norms(matrix: Array) -> Array:
    """The spectral norm of each leading block of a positive definite matrix. They never fall."""
    return np.array([np.linalg.eigvalsh(matrix[:m, :m])[-1] for m in range(1, len(matrix) + 1)])


def _log_ratio(largest: Array) -> Array:
    """log max(Δₘ, m + 2) / log(m + 2)."""
    floor = np.arange(len(largest)) + 3
    return np.log(np.maximum(largest, floor)) / np.log(floor)
