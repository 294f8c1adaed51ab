"""Linear algebra on stacks of small matrices, with the stack's axis last.

With that axis last, each scalar step of an algorithm is one array operation over all the matrices.
That beats a BLAS or LAPACK call for each matrix until the matrices are large or few. Products
that BLAS makes keep that order of axes, but lie matrix by matrix in memory.
"""

from functools import cache
from typing import Any

import numpy as np

from reml_manifold.arrays import Array

_FEW_MATRICES = 8
_LARGE_PRODUCT = 700
_LARGE_SYSTEM = 28
_ILL_CONDITIONED = 1e3


@cache
def keep_temporaries_in_memory() -> None:
    """Stop glibc from paging each block's temporaries in anew, which costs 40% of the time.

    It returns freed memory to the system unless it has seen a larger allocation come and go.
    """
    np.empty(3_500_000)


def transpose(stack: Array) -> Array:
    """Transpose each matrix."""
    return stack.swapaxes(0, 1)


def product(left: Array, right: Array) -> Array:
    """Multiply matrix by matrix: (p, q, n) and (q, s, n) give (p, s, n), in either layout."""
    p, q, n = left.shape
    if q == 1 and n > _FEW_MATRICES:
        return np.ascontiguousarray(left) * np.ascontiguousarray(right)
    large = _LARGE_PRODUCT if _stack_last(left) and _stack_last(right) else _LARGE_PRODUCT // 5
    if n > _FEW_MATRICES and p * q * right.shape[1] < large:
        return np.einsum("pqn,qsn->psn", left, right)
    return (_matrices(left) @ _matrices(right)).transpose(1, 2, 0)


def summed_inner(left: Array, right: Array) -> Array:
    """Sum leftᵀ right over the stack: (q, p, n) and (q, s, n) give (p, s)."""
    if left.shape[2] <= _FEW_MATRICES:
        return np.tensordot(left, right, axes=((0, 2), (0, 2)))
    return (left @ right.swapaxes(1, 2)).sum(axis=0)


def summed_outer(left: Array, right: Array) -> Array:
    """Sum the outer products over the stack: (p, q, n) and (s, t, n) give (p, q, s, t)."""
    n = left.shape[2]
    return (left.reshape(-1, n) @ right.reshape(-1, n).T).reshape(left.shape[:2] + right.shape[:2])


def diagonal(stack: Array) -> Array:
    """A writeable view of each matrix's diagonal: shape (p, n)."""
    return np.einsum("iin->in", stack)


def solve(matrix: Array, right: Array) -> tuple[Array, Array, Array]:
    """For positive definite matrices K, return K⁻¹ right, K⁻¹ and log|K|."""
    inverse, log_determinant = _invert(matrix)
    solution = product(inverse, right)
    # A short curve with little noise makes K nearly singular, and the product loses its digits.
    if np.max(diagonal(matrix) * diagonal(inverse)) > _ILL_CONDITIONED:
        solution += product(inverse, right - product(matrix, solution))
    return solution, inverse, log_determinant


def _invert(matrix: Array) -> tuple[Array, Array]:
    """The inverses and log-determinants, by Gauss–Jordan elimination in place."""
    size, _, n = matrix.shape
    if n <= _FEW_MATRICES or size > _LARGE_SYSTEM:
        matrices = _matrices(matrix)
        inverse: Any = np.linalg.inv(matrices)
        return inverse.transpose(1, 2, 0), np.linalg.slogdet(matrices)[1]
    table = matrix.copy("C")
    pivots, update = np.empty((size, n)), np.empty_like(table)
    for k in range(size):
        column = table[:, k].copy()
        pivots[k] = column[k]
        table[:, k] = 0
        table[k, k] = 1
        row = table[k] / column[k]
        table -= np.multiply(column[:, None], row, out=update)
        table[k] = row
    return table, np.log(pivots).sum(axis=0)


def _stack_last(stack: Array) -> bool:
    return stack.strides[2] == stack.itemsize


def _matrices(stack: Array) -> Array:
    """The stack's axis first, laid out so that BLAS can take each matrix."""
    matrices = stack.transpose(2, 0, 1)
    return matrices if stack.itemsize in matrices.strides[1:] else np.ascontiguousarray(matrices)
