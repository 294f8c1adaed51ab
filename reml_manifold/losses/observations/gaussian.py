"""Gaussian noise, beside any known error of each measurement."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.interpolate import BSpline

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
    n_pieces : int
        log σ²(t) is a broken line of so many pieces with its corners rounded: a quadratic B-spline.
        With none it is constant. A polynomial would ring, and could vanish far from any cause.
    clock_centre, clock_width, clock_tail : float
        The :class:`Clock` on which the knots are even. Past the domain the line stays level.
    """

    name: ClassVar[str] = "gaussian"
    given_variance: float | None = None
    n_pieces: int = 0
    clock_centre: float = 0.0
    clock_width: float | None = None
    clock_tail: int = 1

    @classmethod
    def for_data(cls, extent: Extent, spread: float, noise_variance: float | None) -> Self:
        """The model for these curves, whose values are divided by ``spread``."""
        return cls(None if noise_variance is None else noise_variance / spread**2)

    @property
    def roughness_root(self) -> Array:
        """The slopes of the pieces. So the penalty draws the variance towards a constant."""
        return np.sqrt(self.n_pieces) * np.diff(self._controls).T

    def design(self, times: Array) -> Array:
        """g, of shape ``(len(τ), *times.shape)``."""
        if not self.n_pieces:
            return np.ones((len(self._controls), *times.shape))
        degree = min(2, self.n_pieces)
        knots = np.pad(np.linspace(0, 1, self.n_pieces + 2 - degree), degree, mode="edge")
        readings = Clock(self.clock_centre, self.clock_width, self.clock_tail)(times)
        return BSpline(knots, self._controls, degree, axis=1)(readings.clip(0, 1))

    def known_variance(self, times: Array, columns: dict[str, Array]) -> Array:
        """sⱼ², plus σ² if that is given."""
        errors = columns.get("standard_error", np.zeros(times.shape))
        return errors**2 + (self.given_variance or 0.0)

    def alike(self, curves: Curves) -> Alike:
        """Which measurements share a variance, and so can be rotated or pooled together."""
        if "standard_error" in curves.columns:
            return "none"
        return "same time" if self.n_pieces else "all"

    def varying(self, n_pieces: int, clock: Clock) -> Self:
        """This model with a log variance of so many pieces, unless σ² is given."""
        if not n_pieces or self.given_variance is not None:
            return self
        return replace(
            self,
            n_pieces=n_pieces,
            clock_centre=clock.centre,
            clock_width=clock.width,
            clock_tail=clock.tail,
        )

    def level(self, noise: Array) -> float:
        """σ², at its geometric mean over time."""
        return super().level(noise) if self.given_variance is None else self.given_variance

    @property
    def _controls(self) -> Array:
        """The corners for each entry of τ: cosines, of which the first is constant."""
        corners = self.n_pieces + 1
        waves = np.arange(corners if self.given_variance is None else 0)
        return np.cos(np.pi * np.outer(waves, np.arange(corners) + 0.5) / corners)
