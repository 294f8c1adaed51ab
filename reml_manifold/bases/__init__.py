"""Bases that are orthonormal in L²[0, 1], and the one registry of their kinds."""

from functools import cache

from reml_manifold.bases.basis import Basis, gauss_rule
from reml_manifold.bases.splines import BSplineBasis
from reml_manifold.bases.warped import WarpedBasis
from reml_manifold.bases.waves import CosineBasis, FourierBasis
from reml_manifold.errors import InputError, Option

__all__ = [
    "BASES",
    "BSplineBasis",
    "Basis",
    "FourierBasis",
    "WarpedBasis",
    "gauss_rule",
    "make_basis",
]

BASES: dict[str, type[Basis]] = {
    kind.name: kind for kind in (BSplineBasis, FourierBasis, CosineBasis, WarpedBasis)
}
# A size is all that these need.
_BY_NAME = [name for name in BASES if name != WarpedBasis.name]


def make_basis(basis: str | Basis, size: int | None) -> Basis:
    """The basis of that name and size; or ``basis`` itself, if it is one and has that size."""
    if isinstance(basis, Basis):
        if size not in (None, basis.size):
            raise InputError(
                Option("n_basis", repr(size)),
                f" contradicts the basis given, which has {basis.size} functions; leave it out",
            )
        return basis
    if not isinstance(basis, str) or basis not in _BY_NAME:
        raise InputError(
            Option("basis"), f" must be one of {_BY_NAME}, or a basis itself; got {basis!r}"
        )
    return _constant(basis).resized(size)  # type: ignore[arg-type]


@cache
def _constant(name: str) -> Basis:
    return BASES[name](1)
