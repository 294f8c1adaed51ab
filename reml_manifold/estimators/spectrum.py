"""The leading eigenpairs of a sample covariance, by whichever exact route is cheapest."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from reml_manifold.arrays import Array

# Lanczos iterations beat a reduction to tridiagonal form past this size, for few eigenpairs.
_LANCZOS_SIZE = 250
_FEW = 0.04
# Past this size, forming the matrix costs more than the products that Lanczos needs.
_FORMED_SIZE = 1200


def leading_eigenpairs(rows: Array, offset: Array, rank: int) -> tuple[Array, Array]:
    """For X = rows − offset, the largest eigenvalues of XᵀX/n, and eigenvectors in rows.

    ``offset`` is the mean row, or zero. No matrix is formed that is larger than X.
    """
    n, p = rows.shape
    size, wide = min(n, p), p > n
    lanczos = size > _LANCZOS_SIZE and rank < _FEW * size
    if lanczos and size > _FORMED_SIZE:
        wide = False
        scatter: Any = LinearOperator(
            (p, p), lambda v: (rows @ v - offset @ v) @ rows / n, dtype=float
        )
    elif wide:
        along = rows @ offset
        scatter = (rows @ rows.T - along - along[:, None] + offset @ offset) / n
    else:
        scatter = rows.T @ rows / n - np.outer(offset, offset)
    if lanczos:
        start = np.random.default_rng(0).standard_normal(scatter.shape[0])
        # ARPACK's tolerance is absolute for tiny eigenvalues, so bring the largest near one.
        unit = np.linalg.norm(scatter @ start) or 1.0
        values, vectors = eigsh(scatter / unit, rank, which="LA", v0=start, tol=1e-12)
        values *= unit
    else:
        values, vectors = scipy.linalg.eigh(
            scatter, subset_by_index=(size - rank, size - 1), check_finite=False
        )
    values, vectors = values[::-1].clip(0), vectors[:, ::-1]
    if wide:
        directions = vectors.T @ rows - np.outer(vectors.sum(axis=0), offset)
        vectors = np.linalg.qr(directions.T)[0]
    return values, vectors.T
