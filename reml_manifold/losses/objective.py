"""What is minimised: the loss and its roughness penalties, divided by the number of curves."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.extent import Extent
from reml_manifold.errors import InputError, Option
from reml_manifold.losses.kernel import Information
from reml_manifold.losses.layout import COVARIANCE, MEAN, Layout, Parameters, Part
from reml_manifold.losses.totals import Loss, Totals

NOISE_FLOOR = 1e-9
"""The least estimate of σ², as a share of the variance of the values. Rounding rules below it."""
# Beside known errors, σ² also stops at this share of its own standard error. No data could tell
# that from zero, and further down the loss is too flat in log σ² for a solver to climb back.
_UNSEEN = 0.01

Smoothing = dict[str, float]
"""By the name of a part of θ, η in the penalty ½ η Σ bᵀΩb on the summed loss. Missing is zero."""


def smoothing_of(setting: Any) -> Smoothing:
    """Take the user's weights for the covariance and the mean, or one weight for both."""
    weights = np.asarray(setting)
    valid = weights.dtype.kind in "iuf" and weights.shape in ((), (2,))
    if not (valid and np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError(
            Option("smoothing"), f" must be a number ≥ 0, or a pair of them; got {setting!r}"
        )
    covariance, mean = np.broadcast_to(weights, 2).astype(float).tolist()
    return {COVARIANCE: covariance, MEAN: mean}


def log_noise_floor(variance: float, extent: Extent | None = None, spread: float = 1.0) -> float:
    """Where the wall under log σ² stands, for values of this variance, divided by ``spread``."""
    unseen = 0.0 if extent is None else _UNSEEN * extent.errors.resolution / spread**2
    return float(np.log(max(NOISE_FLOOR * variance, unseen)))


@dataclass(frozen=True)
class Objective:
    """A loss and its penalties.

    Attributes
    ----------
    loss : Loss
        The data's part.
    smoothing : dict of float
        The weight of each part's penalty.
    log_noise_floor : float
        Below it, a cubic wall stops an estimated log σ². Without one, noiseless data have no
        optimum.
    """

    loss: Loss
    smoothing: Smoothing = field(default_factory=dict)
    log_noise_floor: float = -np.inf

    @property
    def layout(self) -> Layout:
        """The parts of θ."""
        return self.loss.layout

    @cached_property
    def penalties(self) -> list[tuple[Part, float]]:
        """Each part that has a penalty, with its weight for each curve."""
        parts, n = self.layout.penalised, self.loss.n_curves
        return [
            (parts[k], weight / n) for k, weight in self.smoothing.items() if weight and k in parts
        ]

    def at(self, parameters: Parameters) -> "Evaluation":
        """The objective at θ."""
        return Evaluation(self, self.loss.at(parameters))


class Evaluation:
    """The objective at one θ. Evaluations under other penalties can share its ``totals``."""

    def __init__(self, objective: Objective, totals: Totals) -> None:
        self.objective, self.totals, self.parameters = objective, totals, totals.parameters
        self._n, self._level = objective.loss.n_curves, objective.layout.noise_level
        lowest = min(self.parameters.flat[self._level].tolist(), default=np.inf)
        self._depth = max(objective.log_noise_floor - lowest, 0.0)
        self._wall = objective.loss.n_observations / self._n

    @cached_property
    def value(self) -> float:
        """The objective."""
        flat, penalties = self.parameters.flat, self.objective.penalties
        penalty = sum(weight * roughness(part, flat) for part, weight in penalties) / 2
        return self.totals.value / self._n + penalty + self._wall * self._depth**3

    @cached_property
    def gradient(self) -> Array:
        """Its flat gradient."""
        gradient = self._with_penalty(self.totals.gradient, self.parameters.flat)
        gradient[self._level] -= 3 * self._wall * self._depth**2
        return gradient

    @cached_property
    def hessian(self) -> Array:
        """Its Hessian."""
        hessian = self.totals.hessian / self._n
        for part, weight in self.objective.penalties:
            bend = weight * part.roughness
            for start in range(len(hessian))[part.span][:: len(bend)]:
                hessian[start : start + len(bend), start : start + len(bend)] += bend
        hessian[self._level, self._level] += self._wall_curvature
        return hessian

    def hessian_product(self, direction: Array) -> Array:
        """The Hessian times a flat direction, without forming the Hessian."""
        product = self._with_penalty(self.totals.hessian_product(direction), direction)
        product[self._level] += self._wall_curvature * direction[self._level]
        return product

    @cached_property
    def information(self) -> Information:
        """The means over curves that the closed-form inverse Hessian is made of.

        Those of β and τ include their penalties.
        """
        layout = self.objective.layout
        information = Information._make(part / self._n for part in self.totals.information)
        bend = np.zeros((layout.n_euclidean, layout.n_euclidean))
        bend[self._level, self._level] = self._wall_curvature
        for part, weight in self.objective.penalties:
            if part.span != layout.factor:
                bend[part.span, part.span] += weight * part.roughness
        return information._replace(
            mean=information.mean + bend[layout.mean, layout.mean],
            noise=information.noise + bend[layout.noise, layout.noise],
        )

    @property
    def _wall_curvature(self) -> float:
        return 6 * self._wall * self._depth

    def _with_penalty(self, summed: Array, vector: Array) -> Array:
        flat = summed / self._n
        for part, weight in self.objective.penalties:
            root = part.roughness_root
            flat[part.span] += (weight * (part.rows(vector) @ root.T) @ root).ravel()
        return flat


def roughness(part: Part, flat: Array) -> float:
    """Σ bᵀΩb over a part's functions. The root keeps it accurate where Ω is huge and b smooth."""
    rough = part.rows(flat) @ part.roughness_root.T
    return float(np.vdot(rough, rough))
