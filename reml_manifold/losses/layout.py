"""θ as one flat vector with named parts. No other module knows where a part lies."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.observations import ObservationModel

NOISE, MEAN, COVARIANCE = "noise", "mean", "covariance"


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch of θ that holds one or more functions, each with the roughness ‖Rb‖²."""

    span: slice
    roughness_root: Array

    def rows(self, flat: Array) -> Array:
        """View the part in a flat vector, or in each column of several, as a row a function."""
        own, width = flat[self.span], self.roughness_root.shape[1]
        return own.reshape(len(own) // width, width, *flat.shape[1:])

    @cached_property
    def roughness(self) -> Array:
        """Ω = RᵀR."""
        return self.roughness_root.T @ self.roughness_root


class Layout:
    """The noise's coefficients τ, then each term of the mean β, then the columns of W = BΛ^½.

    W comes last, so one layout serves every rank. A block's design starts with the M columns of
    the components' basis and ends with the mean's. They overlap where the mean's first term
    ``shares_basis``.

    Attributes
    ----------
    parts : dict of Part
        ``"noise"``, the mean's terms and ``"covariance"``.
    noise, mean, factor : slice
        Where τ, β and W lie in θ. ``euclidean`` spans the first two.
    factor_columns, mean_columns : slice
        Which of the design's ``n_columns`` W and β multiply.
    """

    def __init__(
        self,
        observation: ObservationModel,
        mean_roots: dict[str, Array],
        factor_root: Array,
        shares_basis: bool = False,
    ) -> None:
        self.observation, self.parts, start = observation, {}, 0
        for name, root in {NOISE: observation.roughness_root, **mean_roots}.items():
            self.parts[name] = Part(slice(start, start + root.shape[1]), root)
            start += root.shape[1]
        self.noise, self.euclidean = self.parts[NOISE].span, slice(0, start)
        self.mean, self.factor = slice(self.noise.stop, start), slice(start, None)
        self.mean_parts = {name: self.parts[name] for name in mean_roots}
        self.shares_basis = shares_basis
        self.parts[COVARIANCE] = Part(self.factor, factor_root)
        self.penalised = {name: p for name, p in self.parts.items() if p.roughness_root.size}
        self.n_noise, self.n_mean = self.noise.stop, start - self.noise.stop
        self.n_euclidean, self.n_basis = start, factor_root.shape[1]
        self.n_columns = self.n_mean + (0 if shares_basis else self.n_basis)
        self.factor_columns = slice(0, self.n_basis)
        self.mean_columns = slice(self.n_columns - self.n_mean, self.n_columns)
        self.noise_level = slice(0, min(self.n_noise, 1))

    def factor_of(self, flat: Array) -> Array:
        """View Wᵀ, of shape (r, M), in a flat vector or in each column of several."""
        return self.parts[COVARIANCE].rows(flat)

    def to_rows(self, flat: Array) -> Array:
        """W's columns and then any mean, each as coefficients of the whole design."""
        factor = self.factor_of(flat)
        if not self.n_mean:
            return factor
        rows = np.zeros((len(factor) + 1, self.n_columns, *flat.shape[1:]))
        rows[:-1, self.factor_columns], rows[-1, self.mean_columns] = factor, flat[self.mean]
        return rows

    def from_rows(self, rows: Array, noise: Array) -> Array:
        """The transpose of :meth:`to_rows`, with the noise's entries put in."""
        factor = rows[: len(rows) - bool(self.n_mean), self.factor_columns]
        mean = rows[-1, self.mean_columns]
        return np.concatenate([noise, mean, factor.reshape(-1, *rows.shape[2:])])


class Parameters(NamedTuple):
    """A value of θ. Gradients, Hessians and steps are flat in the same order."""

    flat: Array
    layout: Layout

    @classmethod
    def of(cls, layout: Layout, factor: Array, mean: Array, noise: Array) -> "Parameters":
        """Assemble from the columns of W, a row each, from β and from τ."""
        return cls(np.concatenate([noise, mean, factor.ravel()]), layout)

    @property
    def factor(self) -> Array:
        """Wᵀ, of shape (r, M)."""
        return self.layout.factor_of(self.flat)

    @property
    def mean(self) -> Array:
        """β, which is empty where the mean is zero."""
        return self.flat[self.layout.mean]

    @property
    def noise(self) -> Array:
        """τ, which is empty where the noise is given."""
        return self.flat[self.layout.noise]

    @property
    def noise_level(self) -> float:
        """σ², or its geometric mean over time."""
        return self.layout.observation.level(self.noise)

    @property
    def rank(self) -> int:
        """r."""
        return (len(self.flat) - self.layout.n_euclidean) // self.layout.n_basis

    @property
    def eigenvalues(self) -> Array:
        """λ, given that the columns of W are orthogonal."""
        return np.square(self.factor).sum(axis=1)

    def moved(self, step: Array) -> "Parameters":
        """Add a flat step."""
        return Parameters(self.flat + step, self.layout)

    def with_factor(self, factor: Array) -> "Parameters":
        """Keep the mean and the noise, and replace the covariance."""
        return Parameters.of(self.layout, factor, self.mean, self.noise)

    def with_noise_above(self, log_floor: float) -> "Parameters":
        """Raise an estimated noise variance that lies below a floor."""
        flat, level = self.flat.copy(), self.layout.noise_level
        flat[level] = flat[level].clip(log_floor)
        return Parameters(flat, self.layout)

    def spectrum(self) -> tuple[Array, Array]:
        """B and λ^½, by falling eigenvalue."""
        rotation, roots, frame = np.linalg.svd(self.factor, full_matrices=False)
        return frame.T * np.copysign(1, np.diag(rotation)), roots

    def orthogonal(self) -> "Parameters":
        """The same model, with the columns of W orthogonal and the largest first."""
        B, roots = self.spectrum()
        return self.with_factor((B * roots).T)
