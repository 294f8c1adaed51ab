"""What every basis is: a value that stands for some orthonormal functions on [0, 1]."""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array
from reml_manifold.bases.clock import Clock
from reml_manifold.errors import InputError, Option

MAX_BASIS_SIZE = 500


class Basis(ABC):
    """``size`` orthonormal functions on [0, 1]. Bases with equal ``arguments`` are equal."""

    name: ClassVar[str]
    size: int
    clock = Clock()
    """The time in which the functions are evenly spread."""

    def __init__(self, size: int) -> None:
        if not isinstance(size, Integral) or not 1 <= size <= MAX_BASIS_SIZE:
            raise InputError(
                Option("n_basis"),
                f" must be a whole number from 1 to the limit of {MAX_BASIS_SIZE}, got {size!r}",
            )
        self.size = int(size)

    @property
    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this basis again."""
        return {"size": self.size}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Basis) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        shown = (str(v) if k == "size" else f"{k}={v}" for k, v in self.arguments.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    @abstractmethod
    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        """Evaluate every function, or a derivative: shape ``(*times.shape, size)``."""

    def continued(self, times: Array, derivative: int = 0) -> Array:
        """The same at any times: past 0 and 1, each function goes on along its tangent."""
        ends = times.clip(0, 1)
        values, beyond = self(ends, derivative), times != ends
        if derivative > 1:
            values[beyond] = 0
        elif not derivative and beyond.any():
            values[beyond] += (times - ends)[beyond, None] * self(ends[beyond], 1)
        return values

    @cached_property
    def breaks(self) -> Array:
        """Times from 0 to 1, between which each function is nearly a polynomial."""
        return np.linspace(0, 1, self.size + 1)

    quadrature_order: ClassVar[int] = 12

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """Nodes and weights that integrate products of the functions to rounding error."""
        return gauss_rule(self.breaks, self.quadrature_order)

    @cached_property
    def roughness_root(self) -> Array:
        """R, where ‖Rb‖² = bᵀΩb is the integral of the squared third derivative of φᵀb."""
        nodes, weights = self.quadrature
        root = np.sqrt(weights)[:, None] * self(nodes, derivative=3)
        _, scales, directions = np.linalg.svd(root, full_matrices=False)
        return (scales[:, None] * directions)[scales > 1e-11 * scales[0]]

    def factored(self, times: Array) -> tuple[Any, Array]:
        """Two matrices whose product is ``self(times)``, and which may be cheaper to apply."""
        return self(times), np.eye(self.size)

    def resized(self, size: int) -> "Basis":
        """The basis of this kind that has ``size`` functions."""
        return type(self)(size)

    def refined(self, least: int) -> "Basis":
        """A basis of this kind that contains this one, with ``least`` functions or more."""
        return self.resized(max(self.size, least))

    def overlap(self, other: "Basis") -> Array:
        """The matrix that carries coefficients in ``other`` to those of their projection here."""
        return _overlap(self, other)

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        return type(self), *self.arguments.items()


@lru_cache(maxsize=64)
def _overlap(target: Basis, source: Basis) -> Array:
    nodes, weights = max(target, source, key=lambda basis: basis.size).quadrature
    return (target(nodes).T * weights) @ source(nodes)


def orthonormaliser(values: Array, weights: Array) -> Array:
    """The mixing that makes functions orthonormal, given their values at a quadrature's nodes.

    The symmetric root keeps each function close to what it was, and so local.
    """
    scales, directions = np.linalg.eigh((values.T * weights) @ values)
    return (directions / np.sqrt(scales)) @ directions.T


def gauss_rule(breaks: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights of the Gauss–Legendre rule with ``order`` nodes between each two breaks."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()
