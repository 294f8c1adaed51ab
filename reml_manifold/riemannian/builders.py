"""The paper's three losses as Pymanopt problems."""

from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.bases import Basis, make_basis
from reml_manifold.data.collection import InMemory
from reml_manifold.data.curves import as_curves
from reml_manifold.data.extent import Extent, calibrate_weights
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError, Option
from reml_manifold.losses.grouping import shared_block
from reml_manifold.losses.layout import Layout
from reml_manifold.losses.objective import Objective, log_noise_floor, smoothing_of
from reml_manifold.losses.observations import Gaussian
from reml_manifold.losses.structure import Structure
from reml_manifold.losses.totals import StoredLoss, collection_loss
from reml_manifold.riemannian.minibatches import CurveLosses, Members, row_loss
from reml_manifold.riemannian.problem import Derivatives, RemlProblem
from reml_manifold.riemannian.starts import curve_start, matrix_start

MAX_COMPONENTS = 50
MAX_VARIABLES = 4000
MAX_CURVE_COEFFICIENTS = 5000


def sparse_problem(
    curves: Any,
    n_components: int,
    n_basis: int | None = None,
    *,
    basis: str | Basis = "bspline",
    domain: Any = None,
    fit_mean: bool = True,
    noise_variance: float | None = None,
    smoothing: float | tuple[float, float] = 0.0,
    derivatives: Derivatives = "analytic",
    precondition: bool = True,
    metric: str = "euclidean",
    retraction: str | None = None,
) -> RemlProblem:
    """Loss (2): (1/2n) Σ (eᵢᵀΣᵢ⁻¹eᵢ + log|Σᵢ|), with Σᵢ = ΦᵢᵀBΛBᵀΦᵢ + σ²I and eᵢ = yᵢ − Φᵢᵀβ.

    The domain is mapped to [0, 1], and the values are taken as given. Known standard errors add
    their squares to the diagonal of Σᵢ. With survey weights, the loss is the weighted mean, and n
    is their effective sample size.

    Parameters
    ----------
    curves : Curves or data frame
        The measurements.
    n_components, n_basis : int
        The rank r and the size M of the basis.
    basis : {"bspline", "fourier", "cosine"} or a basis
        The kind of basis; or the basis itself, which needs no ``n_basis``.
    domain : pair of times, optional
        By default, the range of the times.
    fit_mean : bool
        Estimate the mean in the likelihood, or take it as zero.
    noise_variance : float, optional
        σ², which is estimated by default. Beside known errors it may be zero.
    smoothing : float or pair of floats
        Adds (η tr(ΛBᵀΩB) + η₀ βᵀΩβ)/2n, where Ω measures third derivatives. Give (η, η₀), or one
        number for both.
    derivatives : {"analytic", "autograd"}
        The tuned derivatives, or autograd's on the paper's formula.
    precondition : bool
        Give Pymanopt's solvers the closed-form inverse Hessian as their preconditioner.
    metric : {"euclidean", "canonical"}
        Pymanopt's metric on the Stiefel manifold, or the paper's.
    retraction : {"polar", "qr", "cayley", "exp"}, optional
        How a step returns to the Stiefel manifold. The default is of second order in the metric:
        polar in Pymanopt's, and the Cayley transform in the paper's.
    """
    functions = make_basis(basis, n_basis)
    check_curve_model(n_components, functions.size)
    curves = as_curves(curves)
    data, extent = calibrate_weights(InMemory(curves), Extent.of(curves))
    extent.check_identifiable(fit_mean)
    check_noise_variance(noise_variance, extent)
    scaling = Scaling(extent.choose_domain(domain), axes=extent.axes)
    structure = Structure.plain(scaling, functions, fit_mean, Gaussian(noise_variance))
    objective = Objective(
        collection_loss(data, extent, structure),
        smoothing_of(smoothing),
        log_noise_floor(extent.spread(fit_mean) ** 2, extent),
    )
    start = partial(curve_start, objective, data.total(lambda all: all), structure, n_components)
    return RemlProblem(
        objective,
        n_components,
        start,
        derivatives=derivatives,
        precondition=precondition,
        metric=metric,
        retraction=retraction,
        members=Members(np.arange(len(curves)), CurveLosses(curves, structure, objective.loss)),
    )


def dense_problem(
    curves: Any, n_components: int, n_basis: int | None = None, **options: Any
) -> RemlProblem:
    """Loss (7), plus the terms that it drops: what lies outside the basis.

    With those terms σ² can be estimated, and the cost equals (2). Every problem rotates its long
    curves into the basis, which is what (7) does, so this is :func:`sparse_problem` under the
    paper's name for the case, with the same ``options``.
    """
    return sparse_problem(curves, n_components, n_basis, **options)


def matrix_problem(
    Y: ArrayLike,
    n_components: int,
    *,
    basis: ArrayLike | None = None,
    signal: float = 1.0,
    noise_variance: float | None = 1.0,
    derivatives: Derivatives = "analytic",
    precondition: bool = True,
    metric: str = "euclidean",
    retraction: str | None = None,
) -> RemlProblem:
    """Loss (9): ½ tr(Σ⁻¹S) + ½ log|Σ|, with Σ = sΦᵀBΛBᵀΦ + σ²I and S = YᵀY/n, computed by (10).

    Parameters
    ----------
    Y : (n, m) array
        A row for each observation. It is not centred.
    n_components : int
        The rank r.
    basis : (M, m) array, optional
        Φ, with orthonormal rows. By default, the identity.
    signal : float
        The signal strength s.
    noise_variance : float or None
        σ², or None to estimate it.
    derivatives, precondition, metric, retraction
        As in :func:`sparse_problem`.
    """
    Y = np.asarray(Y, dtype=float)
    if Y.ndim != 2 or not Y.size:
        raise InputError(f"Y must be a matrix with a row for each observation, got shape {Y.shape}")
    if not np.isfinite(mean_square := np.vdot(Y, Y) / Y.size):
        row, column = np.argwhere(~np.isfinite(Y**2))[0]
        raise InputError(f"Y must be finite, but row {row}, column {column} holds {Y[row, column]}")
    if mean_square == 0:
        raise InputError("Y is all zeros, so there is no variation to fit")
    size = Y.shape[1] if basis is None else len(np.atleast_2d(basis))
    if size > MAX_VARIABLES:
        raise InputError(
            f"{size} dimensions pass the limit of {MAX_VARIABLES}; give a ", Option("basis", "")
        )
    check_rank(n_components, size)
    design = np.eye(size) if basis is None else check_basis(basis, Y.shape[1]).T
    check_positive("signal", signal)
    check_noise_variance(noise_variance)
    layout = Layout(Gaussian(noise_variance), {}, np.zeros((0, size)))
    loss = StoredLoss(layout, [shared_block(np.sqrt(signal) * design, Y, Scaling((0, 1)))])
    objective = Objective(loss, log_noise_floor=log_noise_floor(mean_square))
    start = partial(matrix_start, objective, n_components)
    return RemlProblem(
        objective,
        n_components,
        start,
        derivatives=derivatives,
        precondition=precondition,
        metric=metric,
        retraction=retraction,
        members=Members(np.arange(len(Y)), partial(row_loss, loss)),
    )


def check_basis(basis: ArrayLike, n_variables: int) -> np.ndarray:
    """Return a matrix basis as an array, once its rows are seen to be orthonormal."""
    rows = np.asarray(basis, dtype=float)
    if rows.ndim != 2 or rows.shape[1] != n_variables:
        raise InputError(f"basis must have the shape (M, {n_variables}), got {rows.shape}")
    if not np.abs(rows @ rows.T - np.eye(len(rows))).max() < 1e-8:
        raise InputError("basis must have orthonormal rows; take the QR factor of its transpose")
    return rows


def check_rank(n_components: int, n_basis: int) -> None:
    """Refuse a rank that is no whole number, exceeds the basis, or passes the limit."""
    if not isinstance(n_components, Integral) or not 1 <= n_components <= MAX_COMPONENTS:
        raise InputError(
            Option("n_components"),
            f" must be a whole number from 1 to the limit of {MAX_COMPONENTS}, "
            f"got {n_components!r}",
        )
    if n_components > n_basis:
        raise InputError(
            Option("n_components", str(n_components)),
            f" exceeds the {n_basis} basis functions; lower it, or raise ",
            Option("n_basis"),
        )


def check_curve_model(n_components: int, n_basis: int) -> None:
    """As :func:`check_rank`, and refuse a model of curves that is too large as a whole."""
    check_rank(n_components, n_basis)
    if n_components * n_basis > MAX_CURVE_COEFFICIENTS:
        raise InputError(
            Option("n_components", str(n_components)),
            " times ",
            Option("n_basis", str(n_basis)),
            f" passes the limit of {MAX_CURVE_COEFFICIENTS}; lower one of them",
        )


def check_positive(name: str, value: Any) -> None:
    """Refuse an option that is no positive number."""
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(Option(name), f" must be a positive number, got {value!r}")


def check_noise_variance(value: Any, extent: Extent | None = None) -> None:
    """Refuse a given σ² that is not positive, unless it is zero beside errors that all are."""
    is_zero = isinstance(value, Real) and value == 0
    if value is not None and not (is_zero and extent and extent.errors.resolution):
        check_positive("noise_variance", value)
