"""Tools for looking at a problem: are its derivatives right, and how is it conditioned?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymanopt
from pymanopt.manifolds import Product
from pymanopt.manifolds.manifold import RetrAsExpMixin

from reml_manifold.arrays import Array
from reml_manifold.bench.seeding import random_direction, random_start
from reml_manifold.bench.trial import check_problem, checked_start
from reml_manifold.errors import InputError, Option
from reml_manifold.optimizers.derivatives import as_tangent, flattened, has_hessian
from reml_manifold.optimizers.tangent import TangentChart

_STEPS = 2.0 ** -np.arange(2, 26)
# Central differences at their best step lose about half the digits, or a few more.
_AGREE = 1e-5
_MOST_DIMENSIONS = 5000


@dataclass(frozen=True, repr=False)
class DerivativeCheck:
    """What :func:`check_derivatives` found. It is true if all is well.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each check: its relative ``error``, and whether that is ``ok``. The two Taylor
        checks also have the ``slope`` of the remainder against the step, on logarithmic axes, and
        the ``expected_slope``. The slope is NaN where the remainder is all rounding error.
    """

    table: pd.DataFrame

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return bool(self.table["ok"].all())

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.3g}".format, na_rep="")


def check_derivatives(
    problem: pymanopt.Problem, point: Any = None, *, seed: int = 0
) -> DerivativeCheck:
    """Test the gradient and the Hessian against the cost, along a random direction.

    It also tests that both are tangent, and that the Hessian is symmetric. A problem without a
    Hessian gets only the gradient's rows.

    Parameters
    ----------
    problem : pymanopt.Problem
        Any problem with a gradient.
    point : optional
        Where to test. The default is random, since at a minimum a wrong gradient can be zero too.
    seed : int
        Draws the point and the directions.
    """
    check_problem(problem)
    manifold = problem.manifold
    point = checked_start(problem, random_start(problem, seed) if point is None else point, "point")
    if not np.isfinite(cost := float(problem.cost(point))):
        raise InputError(
            f"the cost is {cost} there; give a ", Option("point"), " where it is finite"
        )
    tangent = TangentChart(problem, point, second_order=False)
    gradient, inner = tangent.gradient, tangent.inner_product
    direction, other = (random_direction(manifold, point, 2 * seed + n) for n in range(2))
    with np.errstate(all="ignore"):
        ahead, behind = (
            np.array([problem.cost(_walk(manifold, point, step * direction)) for step in steps])
            for steps in (_STEPS, -_STEPS)
        )
    noise = 4 * np.finfo(float).eps * np.fmax(np.abs(ahead), abs(cost))
    slope = inner(gradient, direction)
    remainder = ahead - cost - _STEPS * slope
    rows = {
        "gradient": (_error(slope, (ahead - behind) / 2, noise, 1), _slope(remainder, noise), 2),
        "gradient is tangent": (_distance_from_tangent(tangent, gradient),),
    }
    if not has_hessian(problem):
        return _tabulated(rows)
    product, mirrored = (
        as_tangent(manifold, problem.riemannian_hessian(point, v)) for v in (direction, other)
    )
    bend, size = inner(product, direction), manifold.norm(point, product)
    remainder = remainder - _STEPS**2 * bend / 2
    asymmetry = abs(inner(product, other) - inner(mirrored, direction))
    rows["Hessian"] = _error(bend, ahead + behind - 2 * cost, noise, 2), _slope(remainder, noise), 3
    rows["Hessian is tangent"] = (_distance_from_tangent(tangent, product),)
    rows["Hessian is symmetric"] = (asymmetry / (size + manifold.norm(point, mirrored) or 1),)
    return _tabulated(rows)


def hessian_spectrum(problem: pymanopt.Problem, point: Any, preconditioned: bool = False) -> Array:
    """All the eigenvalues of the Riemannian Hessian at a point, from the lowest.

    Parameters
    ----------
    problem : pymanopt.Problem
        Any problem with a gradient, in up to 5,000 dimensions.
    point
        A point of its manifold.
    preconditioned : bool
        Give those of the problem's preconditioner times the Hessian. They would all be one if it
        were the exact inverse.
    """
    point, manifold = checked_start(problem, point, "point"), problem.manifold
    if manifold.dim > _MOST_DIMENSIONS:
        raise InputError(f"{manifold.dim} dimensions pass the limit of {_MOST_DIMENSIONS}")
    tangent, vectors, images = TangentChart(problem, point), [], []
    # An operator's eigenvalues are the same in any basis, so the metric is not needed. A few more
    # random vectors than dimensions span the space without coming near to dependence.
    for seed in range(int(manifold.dim * 1.1) + 5):
        vector = random_direction(manifold, point, seed)
        image = tangent.hessian_product(vector)
        vectors.append(_real(vector))
        images.append(_real(tangent.precondition(image) if preconditioned else image))
    left, sizes, basis = np.linalg.svd(np.array(vectors), full_matrices=False)
    keep = slice(min(int(manifold.dim), np.count_nonzero(sizes > 1e-10 * sizes[0])))
    matrix = (left[:, keep] / sizes[keep]).T @ np.array(images) @ basis[keep].T
    if np.abs(matrix - matrix.T).max() <= 1e-12 * np.abs(matrix).max():
        return np.linalg.eigvalsh(matrix)
    return np.sort(np.linalg.eigvals(matrix).real)


def _real(vector: Any) -> Array:
    flat = flattened(vector)
    return np.concatenate([flat.real, flat.imag]) if np.iscomplexobj(flat) else flat


def _walk(manifold: Any, point: Any, step: Any) -> Any:
    """Along the geodesic where there is one: a retraction of first order hides the Hessian."""
    if isinstance(manifold, Product):
        return list(map(_walk, manifold.manifolds, point, step))
    try:
        if not isinstance(manifold, RetrAsExpMixin):
            return manifold.exp(point, step)
    except NotImplementedError:
        pass
    return manifold.retraction(point, step)


def _error(derivative: float, differences: Array, noise: Array, order: int) -> float:
    """The relative gap to the difference quotient, beyond the quotient's own uncertainty."""
    quotients, rounding = differences / _STEPS**order, noise / _STEPS**order
    # Halving the step quarters the error, so that can be taken out, and what is left measured.
    better = (4 * quotients[1:] - quotients[:-1]) / 3
    doubt = np.abs(np.diff(better)) + 4 * rounding[2:]
    if not np.isfinite(doubt).any():
        return np.nan
    best = np.nanargmin(doubt)
    estimate = better[best + 1]
    return abs(derivative - estimate) / (
        max(abs(derivative), abs(estimate), doubt[best] / _AGREE) or 1
    )


def _slope(remainder: Array, noise: Array) -> float:
    """The power of the step with which a remainder falls, at the least steps that can show it."""
    clear = np.flatnonzero(np.abs(remainder) > 1e3 * noise)[-4:]
    if len(clear) < 2:
        return np.nan
    return np.polyfit(np.log(_STEPS[clear]), np.log(np.abs(remainder[clear])), 1)[0]


def _distance_from_tangent(tangent: TangentChart, vector: Any) -> float:
    flat = flattened(vector)
    outside = flat - flattened(tangent.mended(vector))
    return float(np.linalg.norm(outside) / (np.linalg.norm(flat) or 1))


def _tabulated(rows: dict[str, tuple[float, ...]]) -> DerivativeCheck:
    columns = ["error", "slope", "expected_slope"]
    records = [dict(zip(columns, row, strict=False)) for row in rows.values()]
    table = pd.DataFrame(records, pd.Index(rows, name="check"), columns)
    return DerivativeCheck(table[[*columns[1:], "error"]].assign(ok=table["error"] <= _AGREE))
