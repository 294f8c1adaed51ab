"""Gaussian noise, beside any known error of each measurement."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.losses.observations.base import Alike, ObservationModel


@dataclass(frozen=True)
class Gaussian(ObservationModel):
    """The variance σ² + sⱼ², where sⱼ is the measurement's standard error, if it has one.

    Attributes
    ----------
    given_variance : float or None
        σ², where it is not estimated.
    """

    name: ClassVar[str] = "gaussian"
    given_variance: float | None = None

    @classmethod
    def for_data(cls, extent: Extent, spread: float, noise_variance: float | None) -> Self:
        """The model for these curves, whose values are divided by ``spread``."""
        return cls(None if noise_variance is None else noise_variance / spread**2)

    @property
    def roughness_root(self) -> Array:
        """One variance needs no penalty."""
        return np.zeros((0, int(self.given_variance is None)))

    def design(self, times: Array) -> Array:
        """g, of shape ``(len(τ), *times.shape)``."""
        return np.ones((self.roughness_root.shape[1], *times.shape))

    def known_variance(self, times: Array, columns: dict[str, Array]) -> Array:
        """sⱼ², plus σ² if that is given."""
        errors = columns.get("standard_error", np.zeros(times.shape))
        return errors**2 + (self.given_variance or 0.0)

    def alike(self, curves: Curves) -> Alike:
        """Which measurements share a variance, and so can be rotated or pooled together."""
        return "none" if "standard_error" in curves.columns else "all"

    def level(self, noise: Array) -> float:
        """σ²."""
        return super().level(noise) if self.given_variance is None else self.given_variance
