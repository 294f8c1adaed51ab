"""The parameters as the losses see them: a factor of the covariance, the mean and the noise."""

from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array


class Parameters(NamedTuple):
    """θ = (W, β, τ), where W = BΛ^½, β holds the mean's coefficients and τ = log σ².

    ``rows`` holds the ``rank`` columns of W, then β if there is a mean. Gradients, Hessians and
    directions are flat, in the order of ``rows.ravel()`` and then τ.
    """

    rows: Array
    log_noise: float
    rank: int

    @classmethod
    def of(cls, factor: Array, mean: Array | None, log_noise: float) -> "Parameters":
        """Assemble from the columns of W, a row each, and β or None."""
        return cls(factor if mean is None else np.vstack([factor, mean]), log_noise, len(factor))

    @property
    def factor(self) -> Array:
        """Wᵀ, of shape (r, M)."""
        return self.rows[: self.rank]

    @property
    def mean(self) -> Array | None:
        """β, or None where the mean is zero."""
        return self.rows[-1] if len(self.rows) > self.rank else None

    @property
    def eigenvalues(self) -> Array:
        """λ, given that the columns of W are orthogonal."""
        return np.square(self.factor).sum(axis=1)

    def as_rows(self, flat: Array) -> Array:
        """View the part of a flat vector that goes with ``rows``."""
        return flat[:-1].reshape(self.rows.shape + flat.shape[1:])

    def moved(self, step: Array) -> "Parameters":
        """Add a flat step."""
        return Parameters(self.rows + self.as_rows(step), self.log_noise + step[-1], self.rank)

    def with_factor(self, factor: Array) -> "Parameters":
        """Keep the mean and the noise, and replace the covariance."""
        return Parameters.of(factor, self.mean, self.log_noise)

    def in_basis(self, overlap: Array) -> "Parameters":
        """Project the mean and the components on another basis, given its overlap with this."""
        return self._replace(rows=self.rows @ overlap.T)

    def spectrum(self) -> tuple[Array, Array]:
        """B and λ^½, by falling eigenvalue."""
        rotation, roots, frame = np.linalg.svd(self.factor, full_matrices=False)
        return frame.T * np.copysign(1, np.diag(rotation)), roots

    def orthogonal(self) -> "Parameters":
        """The same model, with the columns of W orthogonal and the largest first."""
        B, roots = self.spectrum()
        return self.with_factor((B * roots).T)
