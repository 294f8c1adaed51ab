"""The closed-form inverse of the expected Hessian (Appendix D), averaged over the curves.

With P̄ the mean of ΦΣ⁻¹Φᵀ, Nₖ the mean share of score k's variance that is resolved, and
pₖ = Nₖ/λₖ, it maps a gradient (BA + C, g_ζ) in the Euclidean metric by

    Aⱼₖ → 2Aⱼₖ / ((λⱼ − λₖ)² pⱼpₖ),    Cₖ → (λₖNₖP̄)⁻¹Cₖ on B⊥,    g_ζₖ → 2g_ζₖ / Nₖ².

In the matrix case pₖ = s/(sλₖ + σ²) and P̄ = (s/σ²)I on B⊥, which is the paper's formula.
"""

from functools import cached_property

import numpy as np
import scipy.linalg

from reml_manifold.arrays import Array
from reml_manifold.losses.layout import COVARIANCE
from reml_manifold.losses.objective import Evaluation

# Eigenvalues this far apart, relative to the larger, count as separated and are never damped.
_SEPARATED = 0.2
# Likewise a component of which this share is resolved is not vanishing.
_RESOLVED = 0.2
# Keeps directions that no measurement reaches from making P̄ singular.
_RIDGE = 1e-13


class ClosedForm:
    """The expected Hessian's blocks at one point, ready to invert.

    The closed form is singular where eigenvalues tie or vanish. There, and only there, its
    curvature is raised to the size of the terms that the expectation drops, which the gradient
    measures. The damping fades as the gradient does.
    """

    def __init__(self, evaluation: Evaluation, B: Array, outside: Array) -> None:
        objective, parameters = evaluation.objective, evaluation.parameters
        information = evaluation.information
        self.B, self.eigenvalues = B, parameters.eigenvalues.clip(1e-100)
        layout = parameters.layout
        weight = objective.smoothing.get(COVARIANCE, 0.0) / objective.loss.n_curves
        root = layout.parts[COVARIANCE].roughness_root
        precision = information.precision
        ridge = _RIDGE * np.trace(precision)

        self._along = (information.resolved / self.eigenvalues).clip(1e-100)
        # The gradient in the covariance, between each two eigenvectors.
        slope = layout.factor_of(evaluation.gradient) @ B
        self._slope = np.abs(slope) / np.sqrt(self.eigenvalues)[:, None]
        resolved = self._along * self.eigenvalues
        excess = np.diag(self._slope) / self._along
        self.resolved = np.maximum(resolved, np.minimum(excess, _RESOLVED)).clip(1e-30)
        self._rough = weight * np.square(root @ B).sum(axis=0)

        self.outside = outside @ _steady_root(outside.T @ precision @ outside, ridge)
        stiffness = np.zeros(outside.shape[1])
        if weight and outside.size:
            penalty = root @ self.outside
            stiffness, rotation = np.linalg.eigh(weight * penalty.T @ penalty)
            self.outside = self.outside @ rotation
        self.outside_curvature = self.resolved[:, None, None] + stiffness.clip(0)[:, None]
        """At [k, j, 0], the curvature as column k of W moves along column j of ``outside``."""
        self.euclidean_root = np.zeros((layout.n_euclidean, layout.n_euclidean))
        """T, where TTᵀ inverts the blocks of τ and of β."""
        noise = information.noise + 1e-12 * np.eye(layout.n_noise)
        self.euclidean_root[layout.noise, layout.noise] = inverse_root(noise)
        self.euclidean_root[layout.mean, layout.mean] = _steady_root(information.mean, ridge)

    def solve_outside(self, gradient: Array) -> Array:
        """Invert the block of W's columns that is orthogonal to B; ``gradient`` is (M, r)."""
        return self.outside @ (self.outside.T @ gradient / self.outside_curvature[:, :, 0].T)

    def solve_euclidean(self, gradient: Array) -> Array:
        """Invert the blocks of the noise and the mean."""
        return self.euclidean_root @ (self.euclidean_root.T @ gradient)

    def inside_curvature(self) -> Array:
        """At [j, k], the curvature as column k of W moves along column j of B."""
        fisher = np.outer(self._along, self.resolved) * (1 + np.eye(len(self._along)))
        return fisher + self._rough[:, None]

    @cached_property
    def rotation_curvature(self) -> Array:
        """At [j, k], half the curvature in Aⱼₖ = −Aₖⱼ: the Euclidean metric counts it twice."""
        values, along = self.eigenvalues, self._along
        gap, pair = np.abs(np.subtract.outer(values, values)), np.outer(along, along)
        larger = np.maximum.outer(values, values)
        unsettled = np.maximum(self._slope, self._slope.T)
        unsettled = np.maximum(unsettled, np.add.outer(*2 * [np.diag(unsettled)]) / 2)
        damped = np.maximum(gap, np.minimum(unsettled / pair, _SEPARATED * larger))
        boost = self.resolved / (along * values).clip(1e-30)
        fisher = damped.clip(1e-7 * larger) ** 2 * pair * np.minimum.outer(boost, boost).clip(1)
        return ((fisher + gap * np.abs(np.subtract.outer(*2 * [self._rough]))) / 2).clip(1e-200)

    @cached_property
    def eigenvalue_curvature(self) -> Array:
        """The curvature in each ζₖ."""
        return self.eigenvalues * (self._along * self.resolved + self._rough / 2) / 2


def inverse_root(matrix: Array) -> Array:
    """T, where TTᵀ is the inverse of a positive definite matrix."""
    if not matrix.size:
        return matrix
    root, failed = scipy.linalg.lapack.dpotrf(matrix)
    if failed:  # Rounding made it indefinite, as happens where there is almost no noise.
        values, vectors = np.linalg.eigh(matrix)
        return vectors / np.sqrt(np.abs(values).clip(_RIDGE * np.abs(values).max()))
    return scipy.linalg.lapack.dtrtri(root)[0]


def _steady_root(matrix: Array, ridge: float) -> Array:
    """:func:`inverse_root`, with the ridge only where the matrix is nearly singular."""
    if matrix.diagonal().min(initial=np.inf) > 1e4 * ridge:
        root = inverse_root(matrix)
        if ridge * np.vdot(root, root) < 1e-4:
            return root
    return inverse_root(matrix + ridge * np.eye(len(matrix)))
