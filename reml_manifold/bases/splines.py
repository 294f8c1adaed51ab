"""Cubic splines on any knots."""

from functools import cached_property, lru_cache
from math import factorial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from reml_manifold.arrays import Array
from reml_manifold.bases.basis import Basis, orthonormaliser
from reml_manifold.errors import InputError, Option

_MANY_TIMES = 1000
# Knots closer than this leave the functions between them without accurate digits.
_CLOSEST_KNOTS = 1e-7


class BSplineBasis(Basis):
    """Cubic B-splines on [0, 1], orthonormalised.

    Parameters
    ----------
    size : int, optional
        The number of functions, on equally spaced knots. Sizes below four are the polynomials of
        lower degree, for designs with very few times.
    knots : array, optional
        In place of ``size``, the inner knots: rising shares of the domain, between 0 and 1. There
        are four more functions than knots.
    """

    name = "bspline"
    quadrature_order = 4

    def __init__(self, size: int | None = None, *, knots: ArrayLike | None = None) -> None:
        inner = None if knots is None else _checked(knots, size)
        super().__init__(size if inner is None else len(inner) + 4)  # type: ignore[arg-type]
        degree = min(3, self.size - 1)
        equal = np.linspace(0, 1, self.size - degree + 1)
        self._is_even = inner is None or np.allclose(inner, equal[1:-1], rtol=0, atol=1e-14)
        self.breaks = equal if inner is None or self._is_even else np.concatenate([[0], inner, [1]])
        padded = np.pad(self.breaks, degree, mode="edge")
        nodes, weights = self.quadrature
        raw = BSpline(padded, np.eye(self.size), degree)(nodes)
        self._spline = BSpline(padded, orthonormaliser(raw, weights), degree)

    @property
    def knots(self) -> Array:
        """The inner knots."""
        return self.breaks[1:-1]

    @property
    def arguments(self) -> dict[str, Any]:
        """What the constructor needs to make this basis again."""
        return {"size": self.size} if self._is_even else {"knots": tuple(self.knots.tolist())}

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
        pieces = len(self.breaks) - 1
        if self._is_even:
            place = times * pieces
            piece = place.astype(np.int32).clip(0, pieces - 1)
            place -= piece
        else:
            piece = np.searchsorted(self.knots, times, side="right").astype(np.int32)
            place = (times - self.breaks[piece]) / np.diff(self.breaks)[piece]
        powers, columns = np.empty((len(times), 4)), np.empty((len(times), 4), np.int32)
        square, piece = place * place, 4 * piece
        powers[:, 0], powers[:, 1], powers[:, 2], powers[:, 3] = 1, place, square, square * place
        for power in range(4):
            columns[:, power] = piece + power
        rows = np.arange(0, powers.size + 1, 4, dtype=np.int32)
        shape = len(times), 4 * pieces
        return csr_array((powers.ravel(), columns.ravel(), rows), shape), self._polynomials

    def resized(self, size: int) -> "BSplineBasis":
        """Splines with ``size`` functions, whose knots are dense where these are."""
        if self._is_even or size <= 4:
            return even_splines(size)
        places = np.linspace(0, len(self.breaks) - 1, size - 2)[1:-1]
        return BSplineBasis(knots=np.interp(places, np.arange(len(self.breaks)), self.breaks))

    def refined(self, least: int) -> Basis:
        """A basis of this kind that contains this one, with ``least`` functions or more."""
        pieces = len(self.breaks) - 1
        return self.resized(3 + pieces * max(1, -((3 - least) // pieces)))

    @cached_property
    def _polynomials(self) -> Array:
        """Four rows for each piece: every function's coefficients in powers of the place in it."""
        starts, widths = self.breaks[:-1], np.diff(self.breaks)[:, None]
        terms = [self(starts, k) * widths**k / factorial(k) for k in range(4)]
        return np.stack(terms, axis=1).reshape(-1, self.size)


@lru_cache(maxsize=64, typed=True)
def even_splines(size: int) -> BSplineBasis:
    """Splines on equal knots, kept because a search meets the same few sizes in every fit."""
    return BSplineBasis(size)


def _checked(knots: ArrayLike, size: int | None) -> Array:
    inner = np.asarray(knots)
    is_list = inner.ndim == 1 and inner.dtype.kind in "fiu"
    if not (is_list and np.all(np.diff(inner, prepend=0, append=1) >= _CLOSEST_KNOTS)):
        raise InputError(
            Option("knots"),
            " must be rising shares of the domain, between 0 and 1 and without those ends; got "
            f"{np.array2string(inner, threshold=6)}",
        )
    if size not in (None, len(inner) + 4):
        raise InputError(
            f"{len(inner)} knots make {len(inner) + 4} functions, not {size}; leave out ",
            Option("size"),
        )
    return inner.astype(float)
