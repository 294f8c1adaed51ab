"""From curves to blocks: grouped by length, padded, and reduced where the noise allows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.losses.blocks import Block, Rows
from reml_manifold.losses.structure import Structure

# Larger blocks leave the processor's cache; smaller ones lose to call overhead and Python's lock.
_BLOCK_CURVES = 4096
_BLOCK_NUMBERS = 2**20
# One more block costs as much in call overhead as this many padded cells.
_PADDING_ALLOWED = 2500


def group_by_length(
    curves: Curves, structure: Structure, *, grid_curves: int | None = None, used_once: bool = False
) -> list[Indices]:
    """Split the curves that have measurements into groups that each make one block.

    Curves that share a design make one group, unless ``grid_curves`` limits its size. Blocks that
    are ``used_once`` seldom form a Hessian, and so can be larger.
    """
    counts, width = curves.counts, structure.layout.n_columns
    if structure.shares_design(curves):
        return _split(np.arange(len(curves)), grid_curves or len(curves))
    small = counts.astype(np.uint16) if counts.max(initial=0) < 2**16 else counts
    order = np.argsort(small, kind="stable")
    lengths, starts = np.unique(small[order], return_index=True)
    groups, start, previous, padding = [], int(np.count_nonzero(counts == 0)), 0, 0
    for length, stop in zip([*lengths.tolist(), None], [*starts.tolist(), len(order)], strict=True):
        if length is not None:
            padding += (length - previous) * max(stop - start, 0)
        if stop > start and (length is None or padding > _PADDING_ALLOWED):
            size = min(_BLOCK_CURVES, _BLOCK_NUMBERS // (width * max(previous, width // 2)))
            groups += _split(order[start:stop], size * (3 if used_once else 1))
            start, padding = stop, 0
        previous = length or 0
    return groups


def make_block(
    curves: Curves, members: Indices, structure: Structure, *, used_once: bool = False
) -> Block:
    """Build the block of one group from :func:`group_by_length`, with the curves' weights.

    One that is ``used_once`` keeps its design in factors where it can, as gradients need no more.
    """
    if structure.shares_design(curves):
        block = _on_grid(curves, members, structure)
    else:
        block = _irregular(curves, members, structure, used_once)
    return block if curves.weights is None else block.weighted(curves.weights[members])


def each_block(curves: Curves, structure: Structure) -> Iterator[tuple[Indices, Block]]:
    """Every curve's position and block, one block at a time. Empty curves come too."""
    for members in group_by_length(curves, structure, grid_curves=_BLOCK_CURVES):
        yield members, make_block(curves, members, structure)
    for members in _split(np.flatnonzero(curves.counts == 0), _BLOCK_CURVES):
        yield members, empty_block(len(members), structure)


def shared_block(design: Array, matrix: Array, scaling: Scaling) -> Block:
    """Build the rotated block of the rows of ``matrix``, which share the (m, D) ``design``."""
    n_points, n_columns = design.shape
    frame, triangle = np.linalg.qr(design)
    values, outside = np.empty((len(matrix), len(triangle))), np.zeros(len(matrix))
    step = max(1, 2**16 // n_points)
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        chunk = scaling.values(matrix[rows])
        inside = np.matmul(chunk, frame, out=values[rows])
        if n_points > n_columns:
            total = np.vecdot(chunk, chunk)
            outside[rows] = total - np.vecdot(inside, inside)
            if outside[rows].sum() < 1e-4 * total.sum():  # The difference lost its digits.
                chunk -= inside @ frame.T
                outside[rows] = np.vecdot(chunk, chunk)
    counts = np.array([float(n_points)])
    return Block.of(triangle[:, None], values[:, :, None], outside[:, None], counts)


def empty_block(n_curves: int, structure: Structure) -> Block:
    """The block of curves that have no measurements."""
    zeros, design = np.zeros((n_curves, 1)), np.zeros((1, 1, structure.layout.n_columns))
    rows = _rows(structure, np.zeros((1, 1)), np.zeros((1, 1), bool), {})
    return Block.of(design, zeros[:, :, None], zeros, np.zeros(1), rows)


def _on_grid(curves: Curves, members: Indices, structure: Structure) -> Block:
    scaling = structure.scaling
    matrix = curves.values.reshape(len(curves), -1)[members[0] : members[-1] + 1]
    times = scaling.times(curves.stored_times)[:, None]
    design = structure.design(times, {})
    if structure.observation.alike(curves) == "all":
        return shared_block(design[:, 0], matrix, scaling)
    rows = _rows(structure, times, np.ones(times.shape, bool), {})
    outside, n_points = np.zeros((len(matrix), 1)), np.array([float(len(times))])
    return Block.of(design, scaling.values(matrix)[:, :, None], outside, n_points, rows)


def _irregular(curves: Curves, members: Indices, structure: Structure, used_once: bool) -> Block:
    scaling, counts = structure.scaling, curves.counts[members]
    slots = np.arange(counts.max())[:, None]
    cells = curves.offsets[members] + np.minimum(slots, counts - 1)
    times = scaling.times(curves.stored_times.take(cells if curves.grid is None else slots))
    times, values = np.broadcast_to(times, cells.shape), scaling.values(curves.values.take(cells))
    columns = structure.standardised({role: c.take(cells) for role, c in curves.columns.items()})
    is_raw = structure.observation.alike(curves) != "all"
    rows = _rows(structure, times, slots < counts, columns) if is_raw else None
    rest = values[None], np.zeros((1, len(members))), counts.astype(float), rows
    # Rotating pays once it takes away more than a row or two.
    is_long = len(slots) > structure.layout.n_columns + 2 and not is_raw
    is_padded = counts.min() < len(slots)
    if used_once and not (is_long or is_padded or is_raw):
        return Block.of(structure.factored_design(times, columns), *rest)
    design = structure.design(times, columns)
    if is_padded:
        padding = slots >= counts
        design[padding], values[padding] = 0, 0
    return Block.of(design, *rest).rotated() if is_long else Block.of(design, *rest)


def _rows(structure: Structure, times: Array, present: Any, columns: dict[str, Array]) -> Rows:
    observation = structure.observation
    known = observation.known_variance(times, columns)
    return Rows(times, present, known, observation.design(times), columns)


def _split(members: Indices, size: int) -> list[Indices]:
    return np.array_split(members, max(1, -(-len(members) // max(size, 1))))[: len(members)]
