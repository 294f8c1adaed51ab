"""A fitted model in the user's units. Its times are numbers, whatever kind the user's are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis
from reml_manifold.data.curves import Curves
from reml_manifold.data.powers import IDENTITY, PowerScale
from reml_manifold.data.scaling import Scaling
from reml_manifold.fitting.stages import Stage
from reml_manifold.inference.uncertainty import Uncertainty, estimate_uncertainty
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.structure import Structure
from reml_manifold.selection.procedure import Choice


@dataclass(frozen=True)
class Model:
    """A mean, components and noise, with their uncertainty. It holds nothing of any subject.

    Attributes
    ----------
    n_curves, n_effective : int, float
        The subjects that were fitted, and how many of equal weight would say as much.
    error_variance : float or None
        The usual square of a known error on the standardised scale, where there were any.
    scale : PowerScale
        What is applied to the values first. Everything here is on that scale.
    is_nonnegative : bool
        Whether predictions stop at zero, as no fitted value lay below it.
    """

    structure: Structure
    parameters: Parameters
    uncertainty: Uncertainty
    n_curves: int
    n_effective: float
    error_variance: float | None = None
    scale: PowerScale = IDENTITY
    is_nonnegative: bool = False

    @classmethod
    def of(cls, choice: Choice, stages: list[Stage], scale: PowerScale) -> "Model":
        """The model that was chosen for these stages, whose curves are on that scale."""
        structure, fit, extent = choice.structure, choice.fit, stages[-1].extent
        return cls(
            replace(structure, scaling=structure.scaling.a_little_wider()),
            _with_fixed_signs(fit.optimum.parameters, structure.basis),
            estimate_uncertainty(fit, structure, stages[-1].sample, stages[0].sample.curves),
            extent.n_curves,
            extent.weights.n_effective,
            _usual_error_variance(stages[0].sample.curves, structure.scaling.spread),
            scale,
        )

    def extrapolating(self) -> "Model":
        """The same model, willing to speak of any time."""
        scaling = replace(self.scaling, reach=np.inf)
        return replace(self, structure=replace(self.structure, scaling=scaling))

    @property
    def scaling(self) -> Scaling:
        """The map from the user's units."""
        return self.structure.scaling

    @property
    def domain(self) -> tuple[float, float]:
        """The first and the last time."""
        return self.scaling.domain

    @property
    def eigenvalues(self) -> Array:
        """The variance of each score."""
        return self.parameters.eigenvalues * self.scaling.spread**2 * self.scaling.length

    @cached_property
    def noise_variance(self) -> float:
        """The average of :meth:`noise` over the domain."""
        nodes, weights = self.structure.basis.quadrature
        variances = self.structure.observation.variance(nodes, self.parameters.noise)
        return float(variances[0] + weights @ (variances - variances[0])) * self.scaling.spread**2

    def design(self, times: Array, derivative: int = 0) -> Array:
        """[φ x] at those times, or its derivative in the user's time."""
        design = self.structure.design(self.scaling.times(times), {}, derivative)
        return design / self.scaling.length**derivative if derivative else design

    def mean(self, times: Array, derivative: int = 0) -> Array:
        """The mean curve, or a derivative of it."""
        design = self.design(times, derivative)[..., self.structure.layout.mean_columns]
        centre = 0.0 if derivative else self.scaling.centre
        return centre + self.scaling.spread * (design @ self.parameters.mean)

    def eigenfunctions(self, times: Array, derivative: int = 0) -> Array:
        """The eigenfunctions, orthonormal over the domain, or a derivative of them."""
        design = self.design(times, derivative)[..., self.structure.layout.factor_columns]
        roots = np.sqrt(self.parameters.eigenvalues * self.scaling.length)
        return design @ (self.parameters.factor.T / roots)

    def noise(self, times: Array) -> Array:
        """The variance of the noise, beside any known errors."""
        observation, scaling = self.structure.observation, self.scaling
        return observation.variance(scaling.times(times), self.parameters.noise) * scaling.spread**2


def _usual_error_variance(curves: Curves, spread: float) -> float | None:
    """The mean square, winsorised at the 99th centile: a huge error marks a row as worthless."""
    if (errors := curves.columns.get("standard_error")) is None:
        return None
    usual = np.minimum(errors, np.quantile(errors, 0.99, method="lower"))
    return float(np.mean(np.square(usual / spread)))


def _with_fixed_signs(parameters: Parameters, basis: Basis) -> Parameters:
    """Turn each component so that its value of largest size is positive."""
    values = parameters.factor @ basis(np.linspace(0, 1, 4 * basis.size + 101)).T
    # The earliest of near ties, so that rounding does not decide for a symmetric function.
    near_peak = np.abs(values) >= (1 - 1e-4) * np.abs(values).max(axis=1, keepdims=True)
    peaks = np.take_along_axis(values, near_peak.argmax(axis=1)[:, None], axis=1)
    return parameters.with_factor(np.copysign(1, peaks) * parameters.factor)
