"""A power or a logarithm of the values, on which skewed curves may be Gaussian."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.ragged import owners_of


@dataclass(frozen=True)
class PowerScale:
    """g(y) = ±(y − ``origin``)^``power``, with the sign that makes it rise; or the logarithm.

    Where y − origin leaves the range from ``low`` to ``high``, g goes on in a straight line. So
    every value has an image, and every band comes back finite.
    """

    power: float = 1.0
    origin: float = 0.0
    low: float = 1.0
    high: float = np.inf

    @classmethod
    def covering(
        cls, power: float, origin: float, least: float, most: float, unit: float
    ) -> "PowerScale":
        """The scale for values that lie from ``least`` to ``most`` above the origin, or on it.

        The range is rounded outwards to a power of two times ``unit``, so it is no measurement.
        """
        low, high = unit * 2 ** (
            np.floor(np.log2(np.array([least, most]) / unit)) + np.array([-1, 2])
        )
        return cls(power, origin, float(low), float(high) if power <= 0 else np.inf)

    @property
    def is_identity(self) -> bool:
        """Whether values stay as they are."""
        return self.power == 1 and self.origin == 0

    def __call__(self, values: Array) -> Array:
        """g(y)."""
        shifted = values - self.origin
        inside = shifted.clip(self.low, self.high)
        result = self._bent(inside)
        if (beyond := shifted != inside).any():
            result[beyond] += self.slope(values[beyond]) * (shifted - inside)[beyond]
        return result

    def slope(self, values: Array) -> Array:
        """g′(y)."""
        shifted = values - self.origin
        slope = (abs(self.power) or 1.0) * shifted.clip(self.low, self.high) ** (self.power - 1)
        return np.where(shifted < self.low, self._end_slopes[0], slope)

    def inverse(self, levels: Array) -> Array:
        """g⁻¹."""
        with np.errstate(over="ignore"):
            inside = levels.clip(*self._bent(np.array([self.low, self.high])))
            values = np.abs(inside) ** (1 / self.power) if self.power else np.exp(inside)
        if (beyond := levels != inside).any():
            excess = (levels - inside)[beyond]
            values[beyond] += excess / np.where(excess < 0, *self._end_slopes)
        return values + self.origin

    def apply(self, curves: Curves) -> Curves:
        """The curves on this scale. Known errors come along by the delta method."""
        if self.is_identity:
            return curves
        columns = dict(curves.columns)
        if "standard_error" in columns:
            columns["standard_error"] = columns["standard_error"] * self.slope(curves.values)
        return replace(curves, values=self(curves.values), columns=columns)

    def log_jacobians(self, curves: Curves) -> Array:
        """Σ log g′(y) of each curve, which carries its log-likelihood to the user's units."""
        if self.is_identity:
            return np.zeros(len(curves))
        owners = owners_of(curves.offsets)
        return np.bincount(owners, np.log(self.slope(curves.values)), len(curves)).astype(float)

    def log_jacobian(self, curves: Curves) -> float:
        """Their sum, with any weights."""
        each = self.log_jacobians(curves)
        return float(each.sum() if curves.weights is None else each @ curves.weights)

    def describe(self, name: str) -> str:
        """g of a variable, as a formula."""
        if self.origin:
            name = f"{name} {'-' if self.origin > 0 else '+'} {abs(self.origin):.4g}"
        if self.power in (0, 0.5):
            return f"{'sqrt' if self.power else 'log'}({name})"
        base = f"({name})" if self.origin else name
        return name if self.is_identity else f"{'-' * (self.power < 0)}{base}^{self.power:g}"

    def _bent(self, shifted: Array) -> Array:
        return np.sign(self.power) * shifted**self.power if self.power else np.log(shifted)

    @cached_property
    def _end_slopes(self) -> tuple[float, float]:
        """Below ``low``, a root takes the chord, so that it stays exact at the origin."""
        tangent = abs(self.power) or 1.0
        low = (1.0 if 0 < self.power < 1 else tangent) * self.low ** (self.power - 1)
        return low, tangent * self.high ** (self.power - 1) if self.power <= 0 else 1.0


IDENTITY = PowerScale()
