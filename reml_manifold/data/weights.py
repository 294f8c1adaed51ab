"""Survey weights and known errors, as sums that parts of the data add up."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reml_manifold.data.curves import Curves


class WeightSums(NamedTuple):
    """Over the curves that have measurements: Σw, Σw² and Σwm. Without weights, w is one."""

    total: float
    squares: float
    observations: float

    @classmethod
    def of(cls, curves: Curves) -> "WeightSums":
        """Sum over one part."""
        if curves.weights is None:
            n_curves = float(np.count_nonzero(curves.counts))
            return cls(n_curves, n_curves, float(len(curves.values)))
        weights = curves.weights * (curves.counts > 0)
        return cls(float(weights.sum()), float(weights @ weights), float(weights @ curves.counts))

    @property
    def n_effective(self) -> float:
        """Kish's effective sample size: how many curves of equal weight would say as much."""
        return self.total * (self.total / self.squares) if self.total else 0.0


class ErrorSums(NamedTuple):
    """Over the measurements that have a standard error s: their number and Σs⁻⁴."""

    n_measurements: int = 0
    information: float = 0.0

    @classmethod
    def of(cls, curves: Curves) -> "ErrorSums":
        """Sum over one part."""
        if (errors := curves.columns.get("standard_error")) is None:
            return cls()
        with np.errstate(divide="ignore", over="ignore"):
            precisions = 1 / np.square(errors)
            return cls(len(errors), float(precisions @ precisions))

    @property
    def typical(self) -> float:
        """A variance at which as many measurements would be as informative, or zero."""
        return float(np.sqrt(self.n_measurements / 2) * self.resolution)

    @property
    def resolution(self) -> float:
        """The least standard error that a further variance beside these errors could have."""
        return float(np.sqrt(2 / self.information)) if self.information else 0.0


def with_weight_unit(curves: Curves, unit: float) -> Curves:
    """Divide the weights by ``unit``, and leave out the curves that have none."""
    if curves.weights is None:
        return curves
    scaled = replace(curves, weights=curves.weights / unit)
    return scaled if curves.weights.all() else scaled[curves.weights > 0]
