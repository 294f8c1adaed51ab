"""Curves of like length as padded arrays, reduced so that their length stops mattering."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.bases import Basis
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.losses.stacks import product, transpose

# Larger blocks leave the processor's cache; smaller ones lose to call overhead and Python's lock.
_BLOCK_CURVES = 4096
_BLOCK_NUMBERS = 2**20
# One more block costs as much in call overhead as this many padded cells.
_PADDING_ALLOWED = 2500

Factors = tuple[Any, Array]


@dataclass(frozen=True, eq=False)
class Block:
    """n designs of m rows in a basis of size M, each seen by p curves.

    Irregular curves have a design each (p = 1), and curves on a grid share one (n = 1).
    Padding rows are zero, and add nothing to the loss.

    Attributes
    ----------
    source : (m, n, M) array, or its factors
        The design: Φᵀ, or the triangle of its QR factorisation.
    values : (p, m, n) array
        The measurements, rotated with the design.
    outside : (p, n) array
        The sum of squares that the rotation left outside the basis.
    n_points : (n,) array
        The true number of measurements of a curve.
    weight : (n,) array
        How many curves each design stands for.
    loading : (p, n) array
        How many times the mean enters each row of ``values``.
    """

    source: Array | Factors
    values: Array
    outside: Array
    n_points: Array
    weight: Array
    loading: Array

    @classmethod
    def of(cls, design: Array | Factors, values: Array, outside: Array, n_points: Array) -> "Block":
        """A block in which each row of ``values`` is one curve."""
        p, _, n = values.shape
        return cls(design, values, outside, n_points, np.full(n, float(p)), np.ones((p, n)))

    @cached_property
    def design(self) -> Array:
        """The design, of shape (m, n, M)."""
        if not isinstance(self.source, tuple):
            return self.source
        return (self.source[0] @ self.source[1]).reshape(*self.values.shape[1:], -1)

    def evaluate(self, coefficients: Array) -> Array:
        """Evaluate k functions at the design: (k, M) gives (k, m, n)."""
        if isinstance(self.source, tuple):
            flat = np.stack([self.source[0] @ row for row in coefficients @ self.source[1].T])
        else:
            flat = coefficients @ self.flat_design.T
        return flat.reshape(-1, *self.values.shape[1:])

    def accumulate(self, weights: Array) -> Array:
        """The transpose of :meth:`evaluate`: (k, m, n) gives (k, M)."""
        flat = weights.reshape(len(weights), -1)
        if isinstance(self.source, tuple):
            return (self.source[0].T @ flat.T).T @ self.source[1]
        return flat @ self.flat_design

    @cached_property
    def flat_design(self) -> Array:
        """The design as one matrix of shape (mn, M)."""
        return self.design.reshape(-1, self.design.shape[2])

    @property
    def stacked_design(self) -> Array:
        """The design as a stack of shape (m, M, n)."""
        return self.design.transpose(0, 2, 1)

    @cached_property
    def gram(self) -> Array:
        """ΦΦᵀ for each design: shape (M, M, n)."""
        # With two arrays NumPy calls GEMM, which beats its SYRK on small matrices.
        return product(transpose(self.stacked_design.copy("K")), self.stacked_design)

    @cached_property
    def summed_gram(self) -> Array:
        """The sum of ΦΦᵀ over the curves."""
        flat = self.flat_design
        if np.all(self.weight == 1):
            return flat.T @ flat
        return (flat.T * np.tile(self.weight, len(self.design))) @ flat

    def pooled(self) -> "Block":
        """Replace many curves on one design by their mean and a root of their scatter matrix."""
        p, m, n = self.values.shape
        if n > 1 or p <= m + 1:
            return self
        values, loading = self.values[:, :, 0], self.loading[:, 0]
        norm = np.linalg.norm(loading)
        along = loading @ values / norm
        centred = values - np.outer(loading / norm, along)
        scatter, directions = np.linalg.eigh(centred.T @ centred)
        rows = np.vstack([along, (directions * np.sqrt(scatter.clip(0))).T])
        first = np.eye(m + 1, 1)
        return replace(
            self, values=rows[:, :, None], outside=self.outside.sum() * first, loading=norm * first
        )

    def weighted(self, weights: Array) -> "Block":
        """Count each curve ``weights`` times."""
        weights = weights.reshape(self.loading.shape)
        roots = np.sqrt(weights)
        return replace(
            self,
            values=self.values * roots[:, None],
            outside=self.outside * weights,
            weight=weights.sum(axis=0),
            loading=roots,
        )


def group_by_length(
    curves: Curves, n_basis: int, *, grid_curves: int | None = None, used_once: bool = False
) -> list[Indices]:
    """Split the curves that have measurements into groups that each make one block.

    Curves on a grid make one group, unless ``grid_curves`` limits its size. Blocks that are
    ``used_once`` seldom form a Hessian, and so can be larger.
    """
    counts = curves.counts
    if curves.grid is not None:
        return _split(np.arange(len(curves)), grid_curves or len(curves))
    small = counts.astype(np.uint16) if counts.max(initial=0) < 2**16 else counts
    order = np.argsort(small, kind="stable")
    lengths, starts = np.unique(small[order], return_index=True)
    groups, start, previous, padding = [], int(np.count_nonzero(counts == 0)), 0, 0
    for length, stop in zip([*lengths.tolist(), None], [*starts.tolist(), len(order)], strict=True):
        if length is not None:
            padding += (length - previous) * max(stop - start, 0)
        if stop > start and (length is None or padding > _PADDING_ALLOWED):
            numbers = n_basis * max(previous, n_basis // 2)
            size = min(_BLOCK_CURVES, _BLOCK_NUMBERS // numbers)
            groups += _split(order[start:stop], size * (3 if used_once else 1))
            start, padding = stop, 0
        previous = length or 0
    return groups


def make_block(
    curves: Curves, members: Indices, basis: Basis, scaling: Scaling, *, used_once: bool = False
) -> Block:
    """Build the block of one group from :func:`group_by_length`.

    One that is ``used_once`` keeps its design in factors where it can, as gradients need no more.
    """
    if curves.grid is not None:
        matrix = curves.values.reshape(len(curves), -1)[members[0] : members[-1] + 1]
        return shared_block(basis(scaling.times(curves.grid)), matrix, scaling)
    counts = curves.counts[members]
    slots = np.arange(counts.max())[:, None]
    rows = curves.offsets[members] + np.minimum(slots, counts - 1)
    times, values = scaling.times(curves.times.take(rows)), scaling.values(curves.values.take(rows))
    outside, n_points = np.zeros((1, len(members))), counts.astype(float)
    if used_once and counts.min() == len(slots) <= basis.size + 2:
        return Block.of(basis.factored(times.ravel()), values[None], outside, n_points)
    design = basis(times)
    if counts.min() < len(slots):
        padding = slots >= counts
        design[padding], values[padding] = 0, 0
    if len(slots) > basis.size + 2:
        table = np.concatenate([design, values[:, :, None]], axis=2)
        triangle = np.asarray(np.linalg.qr(table.swapaxes(0, 1), mode="r")).swapaxes(0, 1)
        design, values = triangle[:-1, :, :-1].copy(), triangle[:-1, :, -1].copy()
        outside[0] = triangle[-1, :, -1] ** 2
    return Block.of(design, values[None], outside, n_points)


def shared_block(design: Array, matrix: Array, scaling: Scaling) -> Block:
    """Build the block of the rows of ``matrix``, which share the (m, M) ``design``."""
    n_points, n_basis = design.shape
    frame, triangle = np.linalg.qr(design)
    values, outside = np.empty((len(matrix), len(triangle))), np.zeros(len(matrix))
    step = max(1, 2**16 // n_points)
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        chunk = scaling.values(matrix[rows])
        inside = np.matmul(chunk, frame, out=values[rows])
        if n_points > n_basis:
            total = np.vecdot(chunk, chunk)
            outside[rows] = total - np.vecdot(inside, inside)
            if outside[rows].sum() < 1e-4 * total.sum():  # The difference lost its digits.
                chunk -= inside @ frame.T
                outside[rows] = np.vecdot(chunk, chunk)
    counts = np.array([float(n_points)])
    return Block.of(triangle[:, None], values[:, :, None], outside[:, None], counts)


def empty_block(n_curves: int, n_basis: int) -> Block:
    """The block of curves that have no measurements."""
    zeros = np.zeros((n_curves, 1))
    return Block.of(np.zeros((1, 1, n_basis)), zeros[:, :, None], zeros, np.zeros(1))


def each_block(curves: Curves, basis: Basis, scaling: Scaling) -> Iterator[tuple[Indices, Block]]:
    """Every curve's position and block, one block at a time. Empty curves come too."""
    for members in group_by_length(curves, basis.size, grid_curves=_BLOCK_CURVES):
        yield members, make_block(curves, members, basis, scaling)
    for members in _split(np.flatnonzero(curves.counts == 0), _BLOCK_CURVES):
        yield members, empty_block(len(members), basis.size)


def _split(members: Indices, size: int) -> list[Indices]:
    return np.array_split(members, max(1, -(-len(members) // max(size, 1))))[: len(members)]
