"""Curves of like length as padded arrays: what the kernel works on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.stacks import product, transpose

Factors = tuple[Any, Array]


class Rows(NamedTuple):
    """What the observation model needs of each raw measurement, in arrays that end in (m, n).

    Attributes
    ----------
    times, present : array
        When each was made, and False in the padding.
    known, noise_design : array
        k and g of the variance k + exp(gᵀτ).
    columns : dict of array
        Whatever else is known of the measurements.
    """

    times: Array
    present: Any
    known: Array
    noise_design: Array
    columns: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Block:
    """n designs of m rows and D columns, each seen by p curves.

    Irregular curves have a design each (p = 1), and curves on a grid share one (n = 1).
    Padding rows are zero, and add nothing to the loss.

    Attributes
    ----------
    source : (m, n, D) array, or its factors
        The design [Φᵀ X], or the triangle of its QR factorisation.
    values : (p, m, n) array
        The measurements, rotated with the design.
    outside : (p, n) array
        The sum of squares that the rotation left outside the design.
    n_points : (n,) array
        The true number of measurements of a curve.
    weight : (n,) array
        How many curves each design stands for.
    mean_scale : (p, n) array
        The multiple of the mean in each row of ``values``: for one curve, the root of its weight.
    rows : Rows or None
        The raw measurements' facts. None where all have one variance, and so may be rotated.
    """

    source: Array | Factors
    values: Array
    outside: Array
    n_points: Array
    weight: Array
    mean_scale: Array
    rows: Rows | None = None
    _grams: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls,
        design: Array | Factors,
        values: Array,
        outside: Array,
        n_points: Array,
        rows: Rows | None = None,
    ) -> "Block":
        """A block in which each row of ``values`` is one curve."""
        p, _, n = values.shape
        return cls(design, values, outside, n_points, np.full(n, float(p)), np.ones((p, n)), rows)

    @cached_property
    def design(self) -> Array:
        """The design, of shape (m, n, D)."""
        if not isinstance(self.source, tuple):
            return self.source
        return (self.source[0] @ self.source[1]).reshape(*self.values.shape[1:], -1)

    def evaluate(self, coefficients: Array) -> Array:
        """Evaluate k functions at the design: (k, D) gives (k, m, n)."""
        if isinstance(self.source, tuple):
            flat = np.stack([self.source[0] @ row for row in coefficients @ self.source[1].T])
        else:
            flat = coefficients @ self.flat_design.T
        return flat.reshape(-1, *self.values.shape[1:])

    def accumulate(self, weights: Array) -> Array:
        """The transpose of :meth:`evaluate`: (k, m, n) gives (k, D)."""
        flat = weights.reshape(len(weights), -1)
        if isinstance(self.source, tuple):
            return (self.source[0].T @ flat.T).T @ self.source[1]
        return flat @ self.flat_design

    @cached_property
    def flat_design(self) -> Array:
        """The design as one matrix of shape (mn, D)."""
        return self.design.reshape(-1, self.design.shape[2])

    @property
    def stacked_design(self) -> Array:
        """The design as a stack of shape (m, D, n)."""
        return self.design.transpose(0, 2, 1)

    def gram(self, width: int) -> Array:
        """The products of each design's columns with its first ``width``: shape (D, width, n)."""
        if width not in self._grams:
            # With two arrays NumPy calls GEMM, which beats its SYRK on small matrices.
            stack = self.stacked_design
            self._grams[width] = product(transpose(stack.copy("K")), stack[:, :width])
        return self._grams[width]

    @cached_property
    def summed_gram(self) -> Array:
        """The products of all the columns, summed over the curves."""
        flat = self.flat_design
        if np.all(self.weight == 1):
            return flat.T @ flat
        return (flat.T * np.tile(self.weight, len(self.design))) @ flat

    def rotated(self) -> "Block":
        """Turn each design into a triangle, so that the length of its curve stops mattering."""
        table = np.concatenate([self.design, self.values[0, :, :, None]], axis=2)
        triangle = np.asarray(np.linalg.qr(table.swapaxes(0, 1), mode="r")).swapaxes(0, 1)
        design, values = triangle[:-1, :, :-1].copy(), triangle[None, :-1, :, -1].copy()
        return replace(self, source=design, values=values, outside=triangle[-1:, :, -1] ** 2)

    def pooled(self) -> "Block":
        """Replace many curves on one design by their mean and a root of their scatter matrix."""
        p, m, n = self.values.shape
        if n > 1 or p <= m + 1:
            return self
        values, scale = self.values[:, :, 0], self.mean_scale[:, 0]
        norm = np.linalg.norm(scale)
        along = scale @ values / norm
        centred = values - np.outer(scale / norm, along)
        scatter, directions = np.linalg.eigh(centred.T @ centred)
        rows = np.vstack([along, (directions * np.sqrt(scatter.clip(0))).T])[:, :, None]
        first = np.eye(m + 1, 1)
        outside = self.outside.sum() * first
        return replace(self, values=rows, outside=outside, mean_scale=norm * first)

    def weighted(self, weights: Array) -> "Block":
        """Count each curve ``weights`` times."""
        weights = weights.reshape(self.mean_scale.shape)
        roots = np.sqrt(weights)
        return replace(
            self,
            values=self.values * roots[:, None],
            outside=self.outside * weights,
            weight=weights.sum(axis=0),
            mean_scale=roots,
        )

    def whitened(self, values: Array, variance: Array) -> "Block":
        """Put in working ``values``, and scale each row so that its noise has a variance of one."""
        root = variance**-0.5
        return replace(self, source=self.design * root[:, :, None], values=values * root, rows=None)
