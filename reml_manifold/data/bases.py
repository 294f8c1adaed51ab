"""Bases that are orthonormal in L²[0, 1]."""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from math import factorial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from reml_manifold.arrays import Array

MAX_BASIS_SIZE = 500
_MANY_TIMES = 1000


class Basis(ABC):
    """``size`` orthonormal functions on [0, 1]."""

    name: ClassVar[str]
    size: int

    def __init__(self, size: int) -> None:
        if not isinstance(size, Integral) or not 1 <= size <= MAX_BASIS_SIZE:
            raise ValueError(
                f"n_basis must be a whole number from 1 to the limit of {MAX_BASIS_SIZE}, "
                f"got {size!r}"
            )
        self.size = int(size)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.size})"

    @abstractmethod
    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        """Evaluate every function, or a derivative: shape ``(*times.shape, size)``."""

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """Nodes and weights that integrate products of the functions to rounding error."""
        return gauss_rule(np.linspace(0, 1, self.size + 1), 12)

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

    def refined(self, least: int) -> "Basis":
        """A basis of this kind that contains this one, with ``least`` functions or more."""
        return make_basis(self.name, max(self.size, least))

    def overlap(self, other: "Basis") -> Array:
        """The matrix that carries coefficients in ``other`` to those of their projection here."""
        nodes, weights = max(self, other, key=lambda basis: basis.size).quadrature
        return (self(nodes).T * weights) @ other(nodes)


class BSplineBasis(Basis):
    """Cubic B-splines on equally spaced knots, orthonormalised.

    Sizes below four are the polynomials of lower degree, for designs with very few times.
    """

    name = "bspline"

    def __init__(self, size: int) -> None:
        super().__init__(size)
        degree = min(3, self.size - 1)
        self._breaks = np.linspace(0, 1, self.size - degree + 1)
        knots = np.pad(self._breaks, degree, mode="edge")
        nodes, weights = self.quadrature
        raw = BSpline(knots, np.eye(self.size), degree)(nodes)
        # The symmetric root keeps each function close to its B-spline, and so local.
        scales, directions = np.linalg.eigh((raw.T * weights) @ raw)
        self._spline = BSpline(knots, (directions / np.sqrt(scales)) @ directions.T, degree)

    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        if derivative > self._spline.k:
            return np.zeros((*np.shape(times), self.size))
        if derivative or np.size(times) < _MANY_TIMES:
            return self._spline(times, nu=derivative)
        left, right = self.factored(np.ravel(times))
        return (left @ right).reshape(*np.shape(times), self.size)

    def factored(self, times: Array) -> tuple[Any, Array]:
        """Four powers of each time's place in its piece, sparse, and the pieces' coefficients.

        Equal spacing finds the piece without a search, at a third of the cost of SciPy's splines.
        """
        pieces = len(self._breaks) - 1
        place = times * pieces
        piece = place.astype(np.int32).clip(0, pieces - 1)
        powers, columns = np.empty((len(times), 4)), np.empty((len(times), 4), np.int32)
        place -= piece
        square, piece = place * place, 4 * piece
        powers[:, 0], powers[:, 1], powers[:, 2], powers[:, 3] = 1, place, square, square * place
        for power in range(4):
            columns[:, power] = piece + power
        rows = np.arange(0, powers.size + 1, 4, dtype=np.int32)
        shape = len(times), 4 * pieces
        return csr_array((powers.ravel(), columns.ravel(), rows), shape), self._polynomials

    @cached_property
    def _polynomials(self) -> Array:
        """Four rows for each piece: every function's coefficients in powers of the place in it."""
        width = self._breaks[1]
        terms = [self(self._breaks[:-1], k) * width**k / factorial(k) for k in range(4)]
        return np.stack(terms, axis=1).reshape(-1, self.size)

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """Nodes and weights that integrate products of the functions to rounding error."""
        return gauss_rule(self._breaks, 4)

    def refined(self, least: int) -> Basis:
        """A basis of this kind that contains this one, with ``least`` functions or more."""
        pieces = len(self._breaks) - 1
        return make_basis(self.name, 3 + pieces * max(1, -((3 - least) // pieces)))


class FourierBasis(Basis):
    """1, √2 sin 2πt, √2 cos 2πt, √2 sin 4πt, …: for curves that end where they begin."""

    name = "fourier"

    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        index = np.arange(self.size)
        frequency = 2 * np.pi * ((index + 1) // 2)
        phase = np.pi / 2 * (derivative - index % 2)
        height = np.where(index == 0, 1, np.sqrt(2)) * frequency**derivative
        return height * np.cos(np.multiply.outer(times, frequency) + phase)


BASES: dict[str, type[Basis]] = {basis.name: basis for basis in (BSplineBasis, FourierBasis)}


@lru_cache(maxsize=64, typed=True)
def make_basis(name: str, size: int) -> Basis:
    """Return the basis of that name and size."""
    if name not in BASES:
        raise ValueError(f"basis must be one of {list(BASES)}, got {name!r}")
    return BASES[name](size)


def gauss_rule(breaks: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights of the Gauss–Legendre rule with ``order`` nodes between each two breaks."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()
