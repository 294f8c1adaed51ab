"""The derivatives of any Pymanopt problem at one point, with the work that they share done once."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import autograd
import numpy as np
import pymanopt
from pymanopt.autodiff import Function
from pymanopt.autodiff.backends import AutogradBackend, NumPyBackend
from pymanopt.manifolds import Product
from pymanopt.manifolds.manifold import Manifold, RiemannianSubmanifold
from pymanopt.manifolds.product import _ProductTangentVector

Operator = Callable[[Any], Any]
"""A linear map of a tangent space."""


def as_tangent(manifold: Any, vector: Any) -> Any:
    """Give arithmetic to the plain list that a user's function returns on a product manifold."""
    is_plain = type(vector) in (list, tuple) and isinstance(manifold, Product)
    return _ProductTangentVector(vector) if is_plain else vector


def arrays_of(nested: Any) -> list[np.ndarray]:
    """The arrays that make up a point or a tangent vector."""
    if isinstance(nested, list | tuple):
        return [array for part in nested for array in arrays_of(part)]
    return [np.asarray(nested)]


def flattened(nested: Any) -> np.ndarray:
    """Those arrays end to end."""
    return np.concatenate([array.ravel() for array in arrays_of(nested)])


def expand(problem: pymanopt.Problem, point: Any) -> tuple[Any, Operator | None]:
    """The Riemannian gradient, and the Riemannian Hessian as an operator if there is one.

    For each product Pymanopt takes the gradient again, and under autograd it also traces the
    cost again. Here the products share one gradient and one tape.
    """
    if hasattr(problem, "expand"):
        return problem.expand(point)
    manifold = problem.manifold
    if not has_hessian(problem):
        return as_tangent(manifold, problem.riemannian_gradient(point)), None
    if not _are_pymanopts(problem, "riemannian_gradient", "riemannian_hessian"):
        return (
            as_tangent(manifold, problem.riemannian_gradient(point)),
            lambda vector: as_tangent(manifold, problem.riemannian_hessian(point, vector)),
        )
    if _is_left_to_autograd(problem):
        with warnings.catch_warnings():  # A linear cost has a constant gradient, which is fine.
            warnings.filterwarnings("ignore", "Output seems independent of input")
            gradient, product = _tape(problem, point)
    else:
        gradient = problem.euclidean_gradient(point)

        def product(vector: Any) -> Any:
            return problem.euclidean_hessian(point, vector)

    return (
        manifold.euclidean_to_riemannian_gradient(point, gradient),
        lambda vector: manifold.euclidean_to_riemannian_hessian(
            point, gradient, product(vector), vector
        ),
    )


def has_hessian(problem: pymanopt.Problem) -> bool:
    """Whether the user gave a Riemannian Hessian, or Pymanopt can make one."""
    if not _are_pymanopts(problem, "riemannian_hessian"):
        return True
    if isinstance(problem._original_cost._backend, NumPyBackend) and (
        _are_pymanopts(problem, "euclidean_hessian")
        or _are_pymanopts(problem, "euclidean_gradient")
    ):
        return False
    return _converts_hessians(problem.manifold)


def _converts_hessians(manifold: Any) -> bool:
    if isinstance(manifold, Product):
        return all(map(_converts_hessians, manifold.manifolds))
    method = type(manifold).euclidean_to_riemannian_hessian
    if method is RiemannianSubmanifold.euclidean_to_riemannian_hessian:
        return type(manifold).weingarten is not RiemannianSubmanifold.weingarten
    return method is not Manifold.euclidean_to_riemannian_hessian


def _is_left_to_autograd(problem: pymanopt.Problem) -> bool:
    return isinstance(problem._original_cost._backend, AutogradBackend) and _are_pymanopts(
        problem, "euclidean_gradient", "euclidean_hessian"
    )


def _are_pymanopts(problem: pymanopt.Problem, *names: str) -> bool:
    """Whether the user has neither given these oracles nor overridden them."""
    return all(
        getattr(type(problem), name, None) is getattr(pymanopt.Problem, name)
        and not isinstance(inspect.unwrap(getattr(problem, f"_{name}")), Function)
        for name in names
    )


def _tape(problem: pymanopt.Problem, point: Any) -> tuple[Any, Operator]:
    """The Euclidean gradient and Hessian. Autograd's complex derivatives are the conjugates."""
    manifold, cost = problem.manifold, problem._original_cost
    if manifold.point_layout == 1:
        product, gradient = autograd.make_hvp(cost)(point)
        return np.conj(gradient), lambda v: np.conj(product(manifold.embedding(point, v)))
    arguments = arrays_of(point)
    product, gradient = autograd.make_hvp(cost, tuple(range(len(arguments))))(*arguments)

    def hessian(vector: Any) -> Any:
        return _regrouped(product(tuple(arrays_of(_embedded(manifold, point, vector)))), point)

    return _regrouped(gradient, point), hessian


def _embedded(manifold: Any, point: Any, vector: Any) -> Any:
    if isinstance(manifold, Product):  # Its own `embedding` does not ask the factors.
        return list(map(_embedded, manifold.manifolds, point, vector))
    return manifold.embedding(point, vector)


def _regrouped(arrays: Any, point: Any) -> list[Any]:
    rest = map(np.conj, arrays)
    return [
        [next(rest) for _ in part] if isinstance(part, list | tuple) else next(rest)
        for part in point
    ]
