"""A loss as a sum over blocks. Its kinds differ only in how they map the block function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.bases import Basis
from reml_manifold.data.collection import Collection, InMemory, add
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError
from reml_manifold.losses.blocks import Block, empty_block, group_by_length, make_block
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.parameters import Parameters

Quantity = Callable[[BlockLikelihood], Any]
"""Something to compute for a block: a number, an array, or a tuple of them."""

# Blocks that need more numbers than this (320 MB) are built anew in each pass instead of kept.
_STORAGE_LIMIT = 4 * 10**7


class Loss(ABC):
    """The negative log-likelihood of ``n_curves`` curves, in a basis of ``n_basis`` functions."""

    n_curves: float
    n_observations: float
    n_basis: int
    makes_passes = False
    """Whether each total costs a new pass over the data, so that callers should batch them."""

    @cached_property
    def is_short(self) -> bool:
        """Whether the usual curve has fewer points than the basis has functions."""
        if self.makes_passes:
            return self.n_observations < self.n_curves * self.n_basis
        short = sum(block.weight @ (block.n_points < self.n_basis) for block in self.blocks)
        return bool(short > self.n_curves / 2)

    @property
    def blocks(self) -> Sequence[Block]:
        """The blocks, with a row of values for each curve."""
        raise InputError("these curves are too many to keep as blocks; use a subset of them")

    @cached_property
    def pooled(self) -> Sequence[Block]:
        """The blocks, with curves on one grid replaced by their mean and scatter."""
        return [block.pooled() for block in self.blocks]

    @abstractmethod
    def at(self, parameters: Parameters) -> Callable[[Quantity], Any]:
        """Return a function that sums a quantity over all blocks, at ``parameters``."""


class StoredLoss(Loss):
    """Blocks held in memory. Totals at one point share their work."""

    def __init__(self, blocks: Sequence[Block], n_jobs: int = 1) -> None:
        self._blocks, self.n_jobs = blocks, n_jobs
        self.n_curves = sum(block.weight.sum() for block in blocks)
        self.n_observations = sum(float(block.weight @ block.n_points) for block in blocks)
        self.n_basis = blocks[0].design.shape[2]

    @property
    def blocks(self) -> Sequence[Block]:
        """The blocks, with a row of values for each curve."""
        return self._blocks

    def at(self, parameters: Parameters) -> Callable[[Quantity], Any]:
        """Return a function that sums a quantity over all blocks, at ``parameters``."""
        evaluate = partial(BlockLikelihood, parameters=parameters)
        states = list(ordered_map(evaluate, self.pooled, self.n_jobs))
        return lambda quantity: reduce(add, ordered_map(quantity, states, self.n_jobs))


@dataclass
class StreamedLoss(Loss):
    """Blocks built, used and dropped in each pass, here or on a cluster: memory stays bounded."""

    data: Collection
    basis: Basis
    scaling: Scaling
    n_curves: float
    n_observations: float
    n_jobs: int = 1
    makes_passes = True

    def __post_init__(self) -> None:
        self.n_basis = self.basis.size

    def at(self, parameters: Parameters) -> Callable[[Quantity], Any]:
        """Return a function that sums a quantity over all blocks, at ``parameters``."""
        context = self.basis, self.scaling, parameters, self.n_jobs
        return lambda quantity: self.data.total(partial(_total_of_part, quantity, *context))


def _total_of_part(
    quantity: Quantity,
    basis: Basis,
    scaling: Scaling,
    parameters: Parameters,
    n_jobs: int,
    curves: Curves,
) -> Any:
    def of_group(members: Indices) -> Any:
        block = make_block(curves, members, basis, scaling, used_once=True).pooled()
        return quantity(BlockLikelihood(block, parameters))

    if not len(curves.values):
        return quantity(BlockLikelihood(empty_block(1, basis.size), parameters))
    with np.errstate(all="ignore"):  # A trial step may overflow; its cost then rejects it.
        groups = group_by_length(curves, basis.size, used_once=True)
        return reduce(add, ordered_map(of_group, groups, n_jobs))


def stored_loss(
    curves: Curves, basis: Basis, scaling: Scaling, n_jobs: int = 1, weights: Array | None = None
) -> StoredLoss:
    """Build and keep the blocks of ``curves``, each counted ``weights`` times."""

    def build(members: Indices) -> Block:
        block = make_block(curves, members, basis, scaling)
        return block if weights is None else block.weighted(weights[members])

    return StoredLoss(list(ordered_map(build, group_by_length(curves, basis.size), n_jobs)), n_jobs)


def collection_loss(
    data: Collection,
    extent: Extent,
    basis: Basis,
    scaling: Scaling,
    n_jobs: int = 1,
    few_passes: bool = False,
) -> Loss:
    """The loss of all the curves: stored where that takes little memory, and otherwise streamed.

    Storage must be smaller still to be worth it where there will be only ``few_passes``.
    """
    if isinstance(data, InMemory):
        rows = min(extent.n_observations, extent.n_curves * basis.size)
        size = basis.size * (8 * rows if few_passes else rows + basis.size * extent.n_curves)
        if data.curves.grid is not None or size <= _STORAGE_LIMIT:
            return stored_loss(data.curves, basis, scaling, n_jobs)
    return StreamedLoss(data, basis, scaling, extent.n_curves, extent.n_observations, n_jobs)


def ordered_map(function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int) -> Iterator[Any]:
    """Map in a loop or over threads. Results keep their order, so sums ignore ``n_jobs``."""
    if n_jobs == 1 or len(items) < 4:
        yield from map(function, items)
        return
    errors = np.geterr()
    with ThreadPoolExecutor(n_jobs, initializer=lambda: np.seterr(**errors)) as pool:
        yield from pool.map(function, items)
