"""What an observation model is: how each measurement scatters round its subject's curve."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases.clock import Clock
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent

Alike = Literal["all", "same time", "none"]


@dataclass(frozen=True)
class ObservationModel(ABC):
    """Gives measurement j a working value and the variance kⱼ + exp(gⱼᵀτ), one over its precision.

    kⱼ is known. τ is the part of θ named ``noise``: it may be empty, and otherwise its first entry
    moves all log variances together. Times lie in [0, 1], and values are standardised. The fields
    of a subclass are what a saved model keeps of it.
    """

    name: ClassVar[str]

    @classmethod
    def for_data(cls, extent: Extent, spread: float, noise_variance: float | None) -> Self:
        """The model for these curves, whose values are divided by ``spread``."""
        return cls()

    @property
    def settings(self) -> dict[str, Any]:
        """What the constructor needs to make this model again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    @abstractmethod
    def roughness_root(self) -> Array:
        """R of the penalty on τ, with a column for each entry of τ. It may have no rows."""

    @abstractmethod
    def design(self, times: Array) -> Array:
        """g, of shape ``(len(τ), *times.shape)``."""

    def known_variance(self, times: Array, columns: dict[str, Array]) -> Array:
        """k, from the times and whatever else is known of the measurements."""
        return np.zeros(times.shape)

    def working(self, values: Array, known: Array, columns: dict[str, Array], levels: Any) -> Any:
        """The working values and k at θ. Gaussian measurements stand for themselves.

        ``levels()`` returns the components (r, m, n) and the mean (p, m, n) at the measurements.
        """
        return values, known

    def alike(self, curves: Curves) -> Alike:
        """Which measurements share a variance, and so can be rotated or pooled together."""
        return "none"

    def varying(self, n_pieces: int, clock: Clock) -> Self:
        """This model with a log variance of so many pieces on the clock, if it can have one."""
        return self

    def level(self, noise: Array) -> float:
        """The variance beside any known errors, at its geometric mean over time."""
        return float(np.exp(noise[0])) if len(noise) else 0.0

    def variance(self, times: Array, noise: Array) -> Array:
        """The variance at those times, beside any known errors."""
        estimated = np.exp(np.tensordot(noise, self.design(times), 1)) if len(noise) else 0.0
        return self.known_variance(times, {}) + estimated
