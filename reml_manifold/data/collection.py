"""All the curves of a fit, seen only through sums, wherever they are held."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

from reml_manifold.data.curves import Curves


class Collection(Protocol):
    """Curves in one or more parts."""

    def total(self, function: Callable[[Curves], Any]) -> Any:
        """Apply ``function`` to each part, and add up the results."""

    def map(self, function: Callable[[Curves], Curves]) -> "Collection":
        """The curves that ``function`` makes of each part."""


@dataclass(frozen=True)
class InMemory:
    """Curves in one part, in this process."""

    curves: Curves

    def total(self, function: Callable[[Curves], Any]) -> Any:
        """Apply ``function`` to the curves."""
        return function(self.curves)

    def map(self, function: Callable[[Curves], Curves]) -> "InMemory":
        """The curves that ``function`` makes of these."""
        return InMemory(function(self.curves))


@dataclass(frozen=True)
class InParts:
    """Curves in several parts, in this process."""

    parts: tuple[Curves, ...]

    def total(self, function: Callable[[Curves], Any]) -> Any:
        """Apply ``function`` to each part, and add up the results."""
        return reduce(add, map(function, self.parts))

    def map(self, function: Callable[[Curves], Curves]) -> "InParts":
        """The curves that ``function`` makes of each part."""
        return InParts(tuple(map(function, self.parts)))


def add(left: Any, right: Any) -> Any:
    """Add two results. Tuples add entry by entry."""
    if isinstance(left, tuple):
        return getattr(left, "_make", tuple)(map(add, left, right))
    return left + right
