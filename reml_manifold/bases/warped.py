"""Splines that follow an uneven design."""

from dataclasses import asdict, astuple
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array
from reml_manifold.bases.basis import Basis, orthonormaliser
from reml_manifold.bases.clock import Clock
from reml_manifold.bases.splines import even_splines

# Quadrature needs the clock to be nearly even within a piece, so it gets this many more.
_QUADRATURE_PIECES = 24


class WarpedBasis(Basis):
    """Cubic splines in the time of a :class:`Clock`, orthonormal in the true time.

    The knots are equally spaced on the clock, and roughness is measured on it. So a function may
    change quickly where the visits are dense, and must be calm across the long gaps.
    """

    name = "warped"
    quadrature_order = 8

    def __init__(self, size: int, centre: float = 0.0, width: float = 1.0, tail: int = 1) -> None:
        super().__init__(size)
        self.clock, self._splines = Clock(centre, width, tail), even_splines(size)
        more = Clock(centre, width).inverse(np.linspace(0, 1, _QUADRATURE_PIECES + 1)[1:-1])
        self.breaks = np.unique([0, 1, *self.knots, *more])
        nodes, weights = self.quadrature
        self._mixing = orthonormaliser(self._splines(self.clock(nodes)), weights)

    @property
    def knots(self) -> Array:
        """The inner knots, in the true time."""
        return self.clock.inverse(self._splines.knots)

    @property
    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this basis again."""
        return {"size": self.size} | asdict(self.clock)

    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        readings = self.clock(times)
        if not derivative:
            return self._splines(readings) @ self._mixing
        # The chain rule, by Faà di Bruno's formula.
        first, second, third = (
            rate[..., None] for rate in self.clock.rates(np.asarray(times, float))
        )
        factors = [[first], [second, first**2], [third, 3 * first * second, first**3]]
        terms = (f * self._splines(readings, k + 1) for k, f in enumerate(factors[derivative - 1]))
        return sum(terms) @ self._mixing

    def factored(self, times: Array) -> tuple[Any, Array]:
        """Two matrices whose product is ``self(times)``, the first of them sparse."""
        powers, coefficients = self._splines.factored(self.clock(times))
        return powers, coefficients @ self._mixing

    @cached_property
    def roughness_root(self) -> Array:
        """R, where ‖Rb‖² is the integral of the squared third derivative on the clock."""
        return self._splines.roughness_root @ self._mixing

    def resized(self, size: int) -> "WarpedBasis":
        """Splines with ``size`` functions, on the same clock."""
        return _warped(size, *astuple(self.clock))

    def refined(self, least: int) -> Basis:
        """A basis of this kind that contains this one, with ``least`` functions or more."""
        return self.resized(self._splines.refined(least).size)


_warped = lru_cache(maxsize=32)(WarpedBasis)
