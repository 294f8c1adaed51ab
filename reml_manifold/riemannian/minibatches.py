"""The loss of some of a problem's curves, for stochastic methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputError, Option
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.grouping import group_by_length, make_block
from reml_manifold.losses.structure import Structure
from reml_manifold.losses.totals import Loss, StoredLoss


@dataclass(frozen=True)
class Members:
    """Which curves of the data a problem holds, and how to get the loss of any of them."""

    positions: Indices
    loss_of: Callable[[Indices], Loss]

    def chosen(self, indices: Any) -> "Members":
        """Some of these, by position, slice or mask."""
        try:
            positions = self.positions[indices]
        except (IndexError, TypeError, ValueError):
            positions = None
        if positions is None or positions.ndim != 1 or not positions.size:
            message = f" must choose some of {len(self.positions)} curves, by position or by a mask"
            raise InputError(Option("indices"), message)
        return Members(positions, self.loss_of)


@dataclass
class CurveLosses:
    """The loss of any of the curves. Those without measurements or weight count for nothing.

    Where the ``whole`` loss is stored as short, rotated rows, a batch only picks its rows from a
    table of them all. Otherwise it is built from its curves.
    """

    curves: Curves
    structure: Structure
    whole: Loss

    def __call__(self, positions: Indices) -> Loss:
        if not self._counts[positions].any():
            raise InputError(Option("indices"), " chose only curves without measurements or weight")
        if self._table is None:
            return StoredLoss.of(self.curves[positions], self.structure)
        design, *rest = self._table
        values, outside, n_points, weight, scale = (array.take(positions, -1) for array in rest)
        block = Block(design.take(positions, 1), values, outside, n_points, weight, scale)
        return StoredLoss(self.structure.layout, [block])

    def __reduce__(self) -> tuple[Any, ...]:
        return CurveLosses, (self.curves, self.structure, self.whole)  # Without the table.

    @cached_property
    def _counts(self) -> Any:
        return self.curves.counts * (1.0 if self.curves.weights is None else self.curves.weights)

    @cached_property
    def _table(self) -> list[Array] | None:
        """The arrays of one padded block that holds every curve, in the order of the data."""
        curves, structure, n = self.curves, self.structure, len(self.curves)
        is_rotated = structure.observation.alike(curves) == "all"
        if structure.shares_design(curves) or not (
            is_rotated and isinstance(self.whole, StoredLoss)
        ):
            return None
        groups = group_by_length(curves, structure)
        blocks = [make_block(curves, members, structure) for members in groups]
        m = max(len(block.design) for block in blocks)
        design, values = np.zeros((m, n, structure.layout.n_columns)), np.zeros((1, m, n))
        outside, n_points, weight, mean_scale = np.zeros((4, 1, n))
        for members, block in zip(groups, blocks, strict=True):
            rows = slice(len(block.design))
            design[rows, members], values[:, rows, members] = block.design, block.values
            outside[:, members], n_points[:, members] = block.outside, block.n_points
            weight[:, members], mean_scale[:, members] = block.weight, block.mean_scale
        return [design, values, outside, n_points[0], weight[0], mean_scale]


def row_loss(whole: Loss, positions: Indices) -> Loss:
    """The loss of some rows of a matrix, which is one block."""
    (block,) = whole.blocks
    rows = {name: getattr(block, name)[positions] for name in ("values", "outside", "mean_scale")}
    weight = np.array([float(len(positions))])
    return StoredLoss(whole.layout, [replace(block, weight=weight, **rows)])
