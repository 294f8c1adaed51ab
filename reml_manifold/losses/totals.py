"""A loss as a sum over blocks. Its kinds differ only in how they map the block function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.collection import Collection, InMemory, add
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.errors import InputError
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.grouping import empty_block, group_by_length, make_block
from reml_manifold.losses.kernel import BlockLikelihood, Information
from reml_manifold.losses.layout import Layout, Parameters
from reml_manifold.losses.stacks import keep_temporaries_in_memory
from reml_manifold.losses.structure import Structure

Quantity = Callable[[BlockLikelihood], Any]
"""Something to compute for a block: a number, an array, or a tuple of them."""

# Blocks that need more numbers than this (320 MB) are built anew in each pass instead of kept.
_STORAGE_LIMIT = 4 * 10**7


class Totals(ABC):
    """The summed loss and its derivatives at one θ, each computed when first asked for."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters

    @abstractmethod
    def of(self, quantity: Quantity, *, by_curve: bool = False) -> Any:
        """Sum a quantity over all blocks. For one that goes ``by_curve``, no block is pooled."""

    @cached_property
    def value(self) -> float:
        """The summed loss."""
        return self.of(BlockLikelihood.value)

    @cached_property
    def gradient(self) -> Array:
        """Its flat gradient."""
        return self.of(BlockLikelihood.gradient)

    @cached_property
    def hessian(self) -> Array:
        """Its Hessian."""
        return self.of(BlockLikelihood.hessian)

    def hessian_product(self, direction: Array) -> Array:
        """The Hessian times a flat direction, without forming the Hessian."""
        return self.of(partial(BlockLikelihood.hessian_product, direction=direction))

    @cached_property
    def information(self) -> Information:
        """The sums behind the closed-form inverse Hessian."""
        return self.of(BlockLikelihood.information)

    @property
    def exact(self) -> "Totals":
        """These, unless some of them are only estimates."""
        return self


class Loss(ABC):
    """The negative log-likelihood of curves. Its counts are sums of their weights."""

    def __init__(self, layout: Layout, n_curves: float, n_observations: float) -> None:
        keep_temporaries_in_memory()
        self.layout, self.n_basis = layout, layout.n_basis
        self.n_curves, self.n_observations = n_curves, n_observations

    @cached_property
    def is_short(self) -> bool:
        """Whether the usual curve has fewer points than the basis has functions."""
        return self.n_observations < self.n_curves * self.n_basis

    @property
    def blocks(self) -> Sequence[Block]:
        """The blocks, with a row of values for each curve."""
        raise InputError("these curves are too many to keep as blocks; use a subset of them")

    @cached_property
    def pooled(self) -> Sequence[Block]:
        """The blocks, with curves on one grid replaced by their mean and scatter."""
        return [block.pooled() for block in self.blocks]

    @abstractmethod
    def at(self, parameters: Parameters) -> Totals:
        """The sums at θ."""


class StoredLoss(Loss):
    """Blocks held in memory. Totals at one point share their work."""

    def __init__(self, layout: Layout, blocks: Sequence[Block], n_jobs: int = 1) -> None:
        n_observations = sum(float(block.weight @ block.n_points) for block in blocks)
        super().__init__(layout, sum(block.weight.sum() for block in blocks), n_observations)
        self._blocks, self.n_jobs = blocks, n_jobs

    @classmethod
    def of(cls, curves: Curves, structure: Structure, n_jobs: int = 1) -> "StoredLoss":
        """Build and keep the blocks of ``curves``."""
        build = partial(make_block, curves, structure=structure)
        blocks = ordered_map(build, group_by_length(curves, structure), n_jobs)
        return cls(structure.layout, list(blocks), n_jobs)

    @cached_property
    def is_short(self) -> bool:
        """Whether the usual curve has fewer points than the basis has functions."""
        short = sum(block.weight @ (block.n_points < self.n_basis) for block in self.blocks)
        return bool(short > self.n_curves / 2)

    @property
    def blocks(self) -> Sequence[Block]:
        """The blocks, with a row of values for each curve."""
        return self._blocks

    def at(self, parameters: Parameters) -> Totals:
        """The sums at θ."""
        return _StoredTotals(self, parameters)


class _StoredTotals(Totals):
    def __init__(self, loss: StoredLoss, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._loss, evaluate = loss, partial(BlockLikelihood, parameters=parameters)
        self._states = list(ordered_map(evaluate, loss.pooled, loss.n_jobs))

    def of(self, quantity: Quantity, *, by_curve: bool = False) -> Any:
        loss, states = self._loss, self._states
        if by_curve:
            states = [
                state if block is pooled else BlockLikelihood(block, self.parameters)
                for state, block, pooled in zip(states, loss.blocks, loss.pooled, strict=True)
            ]
        return reduce(add, ordered_map(quantity, states, loss.n_jobs))


class StreamedLoss(Loss):
    """Blocks built, used and dropped in each pass, here or on a cluster: memory stays bounded."""

    def __init__(
        self, data: Collection, extent: Extent, structure: Structure, n_jobs: int = 1
    ) -> None:
        super().__init__(structure.layout, extent.weights.total, extent.weights.observations)
        self.data, self.structure, self.n_jobs = data, structure, n_jobs

    def at(self, parameters: Parameters) -> Totals:
        """The sums at θ."""
        return _StreamedTotals(self, parameters)


class _StreamedTotals(Totals):
    """Each sum is a pass over the data, so the value and the gradient share one."""

    def __init__(self, loss: StreamedLoss, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._loss = loss

    def of(self, quantity: Quantity, *, by_curve: bool = False) -> Any:
        context = by_curve, self._loss.structure, self.parameters, self._loss.n_jobs
        return self._loss.data.total(partial(_total_of_part, quantity, *context))

    @cached_property
    def value(self) -> float:
        return self._first_order[0]

    @cached_property
    def gradient(self) -> Array:
        return self._first_order[1]

    @cached_property
    def _first_order(self) -> tuple[float, Array]:
        return self.of(_value_and_gradient)


def _value_and_gradient(block: BlockLikelihood) -> tuple[float, Array]:
    return block.value(), block.gradient()


def _total_of_part(
    quantity: Quantity,
    by_curve: bool,
    structure: Structure,
    parameters: Parameters,
    n_jobs: int,
    curves: Curves,
) -> Any:
    def of_group(members: Indices) -> Any:
        block = make_block(curves, members, structure, used_once=True)
        return quantity(BlockLikelihood(block if by_curve else block.pooled(), parameters))

    keep_temporaries_in_memory()
    if not len(curves.values):
        return quantity(BlockLikelihood(empty_block(1, structure), parameters))
    with np.errstate(all="ignore"):  # A trial step may overflow; its cost then rejects it.
        groups = group_by_length(curves, structure, used_once=not by_curve)
        return reduce(add, ordered_map(of_group, groups, n_jobs))


def collection_loss(
    data: Collection, extent: Extent, structure: Structure, n_jobs: int = 1, thrift: float = 1.0
) -> Loss:
    """The loss of all the curves: stored where that takes little memory, and otherwise streamed.

    A ``thrift`` above one counts the stored rows as that many times dearer.
    """
    if isinstance(data, InMemory):
        curves, width = data.curves, structure.layout.n_columns
        rows = extent.n_observations
        if structure.observation.alike(curves) == "all":
            rows = min(rows, extent.n_curves * width)
        size = width * max(thrift * rows, rows + width * extent.n_curves)
        if structure.shares_design(curves) or size <= _STORAGE_LIMIT:
            return StoredLoss.of(curves, structure, n_jobs)
    return StreamedLoss(data, extent, structure, n_jobs)


def ordered_map(function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int) -> Iterator[Any]:
    """Map in a loop or over threads. Results keep their order, so sums ignore ``n_jobs``."""
    if n_jobs == 1 or len(items) < 4:
        yield from map(function, items)
        return
    errors = np.geterr()
    with ThreadPoolExecutor(n_jobs, initializer=lambda: np.seterr(**errors)) as pool:
        yield from pool.map(function, items)
