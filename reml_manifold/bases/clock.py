"""A clock that runs fast where the visits are dense."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array

_BY_TAIL = {1: (np.arcsinh, np.sinh), 2: (np.arctan, np.tan)}


@dataclass(frozen=True)
class Clock:
    """u(t), which rises from 0 to 1 at a rate that falls as a power of |t − ``centre``|.

    It is even within a ``width`` of the centre. Beyond, a ``tail`` of 1 makes it logarithmic, as
    asinh is, and one of 2 slows it further, as arctan does. Without a width, u = t.
    """

    centre: float = 0.0
    width: float | None = None
    tail: int = 1

    def __call__(self, times: ArrayLike) -> Array:
        """u(t)."""
        times = np.asarray(times, dtype=float)
        if self.width is None:
            return times
        start, span = self._range
        return (_BY_TAIL[self.tail][0]((times - self.centre) / self.width) - start) / span

    def inverse(self, readings: Array) -> Array:
        """t(u)."""
        if self.width is None:
            return readings
        start, span = self._range
        return self.centre + self.width * _BY_TAIL[self.tail][1](start + span * readings)

    def rates(self, times: Array) -> tuple[Array, Array, Array]:
        """The first three derivatives of u."""
        if self.width is None:
            return np.ones_like(times), np.zeros_like(times), np.zeros_like(times)
        x, k = (times - self.centre) / self.width, self.tail
        first, bend = (
            (1 + x**2) ** (-k / 2) / (self.width * self._range[1]),
            self.width * (1 + x**2),
        )
        return first, -first * k * x / bend, first * k * ((k + 1) * x**2 - 1) / bend**2

    @cached_property
    def _range(self) -> tuple[float, float]:
        ends = (np.array([0.0, 1.0]) - self.centre) / (self.width or 1.0)
        start, end = _BY_TAIL[self.tail][0](ends)
        return start, end - start
