"""A clock that runs fast where the visits are dense."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array


@dataclass(frozen=True)
class Clock:
    """u(t), which rises from 0 to 1 as asinh((t − ``centre``) / ``width``) does.

    It is even within a width of the centre, and logarithmic beyond. Without a width, u = t.
    """

    centre: float = 0.0
    width: float | None = None

    def __call__(self, times: ArrayLike) -> Array:
        """u(t)."""
        times = np.asarray(times, dtype=float)
        if self.width is None:
            return times
        start, span = self._range
        return (np.arcsinh((times - self.centre) / self.width) - start) / span

    def inverse(self, readings: Array) -> Array:
        """t(u)."""
        if self.width is None:
            return readings
        start, span = self._range
        return self.centre + self.width * np.sinh(start + span * readings)

    def rates(self, times: Array) -> tuple[Array, Array, Array]:
        """The first three derivatives of u."""
        if self.width is None:
            return np.ones_like(times), np.zeros_like(times), np.zeros_like(times)
        offset = times - self.centre
        square = offset**2 + self.width**2
        first = 1 / (self._range[1] * np.sqrt(square))
        return first, -first * offset / square, first * (3 * offset**2 - square) / square**2

    @cached_property
    def _range(self) -> tuple[float, float]:
        start, end = np.arcsinh((np.array([0.0, 1.0]) - self.centre) / (self.width or 1.0))
        return start, end - start
