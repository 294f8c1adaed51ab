"""A fitted model in the user's units. Its times are numbers, whatever kind the user's are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis
from reml_manifold.data.scaling import Scaling
from reml_manifold.inference.uncertainty import Uncertainty
from reml_manifold.losses.parameters import Parameters


@dataclass(frozen=True)
class Model:
    """A mean, components and noise, with their uncertainty. It holds nothing of any subject."""

    basis: Basis
    scaling: Scaling
    parameters: Parameters
    uncertainty: Uncertainty
    n_curves: int

    @property
    def domain(self) -> tuple[float, float]:
        """The first and the last time."""
        return self.scaling.domain

    @property
    def eigenvalues(self) -> Array:
        """The variance of each score."""
        return self.parameters.eigenvalues * self.scaling.spread**2 * self.scaling.length

    @property
    def noise_variance(self) -> float:
        """σ²."""
        return float(np.exp(self.parameters.log_noise) * self.scaling.spread**2)

    @cached_property
    def frame(self) -> Array:
        """B, of shape (M, r)."""
        return self.parameters.factor.T / np.sqrt(self.parameters.eigenvalues)

    def design(self, times: Array, derivative: int = 0) -> Array:
        """The basis at times within the domain."""
        return self.basis(self.scaling.times(times), derivative)

    def mean(self, times: Array) -> Array:
        """The mean curve."""
        design, mean = self.design(times), self.parameters.mean
        standard = np.zeros(len(times)) if mean is None else design @ mean
        return self.scaling.centre + self.scaling.spread * standard

    def eigenfunctions(self, times: Array, derivative: int = 0) -> Array:
        """The eigenfunctions, orthonormal over the domain, or a derivative of them."""
        return (
            self.design(times, derivative) @ self.frame / self.scaling.length ** (derivative + 0.5)
        )


def with_fixed_signs(parameters: Parameters, basis: Basis) -> Parameters:
    """Turn each component so that its value of largest size is positive."""
    values = parameters.factor @ basis(np.linspace(0, 1, 4 * basis.size + 101)).T
    # The earliest of near ties, so that rounding does not decide for a symmetric function.
    near_peak = np.abs(values) >= (1 - 1e-4) * np.abs(values).max(axis=1, keepdims=True)
    peaks = np.take_along_axis(values, near_peak.argmax(axis=1)[:, None], axis=1)
    return parameters.with_factor(np.copysign(1, peaks) * parameters.factor)
