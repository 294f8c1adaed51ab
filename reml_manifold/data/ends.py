"""The outermost of many numbers, found in one pass and without a copy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reml_manifold.arrays import Array

Window = tuple[float, float]
EVERYWHERE: Window = (-np.inf, np.inf)

DEPTH = 11
"""The distinct numbers kept at each end. Their ten spacings give a tail's scale to a third."""
_CHUNK = 2**16


@dataclass(frozen=True)
class Ends:
    """The distinct numbers at both ends, rising; and the count and sum of all. Parts add up."""

    outer: Array
    count: int = 0
    total: float = 0.0

    @classmethod
    def of(cls, numbers: Array, window: Window = EVERYWHERE, repeats: int = 1) -> "Ends":
        """Summarise the numbers within the window, each of which stands for ``repeats``."""
        outer, count, total = np.empty(0), 0, 0.0
        for chunk in chunks(numbers, window):
            count, total = count + len(chunk), total + float(chunk.sum())
            if len(outer) < 2 * DEPTH:
                outer = _outermost(outer, chunk)
                continue
            low, high = outer[DEPTH - 1 : DEPTH + 1]
            if chunk.min(initial=low) < low or chunk.max(initial=high) > high:
                outer = _outermost(outer, chunk[(chunk < low) | (chunk > high)])
        return cls(outer, count * repeats, total * repeats)

    def __add__(self, other: "Ends") -> "Ends":
        outer = _outermost(self.outer, other.outer)
        return Ends(outer, self.count + other.count, self.total + other.total)

    @property
    def mean(self) -> float:
        """The mean of all the numbers."""
        return self.total / self.count

    @property
    def span(self) -> Window:
        """The least and the greatest."""
        return float(self.outer[0]), float(self.outer[-1])

    def tail(self, sign: int) -> Array:
        """The greatest distinct numbers, falling; or with a sign of -1, those of the negatives."""
        return sign * self.outer[::-sign][:DEPTH]


def chunks(numbers: Array, window: Window) -> Iterator[Array]:
    """The numbers within the window, in pieces that fit the processor's cache."""
    for start in range(0, len(numbers), _CHUNK):
        chunk = numbers[start : start + _CHUNK]
        if window != EVERYWHERE and not window[0] <= chunk.min() <= chunk.max() <= window[1]:
            chunk = chunk[(chunk >= window[0]) & (chunk <= window[1])]
        yield chunk


def _outermost(*parts: Array) -> Array:
    rising = np.sort(np.concatenate(parts))
    distinct = np.append(rising[:1], rising[1:][rising[1:] > rising[:-1]])
    return np.append(distinct[:DEPTH], distinct[DEPTH:][-DEPTH:])
