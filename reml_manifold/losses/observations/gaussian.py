"""Gaussian noise, beside any known error of each measurement."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.polynomial.legendre import legvander

from reml_manifold.arrays import Array
from reml_manifold.bases.clock import Clock
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.losses.observations.base import Alike, ObservationModel


@dataclass(frozen=True)
class Gaussian(ObservationModel):
    """The variance σ²(t) + sⱼ², where sⱼ is the measurement's standard error, if it has one.

    Attributes
    ----------
    given_variance : float or None
        σ², where it is not estimated.
    degree : int
        That of log σ²(t), a sum of Legendre polynomials. Past the domain it stays level.
    clock_centre, clock_width : float
        The :class:`Clock` on which they are polynomials.
    """

    name: ClassVar[str] = "gaussian"
    given_variance: float | None = None
    degree: int = 0
    clock_centre: float = 0.0
    clock_width: float | None = None

    @classmethod
    def for_data(cls, extent: Extent, spread: float, noise_variance: float | None) -> Self:
        """The model for these curves, whose values are divided by ``spread``."""
        return cls(None if noise_variance is None else noise_variance / spread**2)

    @property
    def roughness_root(self) -> Array:
        """The penalty grows with the degree, and draws the variance towards a constant."""
        degrees = np.arange(self._size, dtype=float)
        return np.diag(degrees * np.sqrt(1 / (2 * degrees + 1)))[1:]

    def design(self, times: Array) -> Array:
        """g, of shape ``(len(τ), *times.shape)``."""
        readings = Clock(self.clock_centre, self.clock_width)(times).clip(0, 1)
        return np.moveaxis(legvander(2 * readings - 1, self.degree), -1, 0)[: self._size]

    def known_variance(self, times: Array, columns: dict[str, Array]) -> Array:
        """sⱼ², plus σ² if that is given."""
        errors = columns.get("standard_error", np.zeros(times.shape))
        return errors**2 + (self.given_variance or 0.0)

    def alike(self, curves: Curves) -> Alike:
        """Which measurements share a variance, and so can be rotated or pooled together."""
        if "standard_error" in curves.columns:
            return "none"
        return "same time" if self.degree else "all"

    def varying(self, degree: int, clock: Clock) -> Self:
        """This model with a log variance of that degree, unless σ² is given."""
        if not degree or self.given_variance is not None:
            return self
        return replace(self, degree=degree, clock_centre=clock.centre, clock_width=clock.width)

    def level(self, noise: Array) -> float:
        """σ², at its geometric mean over time."""
        return super().level(noise) if self.given_variance is None else self.given_variance

    @property
    def _size(self) -> int:
        return self.degree + 1 if self.given_variance is None else 0
