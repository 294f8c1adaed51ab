"""A part of the cost that is written in ``autograd.numpy``, with its derivatives."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import autograd
import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.riemannian.points import Point, key_of

Term = Callable[[Any, Any], Any]
"""A function of B and x."""


class Traced:
    """The sum of some terms. The gradient and all Hessian products at a point share one tape."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._terms = terms
        self._latest: tuple[bytes, Any, Any] | None = None

    def value(self, point: Point) -> Any:
        """The sum."""
        first, *rest = (term(*point) for term in self._terms)
        return sum(rest, first)

    def gradient(self, point: Point) -> Sequence[Array]:
        """Its gradient in B and in x."""
        return self._tape(point)[1]

    def hessian_product(self, point: Point, vector: Point) -> Sequence[Array]:
        """The derivative of that gradient along a vector."""
        return self._tape(point)[0](tuple(np.asarray(part, float) for part in vector))

    def _tape(self, point: Point) -> tuple[Any, Any]:
        key, latest = key_of(point), self._latest
        if latest is None or latest[0] != key:
            own = tuple(np.array(part, float) for part in point)  # A solver may overwrite its own.
            with warnings.catch_warnings():  # A linear term has a constant gradient, which is fine.
                warnings.filterwarnings("ignore", "Output seems independent of input")
                product, gradient = autograd.make_hvp(self.value)(own)
            latest = self._latest = key, product, gradient
        return latest[1:]
