"""The Stiefel manifold in the canonical metric, which the paper uses."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
from pymanopt.manifolds import Stiefel

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError, Option

RETRACTIONS = ("polar", "qr", "cayley", "exp")

_MOST_ROUNDS = 500
_TOO_FAR = (
    "point_a and point_b are too far apart for the logarithm: {}. Use closer points; if the "
    "signs of the columns mean nothing, flip those of point_b to agree with point_a"
)


class EuclideanStiefel(Stiefel):
    """Pymanopt's Stiefel manifold, with two more retractions: ``"cayley"`` and ``"exp"``."""

    def __init__(self, n: int, p: int, *, k: int = 1, retraction: str = "polar") -> None:
        if retraction not in RETRACTIONS:
            known = ", ".join(RETRACTIONS)
            raise InputError(Option("retraction"), f" must be one of {known}; got {retraction!r}")
        super().__init__(n, p, k=k, retraction=retraction)

    def _retraction_cayley(self, point: Array, tangent_vector: Array) -> Array:
        return _rotated(point, tangent_vector, _cayley)

    def _retraction_exp(self, point: Array, tangent_vector: Array) -> Array:
        return self.exp(point, tangent_vector)


class CanonicalStiefel(EuclideanStiefel):
    """n × p matrices with orthonormal columns, with ⟨X, Y⟩ = tr Xᵀ(I − ½BBᵀ)Y at B.

    Beside what Pymanopt's ``Stiefel`` offers, it has ``log``, ``dist`` and ``pair_mean``.
    ``projection`` is orthogonal in both metrics, and ``transport`` projects.

    Parameters
    ----------
    n, p : int
        The number of rows and of columns: M and r in the paper.
    k : int
        The number of such matrices. With more than one, a point has the shape (k, n, p).
    retraction : {"cayley", "exp", "polar", "qr"}
        The first is ``exp`` with the Cayley transform in place of the matrix exponential. It is
        of second order in this metric, which the last two are not.
    """

    def __init__(self, n: int, p: int, *, k: int = 1, retraction: str = "cayley") -> None:
        super().__init__(n, p, k=k, retraction=retraction)
        self._name += " in the canonical metric"

    def inner_product(
        self, point: Array, tangent_vector_a: Array, tangent_vector_b: Array
    ) -> float:
        """tr Xᵀ(I − ½BBᵀ)Y."""
        inside = np.vdot(point.mT @ tangent_vector_a, point.mT @ tangent_vector_b)
        return np.vdot(tangent_vector_a, tangent_vector_b) - inside / 2

    def norm(self, point: Array, tangent_vector: Array) -> float:
        """The length of a tangent vector."""
        return np.sqrt(self.inner_product(point, tangent_vector, tangent_vector))

    def random_tangent_vector(self, point: Array) -> Array:
        """A tangent vector of length one, from NumPy's global generator as in Pymanopt."""
        vector = super().random_tangent_vector(point)
        return vector / self.norm(point, vector)

    def euclidean_to_riemannian_gradient(self, point: Array, euclidean_gradient: Array) -> Array:
        """G − BGᵀB, as in (61)."""
        return euclidean_gradient - point @ (euclidean_gradient.mT @ point)

    def euclidean_to_riemannian_hessian(
        self,
        point: Array,
        euclidean_gradient: Array,
        euclidean_hessian: Array,
        tangent_vector: Array,
    ) -> Array:
        """The operator of the bilinear form (62)."""
        B, G, X = point, euclidean_gradient, tangent_vector
        inside, slope = B.mT @ X, B.mT @ G
        bend = B @ (X.mT @ G) + G @ inside.mT - (X - B @ inside) @ (slope + slope.mT)
        return self.euclidean_to_riemannian_gradient(B, euclidean_hessian + bend / 2)

    def weingarten(self, point: Array, tangent_vector: Array, normal_vector: Array) -> Array:
        """Not defined: this metric is not that of the surrounding space."""
        raise NotImplementedError("use euclidean_to_riemannian_hessian in the canonical metric")

    def exp(self, point: Array, tangent_vector: Array) -> Array:
        """Follow the geodesic for unit time, as in Section 4.1."""
        return _rotated(point, tangent_vector, scipy.linalg.expm)

    def log(self, point_a: Array, point_b: Array) -> Array:
        """The tangent vector at ``point_a`` that ``exp`` takes to ``point_b``.

        ``point_b`` is completed to a rotation of at most 2p dimensions. The added columns are
        turned until the rotation's logarithm has a zero last block, which makes it a geodesic's.
        The search starts at the completion nearest to the identity; for points near opposite ends
        of the manifold, the geodesic that it finds need not be the shortest.

        Raises
        ------
        ValueError
            If the points are so far apart that no single geodesic is found.
        """
        for name, point in (("point_a", point_a), ("point_b", point_b)):
            self._check_point(name, point)
        if self._k > 1:
            return np.stack(list(map(self._log, point_a, point_b)))
        return self._log(point_a, point_b)

    def _log(self, point_a: Array, point_b: Array) -> Array:
        frame, coordinates = _joint_frame(point_a, point_b)
        p, rotation = self._p, _nearest_completion(coordinates)
        for _ in range(_MOST_ROUNDS):
            generator = _rotation_log(rotation)
            across, excess = generator[p:, :p], generator[p:, p:]
            if np.linalg.norm(excess) < 1e-13 * len(rotation):
                return frame @ generator[:, :p]
            # The turn that cancels the block, by the Baker–Campbell–Hausdorff series.
            values, vectors = np.linalg.eigh(across @ across.T)
            response = (1 - np.add.outer(values, values) / 12).clip(0.25)
            turn = vectors @ (vectors.T @ excess @ vectors / response) @ vectors.T
            rotation[:, p:] = rotation[:, p:] @ _cayley(-turn)
        raise InputError(_TOO_FAR.format(f"no geodesic was found in {_MOST_ROUNDS} rounds"))

    def dist(self, point_a: Array, point_b: Array) -> float:
        """The length of the geodesic that :meth:`log` finds."""
        return self.norm(point_a, self.log(point_a, point_b))

    def pair_mean(self, point_a: Array, point_b: Array) -> Array:
        """The midpoint of that geodesic."""
        return self.exp(point_a, self.log(point_a, point_b) / 2)

    def _check_point(self, name: str, point: Array) -> None:
        shape = (self._k, self._n, self._p)[self._k == 1 :]
        if np.shape(point) != shape:
            raise InputError(f"{name} must have the shape {shape}, got {np.shape(point)}")
        if not np.abs(point.mT @ point - np.eye(self._p)).max() < 1e-6:
            raise InputError(f"{name} must have orthonormal columns; take its QR factor")


def _joint_frame(point: Array, other: Array) -> tuple[Array, Array]:
    """An orthonormal frame that starts with ``point`` and spans ``other``, and ``other`` in it."""
    frame, triangle = np.linalg.qr(np.hstack([point, other]))
    signs = np.copysign(1, triangle.diagonal())
    return frame * signs, signs[:, None] * triangle[:, point.shape[1] :]


def _rotated(point: Array, tangent_vector: Array, rotation: Callable[[Array], Array]) -> Array:
    if point.ndim > 2:
        pairs = zip(point, tangent_vector, strict=True)
        return np.stack([_rotated(*pair, rotation) for pair in pairs])
    frame, coordinates = _joint_frame(point, tangent_vector)
    size, p = coordinates.shape
    half = np.zeros((size, size))
    half[:, :p] = coordinates
    half[:p] /= 2
    return frame @ rotation(half - half.T)[:, :p]


def _cayley(skew: Array) -> Array:
    identity = np.eye(len(skew))
    return np.asarray(np.linalg.solve(identity - skew / 2, identity + skew / 2), float)


def _nearest_completion(columns: Array) -> Array:
    """The rotation nearest to the identity that starts with these orthonormal columns."""
    p = columns.shape[1]
    rest = np.linalg.qr(columns, mode="complete")[0][:, p:]
    left, _, right = np.linalg.svd(rest[p:])
    rest = rest @ right.T
    if np.linalg.det(np.hstack([columns, rest @ left.T])) < 0:
        if not rest.size:
            raise InputError(_TOO_FAR.format("their determinants differ, so no path joins them"))
        rest[:, -1] *= -1
    return np.hstack([columns, rest @ left.T])


def _rotation_log(rotation: Array) -> Array:
    triangle, vectors = scipy.linalg.schur(rotation, output="complex")
    angles = np.angle(triangle.diagonal())
    if np.abs(angles).max() > np.pi - 1e-6:
        raise InputError(_TOO_FAR.format("they differ by a half turn, which can go either way"))
    return ((vectors * (1j * angles)) @ vectors.conj().T).real
