"""What is minimised: the loss and its roughness penalty, divided by the number of curves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError
from reml_manifold.losses.kernel import BlockLikelihood, Information
from reml_manifold.losses.parameters import Parameters
from reml_manifold.losses.totals import Loss, Quantity

NOISE_FLOOR = 1e-9
"""The least estimate of σ², as a share of the variance of the values. Rounding rules below it."""


class Smoothing(NamedTuple):
    """The weights in the penalty ½ η tr(WᵀΩW) + ½ η₀ βᵀΩβ on the summed loss."""

    covariance: float = 0.0
    mean: float = 0.0

    @classmethod
    def of(cls, setting: Any) -> "Smoothing":
        """Take the user's pair of weights, or one weight for both."""
        weights = np.asarray(setting)
        valid = weights.dtype.kind in "iuf" and weights.shape in ((), (2,))
        if not (valid and np.isfinite(weights).all() and weights.min() >= 0):
            raise InputError(f"smoothing must be a number ≥ 0, or a pair of them; got {setting!r}")
        return cls(*np.broadcast_to(weights, 2).astype(float).tolist())

    def by_row(self, parameters: Parameters) -> Array:
        """The weight of each of ``parameters.rows``."""
        weights = np.full(len(parameters.rows), float(self.covariance))
        weights[parameters.rank :] = self.mean
        return weights


@dataclass(frozen=True)
class Objective:
    """A loss, its penalty, and which parameters are estimated.

    Attributes
    ----------
    loss : Loss
        The data's part.
    roughness_root : array
        R, with Ω = RᵀR.
    smoothing : Smoothing
        The penalty's weights.
    fit_mean : bool
        Whether the mean is estimated, or zero.
    log_noise : float or None
        τ where it is given.
    log_noise_floor : float
        Below it, a cubic wall stops τ. Without one, noiseless data have no optimum.
    pilot : Loss or None
        A weighted subsample that stands in for ``loss`` in second derivatives.
    """

    loss: Loss
    roughness_root: Array
    smoothing: Smoothing = field(default_factory=Smoothing)
    fit_mean: bool = True
    log_noise: float | None = None
    log_noise_floor: float = -np.inf
    pilot: Loss | None = None

    @cached_property
    def roughness(self) -> Array:
        """Ω."""
        return self.roughness_root.T @ self.roughness_root


class Evaluation:
    """The objective at one θ. Each quantity is computed when first asked for."""

    def __init__(self, objective: Objective, parameters: Parameters) -> None:
        self.objective, self.parameters = objective, parameters
        self.total = objective.loss.at(parameters)
        self._n = objective.loss.n_curves
        self._weights = objective.smoothing.by_row(parameters) / self._n
        self._below_floor = max(objective.log_noise_floor - parameters.log_noise, 0.0)
        self._wall = objective.loss.n_observations / self._n

    @cached_property
    def loss(self) -> float:
        """The summed loss, without the penalty."""
        if self.objective.loss.makes_passes:
            value, self.loss_gradient = self.total(_value_and_gradient)
            return value
        return self.total(BlockLikelihood.value)

    @cached_property
    def loss_gradient(self) -> Array:
        """The gradient of the summed loss."""
        if self.objective.loss.makes_passes:
            self.loss, gradient = self.total(_value_and_gradient)
            return gradient
        return self.total(BlockLikelihood.gradient)

    @cached_property
    def roughness(self) -> Array:
        """bᵀΩb for each row b. The root keeps it accurate where Ω is huge and b smooth."""
        return np.square(self.parameters.rows @ self.objective.roughness_root.T).sum(axis=1)

    @cached_property
    def value(self) -> float:
        """The objective."""
        penalty = float(self._weights @ self.roughness) / 2 if self._weights.any() else 0.0
        return self.loss / self._n + penalty + self._wall * self._below_floor**3

    @cached_property
    def gradient(self) -> Array:
        """Its flat gradient."""
        gradient = self._with_penalty(self.loss_gradient, self.parameters.rows)
        gradient[-1] -= 3 * self._wall * self._below_floor**2
        return gradient

    @cached_property
    def loss_hessian(self) -> Array:
        """The Hessian of the summed loss."""
        return self._curvature_total(BlockLikelihood.hessian)

    @cached_property
    def hessian(self) -> Array:
        """The objective's Hessian."""
        hessian, size = self.loss_hessian / self._n, self.objective.loss.n_basis
        for row in np.flatnonzero(self._weights):
            part = slice(row * size, (row + 1) * size)
            hessian[part, part] += self._weights[row] * self.objective.roughness
        hessian[-1, -1] += self._wall_curvature
        return hessian

    def hessian_product(self, direction: Array) -> Array:
        """The Hessian times a flat direction, without forming the Hessian."""
        summed = self._curvature_total(
            partial(BlockLikelihood.hessian_product, direction=direction)
        )
        product = self._with_penalty(summed, self.parameters.as_rows(direction))
        product[-1] += self._wall_curvature * direction[-1]
        return product

    @cached_property
    def information(self) -> Information:
        """The means over curves that the closed-form inverse Hessian is made of."""
        return self._mean_information(self._curvature_total)

    @property
    def full_information(self) -> Information:
        """The same from all the curves, even where a pilot sample stands in for them."""
        if self.objective.pilot is None:
            return self.information
        return self._mean_information(self.total)

    def reweighted(self, objective: Objective) -> "Evaluation":
        """The same θ and loss under other penalty weights, keeping the sums over the data."""
        other = object.__new__(Evaluation)
        penalised = ("value", "gradient", "hessian")
        vars(other).update({k: v for k, v in vars(self).items() if k not in penalised})
        other.objective = objective
        other._weights = objective.smoothing.by_row(self.parameters) / self._n
        return other

    @cached_property
    def _curvature_total(self) -> Callable[[Quantity], Any]:
        pilot = self.objective.pilot
        return self.total if pilot is None else pilot.at(self.parameters)

    @property
    def _wall_curvature(self) -> float:
        return 6 * self._wall * self._below_floor

    def _mean_information(self, total: Callable[[Quantity], Any]) -> Information:
        mean = Information._make(part / self._n for part in total(BlockLikelihood.information))
        return mean._replace(noise=mean.noise + self._wall_curvature)

    def _with_penalty(self, summed: Array, rows: Array) -> Array:
        flat = summed / self._n
        if self._weights.any():
            root = self.objective.roughness_root
            flat[:-1] += (self._weights[:, None] * (rows @ root.T) @ root).ravel()
        return flat


def _value_and_gradient(block: BlockLikelihood) -> tuple[float, Array]:
    return block.value(), block.gradient()
