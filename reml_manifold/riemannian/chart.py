"""Coordinates round a point in which neither tied nor vanishing eigenvalues are singular."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.linalg import lapack

from reml_manifold.arrays import Array, Indices
from reml_manifold.losses.objective import Evaluation
from reml_manifold.losses.parameters import Parameters
from reml_manifold.riemannian.closed_form import ClosedForm

# Past this many coordinates, preconditioned Hessian products are cheaper than the matrix. Curves
# with fewer points than the basis has functions are far from their average, and need many products.
_DENSE_LIMIT, _DENSE_LIMIT_IF_SHORT = 300, 1200


class FactorChart:
    """Steps in the factor W = BΛ^½, which the loss depends on smoothly.

    A step is W + [B B⊥]X. Rotations of W change nothing, so X is zero above its diagonal: a
    column moves along itself, weaker components and B⊥. An SVD returns to (B, ζ), which makes
    this a retraction on the product manifold. The columns of W must be orthogonal.
    """

    def __init__(self, evaluation: Evaluation, to_point: Callable[[Parameters], Any]) -> None:
        self.evaluation, self._to_point = evaluation, to_point
        parameters = self.parameters = evaluation.parameters
        self._order = np.argsort(-parameters.eigenvalues, kind="stable")
        self.frame = _completed(parameters.factor[self._order].T)
        self._free = _free_coordinates(
            tuple(np.argsort(self._order).tolist()),
            parameters.rows.shape,
            evaluation.objective.log_noise is None,
        )
        self.gradient = self.pull(evaluation.gradient)
        limit = _DENSE_LIMIT_IF_SHORT if evaluation.objective.loss.is_short else _DENSE_LIMIT
        self.is_dense = len(self._free) <= limit

    def pull(self, flat: Array) -> Array:
        """Express a gradient in θ, or a column of each of several, in these coordinates."""
        rotated = np.empty(flat.shape)
        rows, target = self.parameters.as_rows(flat), self.parameters.as_rows(rotated)
        if flat.ndim == 1:
            np.matmul(rows, self.frame, out=target)
        else:
            np.matmul(self.frame.T, rows, out=target)
        rotated[-1] = flat[-1]
        return rotated[self._free]

    def push(self, step: Array) -> Array:
        """Express a step in these coordinates, or a column of each of several, in θ."""
        flat = self._embed(step)
        rows = self.parameters.as_rows(flat)
        rows[...] = rows @ self.frame.T if flat.ndim == 1 else self.frame @ rows
        return flat

    @cached_property
    def hessian(self) -> Array:
        """The Hessian in these coordinates. A pilot's that is doubtful is made positive."""
        if not self.is_doubtful:
            return self._plain_hessian
        scale = np.sqrt(np.abs(np.diag(self._plain_hessian)).clip(1e-300))
        values, vectors = np.linalg.eigh(self._plain_hessian / np.outer(scale, scale))
        root = scale[:, None] * vectors * np.sqrt(np.abs(values).clip(-values[0] / 2))
        return root @ root.T

    @cached_property
    def is_doubtful(self) -> bool:
        """Whether a pilot sample shows negative curvature: for weak components, that is noise."""
        if self.evaluation.objective.pilot is None or not self.is_dense:
            return False
        return bool(lapack.dpotrf(self._plain_hessian)[1])

    @cached_property
    def _plain_hessian(self) -> Array:
        return self.pull(np.ascontiguousarray(self.pull(self.evaluation.hessian).T))

    def hessian_product(self, step: Array) -> Array:
        """The exact Hessian times a step."""
        return self.pull(self.evaluation.hessian_product(self.push(step)))

    def precondition(self, gradient: Array) -> Array:
        """Apply the closed-form inverse Hessian to a gradient, or to each column of several."""
        closed, rank = self.closed_form, self.parameters.rank
        flat = self._embed(gradient.reshape(len(gradient), -1))
        rows = self.parameters.as_rows(flat)
        outside = self._outside
        rows[:rank, rank:] = outside @ (outside.T @ rows[:rank, rank:] / closed.outside_curvature)
        rows[:rank, :rank] /= self._inside_curvature[:, :, None]
        if len(rows) > rank:
            rows[rank] = self.frame.T @ closed.solve_mean(self.frame @ rows[rank])
        flat[-1] /= closed.noise
        return flat[self._free].reshape(gradient.shape)

    def inner_product(self, left: Array, right: Array) -> float:
        """The inner product of two steps."""
        return float(left @ right)

    def longest_step(self, step: Array) -> float:
        """The largest multiple of ``step`` worth trying: one that changes σ² by e³ at most."""
        return 3 / max(abs(self._embed(step)[-1]), 1e-300)

    def retract(self, step: Array) -> Any:
        """The point of the manifold that a step leads to."""
        return self._to_point(self.parameters.moved(self.push(step)))

    def _embed(self, step: Array) -> Array:
        flat = np.zeros((self.parameters.rows.size + 1, *step.shape[1:]))
        flat[self._free] = step
        return flat

    @cached_property
    def closed_form(self) -> ClosedForm:
        """The expected Hessian's blocks."""
        B = self.frame[:, np.argsort(self._order)]
        return ClosedForm(self.evaluation, B, self.frame[:, self.parameters.rank :])

    @cached_property
    def _outside(self) -> Array:
        return self.frame[:, self.parameters.rank :].T @ self.closed_form.outside

    @cached_property
    def _inside_curvature(self) -> Array:
        return self.closed_form.inside_curvature().T[:, self._order]


def _completed(columns: Array) -> Array:
    """An orthogonal matrix that starts with the directions of ``columns``, up to sign."""
    reflectors, scales, _, _ = lapack.dgeqrf(columns)
    square = np.zeros((len(columns), len(columns)), order="F")
    square[:, : columns.shape[1]] = reflectors
    return lapack.dorgqr(square, scales, overwrite_a=True)[0]


@lru_cache(maxsize=256)
def _free_coordinates(places: tuple[int, ...], shape: tuple[int, int], noise: bool) -> Indices:
    first = np.zeros(shape[0], dtype=int)
    first[: len(places)] = places
    return np.flatnonzero(np.append(np.arange(shape[1]) >= first[:, None], noise))
